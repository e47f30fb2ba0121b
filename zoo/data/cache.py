"""Keeps slow results on disk, keyed by content and settings."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pandas.util import hash_array
from torch import Tensor

from zoo import cache
from zoo.files import atomic, cache_folder, digest, is_intact
from zoo.graph import Graph
from zoo.notices import recorded, tell
from zoo.ops import SparseMatrix
from zoo.ops.dispatch import Array
from zoo.version import __version__

# Anything quicker is not worth a file.
_WORTH_SECONDS = 1.0


def cached(compute: Callable[[], dict[str, Any]], *key: Any) -> dict[str, Any]:
    """The tensors and builtins that `compute` gives, with its notices told again."""
    path = cache_folder() / "graphs" / f"{fingerprint(__version__, *key)}.pt"
    room = cache.limit()
    with _sole_maker(path):
        if is_intact(path) and (kept := _read(path)) is not None:
            cache.mark_used(path)
            for notice in kept["notices"]:
                tell(notice)
            return dict(kept["result"])
        start = time.perf_counter()
        with recorded() as notices:
            result = compute()
        kept = None
        if time.perf_counter() - start >= _WORTH_SECONDS:
            # A full or read-only cache costs only time.
            with suppress(OSError, RuntimeError):
                with atomic(cache.section("graphs") / path.name) as scratch:
                    scratch.touch(0o600)
                    torch.save({"result": result, "notices": notices}, scratch)
                # Mapped, it takes none of the process's own memory.
                kept = _read(path)
                cache.trim(room)
    return result if kept is None else dict(kept["result"])


def _read(path: Path) -> dict[str, Any] | None:
    """None if it is absent or damaged: either way it is made again."""
    with suppress(Exception):
        return dict(torch.load(path, weights_only=True, mmap=True))
    return None


@contextmanager
def _sole_maker(path: Path) -> Iterator[None]:
    """Other processes wait, and then read what this one has made."""
    with ExitStack() as stack:
        with suppress(OSError):
            cache.section("graphs")
            stack.enter_context(cache.lock(path.stem))
        yield


def fingerprint(*values: Any) -> str:
    """A hash of graphs, tensors, files and builtins."""
    return digest(*(part for value in values for part in _hashable(value)))


def hashed(values: Array) -> Tensor:
    """A hash of each number or text."""
    return torch.from_numpy(hash_array(values, categorize=False).view(np.int64))


def _hashable(value: Any) -> list[object]:
    if isinstance(value, Graph):
        return _hashable(value.stored)
    if isinstance(value, dict):
        return _hashable(sorted(value.items()))
    if isinstance(value, list) and set(map(type, value)) == {str}:
        # The bytes that `digest` would take one text at a time.
        return [memoryview("\0".join(map(repr, value)).encode())]
    if isinstance(value, list | tuple):
        return [part for item in value for part in _hashable(item)]
    if isinstance(value, SparseMatrix):
        return _hashable([value.shape, value.pattern.rowptr, value.pattern.col, value.values])
    if isinstance(value, Tensor):
        return [tuple(value.shape), value.cpu().contiguous().numpy().reshape(-1).data]
    return [value]
