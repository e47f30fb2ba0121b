"""Copies tensors from the host to a device, so that the host need not wait for it.

The host waits whenever it reads from a device or copies from unpinned memory. So batches are made
on the host, and whatever decides a shape is computed there, from the originals of what was sent.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from zoo.ops.dispatch import lasting, untraced

# Pinned memory is never given back, and anything larger is sent only once.
_MOST_PINNED_BYTES = 1 << 30

# Each entry lasts as long as its key, so what many batches share is sent once.
_copies: dict[torch.device, Any] = defaultdict(WeakIdKeyDictionary)
_pinned: Any = WeakIdKeyDictionary()
_originals: Any = WeakIdKeyDictionary()


class Sendable:
    def sent(self, device: torch.device) -> "Sendable":
        """A copy on the device. Call `send`, which takes anything that holds these."""
        raise NotImplementedError


@untraced
def send[T](value: T, device: torch.device) -> T:
    """The value with its tensors on the device. Change neither them nor their copies in place."""
    if device.type == "cpu":
        return value

    def sent(part: Tensor | Sendable) -> Tensor | Sendable:
        return _sent(part, device) if isinstance(part, Tensor) else part.sent(device)

    moved: T = apply_to_collection(value, (Tensor, Sendable), sent)
    return moved


def on_host(x: Tensor) -> Tensor:
    """`x.cpu()`, with no wait if `x` was sent and its original still exists."""
    original: Callable[[], Tensor | None] | None = None if x.is_cpu else _originals.get(x)
    found = original and original()
    return x.cpu() if found is None else found


def has_float64(device: torch.device) -> bool:
    """Apple's GPUs have none."""
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except TypeError:
        return False
    return True


def precise(x: Tensor) -> Tensor:
    """In float64: on its own device if that has any, and otherwise on the host."""
    return (x if has_float64(x.device) else on_host(x)).double()


def pin(values: Iterable[object], device: torch.device) -> None:
    """Do the slow half of `send` ahead of it, in any thread."""
    for x in values if (stream := _copy_stream(device)) else ():
        if isinstance(x, Tensor) and _suits_pinning(x) and x not in _copies[device]:
            with torch.get_device_module(device).stream(stream):
                _pinned[x] = x.contiguous().pin_memory()


def _sent(x: Tensor, device: torch.device) -> Tensor:
    if not x.is_cpu or x.requires_grad:
        return x.to(device)
    moved: Tensor | None = _copies[device].get(x)
    if moved is not None:
        return moved
    with lasting():
        if x.dtype == torch.float64 and not has_float64(device):
            # The rounded copy keeps its original alive, for `precise`.
            _originals[moved := _copied(x.float(), device)] = lambda: x
        else:
            moved = _copies[device][x] = _copied(x, device)
            _originals[moved] = weakref.ref(x)
    return moved


def _copied(x: Tensor, device: torch.device) -> Tensor:
    if not (_suits_pinning(x) and (stream := _copy_stream(device))):
        return x.to(device)
    backend, ready = torch.get_device_module(device), _pinned.pop(x, None)
    # On a stream of its own, the copy runs beside the work that is already queued.
    with backend.stream(stream):
        ready = x.contiguous().pin_memory() if ready is None else ready
        moved: Tensor = ready.to(device, non_blocking=True)
    (working := backend.current_stream(device)).wait_stream(stream)
    moved.record_stream(working)
    return moved


def _suits_pinning(x: Tensor) -> bool:
    return x.is_cpu and x.layout == torch.strided and x.nbytes <= _MOST_PINNED_BYTES


@cache
def _copy_stream(device: torch.device) -> Any:
    """None where memory is shared with the host, as on Apple's GPUs."""
    backend = torch.get_device_module(device)
    return backend.Stream(device) if device.type != "mps" and hasattr(backend, "Stream") else None
