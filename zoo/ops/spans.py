"""Copies runs of rows, as cutting graphs out of a packed set does."""

import torch
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel


def take_runs(
    x: Tensor, starts: Tensor, ptr: Tensor, out: Tensor, shift: Tensor | None = None
) -> Tensor:
    """Fill `out[ptr[i] : ptr[i + 1]]` with the rows of `x` from `starts[i]` on, plus `shift[i]`."""
    if has_kernel(x) and x.dtype in (torch.float32, torch.int64):
        added = starts[:0] if shift is None else shift
        _copy(x.view(-1), starts, ptr, added, x.shape[1:].numel(), out.view(-1), work=0)
        return out
    run = torch.repeat_interleave(ptr.diff())
    torch.index_select(
        x, 0, (starts - ptr[:-1])[run] + torch.arange(len(run), device=x.device), out=out
    )
    return out if shift is None else out.add_(shift[run])


@Kernel
def _copy(x: Array, starts: Array, ptr: Array, shift: Array, width: int, out: Array) -> None:
    for i in range(len(starts)):
        target = out[ptr[i] * width : ptr[i + 1] * width]
        source = x[starts[i] * width : starts[i] * width + len(target)]
        for k in range(len(target)):
            target[k] = source[k]
        if len(shift):
            for k in range(len(target)):
                target[k] += shift[i]
