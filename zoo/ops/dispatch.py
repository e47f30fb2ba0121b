"""Chooses between a primitive's forms, and runs Numba loops on tensors."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from pickle import UnpicklingError
from threading import current_thread, main_thread
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from tqdm import tqdm

from zoo.errors import UserError

Array = np.ndarray[Any, Any]

# Lets sums vectorise, without assuming that values are finite: a NaN must stay visible.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Fewer operations than this finish sooner on one thread.
_PARALLEL_WORK = 1 << 19
# A span of entries may always take so many values, since fewer would not keep a device busy.
_SPAN_VALUES = 1 << 20
_reference = ContextVar("reference", default=False)


@contextmanager
def reference_forms() -> Iterator[None]:
    """Run the PyTorch forms, on any device."""
    token = _reference.set(True)
    try:
        yield
    finally:
        _reference.reset(token)


def has_kernel(x: Tensor) -> bool:
    return x.is_cpu and x.dtype != torch.float64 and not _reference.get()


def triton_forms(x: Tensor) -> Any:
    """The module of Triton's forms, if they are turned on and serve this tensor."""
    if x.is_cpu or x.dtype == torch.float64 or _reference.get():
        return None
    if os.environ.get("ZOO_TRITON") != "1":
        return None
    try:
        return import_module("zoo.ops.triton_forms")
    except ImportError as error:
        raise UserError(f"ZOO_TRITON=1 needs Triton and an NVIDIA GPU: {error}.") from error


def spans(entries: int, *tables: Tensor) -> list[slice]:
    """Runs of entries, so short that gathering rows for one takes no more than a table does."""
    size = max(_SPAN_VALUES // max(tables[0].size(1), 1), *map(len, tables))
    return [slice(start, start + size) for start in range(0, max(entries, 1), size)]


def recomputed(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """`function(*arguments)`, which the backward pass calls again in place of keeping its parts."""
    if not torch.is_grad_enabled():
        return function(*arguments)
    out: Tensor = checkpoint(function, *arguments, use_reentrant=False, preserve_rng_state=False)
    return out


def full_range(device: torch.device) -> AbstractContextManager[object]:
    """Turns off mixed precision in fp16, whose largest number a sum over a hub can pass."""
    kind = device.type
    is_narrow = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) == torch.float16
    return torch.autocast(kind, enabled=False) if is_narrow else nullcontext()


@contextmanager
def lasting(*sources: Tensor) -> Iterator[None]:
    """Make tensors that can be kept: the same in any precision, and usable in later training.

    They have no gradient, unless one of `sources` is being learned.
    """
    tracks = any(source.requires_grad for source in sources)
    accelerator = torch.accelerator.current_accelerator()
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(tracks),
        torch.autocast("cpu", enabled=False),
        torch.autocast(accelerator.type, enabled=False) if accelerator else nullcontext(),
    ):
        yield


def widened(x: Tensor) -> Tensor:
    """Sums are accumulated in at least 32 bits."""
    return x if x.dtype == torch.float64 else x.float()


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper of kernels."""
    helper: Callable[..., Any] = numba.njit(fastmath=_FAST_MATH, error_model="numpy")(function)
    return helper


def untraced[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """`torch.compile` calls it as it is. Torch's own decorator takes a second to import."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(function)(*arguments, **options)  # type: ignore[no-any-return]
        return function(*arguments, **options)

    return call


class Kernel:
    """A loop over `numba.prange` whose iterations write to separate rows.

    The serial build serves small inputs, compiles quickly, and is safe in a forked process.
    """

    def __init__(self, loop: Callable[..., None]) -> None:
        # Numba's disk cache is keyed by name, not by options.
        twin = FunctionType(loop.__code__, loop.__globals__)
        twin.__qualname__ = f"{loop.__qualname__}_parallel"
        options: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy"}
        self.serial = numba.njit(nogil=True, **options)(loop)
        self.parallel = numba.njit(parallel=True, **options)(twin)
        for build in (self.serial, self.parallel):
            # With no folder that it can write to, it compiles in every process.
            with suppress(RuntimeError):
                build.enable_caching()

    @untraced
    def __call__(self, *arguments: Any, work: int) -> None:
        arrays = [_array(value) if isinstance(value, Tensor) else value for value in arguments]
        threads = torch.get_num_threads()
        # Not every build of Numba's pool may be entered from two threads.
        if threads == 1 or work < _PARALLEL_WORK or current_thread() is not main_thread():
            _run(self.serial, arrays)
            return
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        # Starting Numba's pool resets the OpenMP thread count that it shares with torch.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        # Threads take rows as they come free, so that hubs do not leave one with all the work.
        with numba.parallel_chunksize(256):
            _run(self.parallel, arrays)


def _run(build: Any, arrays: list[Any]) -> None:
    """A full or a damaged cache of compiled code costs only time."""
    try:
        build(*arrays)
    except (EOFError, UnpicklingError):
        build.recompile()
        build(*arrays)
    except OSError:
        # It was compiled before the save failed.
        build(*arrays)


@untraced
def in_parts(
    work: Callable[[slice], object], count: int, title: str | None = None, least: int = 512
) -> None:
    """Share `range(count)` among torch's threads, for serial kernels that need scratch space.

    With a title, the parts are many, and a terminal shows a bar.
    """
    threads = torch.get_num_threads()
    size = max(least, -(-count // (200 if title else threads)))
    spans = [slice(start, start + size) for start in range(0, count, size)]
    with ThreadPoolExecutor(threads) as pool:
        done = pool.map(work, spans) if min(threads, len(spans)) > 1 else map(work, spans)
        list(tqdm(done, title, len(spans), leave=False, disable=None, delay=1) if title else done)


def _array(tensor: Tensor) -> Array:
    array = tensor.detach().contiguous().numpy()
    # Unsigned indices spare Numba its check for negative ones.
    return array.view(np.uint32) if tensor.dtype == torch.int32 else array
