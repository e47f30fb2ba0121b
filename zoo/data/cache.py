"""Keeps slow results on disk, keyed by content and settings."""

import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from pandas.util import hash_array
from torch import Tensor

from zoo.files import atomic, cache_folder, digest
from zoo.graph import Graph
from zoo.notices import recorded, tell
from zoo.ops import SparseMatrix
from zoo.ops.dispatch import Array

# Anything quicker is not worth a file.
_WORTH_SECONDS = 1.0


def cached(compute: Callable[[], dict[str, Any]], *key: Any) -> dict[str, Any]:
    """The tensors and builtins that `compute` gives, with its notices told again."""
    path = cache_folder() / "graphs" / f"{fingerprint(version('gnn-zoo'), *key)}.pt"
    try:
        kept = torch.load(path, weights_only=True, mmap=True)
    except Exception:
        # Absent or damaged: either way it is made again.
        start = time.perf_counter()
        with recorded() as notices:
            result = compute()
        if time.perf_counter() - start >= _WORTH_SECONDS:
            # A full or read-only cache costs only time.
            with suppress(OSError, RuntimeError), atomic(path) as scratch:
                torch.save({"result": result, "notices": notices}, scratch)
        return result
    for notice in kept["notices"]:
        tell(notice)
    return dict(kept["result"])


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
    if isinstance(value, list | tuple):
        return [part for item in value for part in _hashable(item)]
    if isinstance(value, SparseMatrix):
        return _hashable([value.shape, value.pattern.rowptr, value.pattern.col, value.values])
    if isinstance(value, Tensor):
        return [tuple(value.shape), value.cpu().contiguous().numpy().reshape(-1).data]
    return [value]
