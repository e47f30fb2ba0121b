"""Dense products. With AVX-512 on AMD, oneDNN's take half the time of torch's usual ones."""

import os
from typing import Any

import torch
from torch import Tensor

from zoo.ops.dispatch import has_kernel

_CPU = torch.cpu.get_capabilities()
_PREFERS_ONEDNN = (
    "AMD" in _CPU.get("cpu_name", "")
    and _CPU.get("avx512_f", False)
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
if _PREFERS_ONEDNN:
    # Each batch brings new shapes. Keeping the usual 1,024 of them pins gigabytes of freed memory.
    for _cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(_cache, "64")
# It compiles each new shape, which takes as long as so many multiplications.
_LEAST_WORK = 1 << 25
# It copies a transposed first factor, which is repaid from so many columns on.
_WIDE = 512


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`."""
    if _suits_onednn(x, weight):
        out: Tensor = _Affine.apply(x.flatten(0, -2), weight, bias)
        return out if x.dim() == 2 else out.unflatten(0, x.shape[:-1])
    return x @ weight if bias is None else (x @ weight).add_(bias)


def add_product(total: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """Add `x @ weight` to `total` in place."""
    if x.dim() != 2 or _suits_onednn(x, weight):
        return total.add_(affine(x, weight))
    return total.addmm_(x.to(total.dtype), weight.to(total.dtype))


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        _PREFERS_ONEDNN
        and x.numel() * weight.size(1) >= _LEAST_WORK
        and x.dtype == weight.dtype == torch.float32
        and has_kernel(x)
        and (x.stride(-1) == 1 or weight.size(1) >= _WIDE)
        and not torch.is_autocast_enabled("cpu")
    )


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        # Other strides would send it to a reference loop.
        rows = weight.T if weight.is_contiguous() else weight.T.contiguous()
        out: Tensor = torch.ops.mkldnn._linear_pointwise(x, rows, bias, "none", [], "")
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            affine(grad, weight.T) if wanted[0] else None,
            affine(x.T, grad) if wanted[1] else None,
            grad.sum(0) if wanted[2] else None,
        )
