"""Dropout from a counter-based hash, fused with the ReLU before it."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel, inlined, triton_forms, untraced
from zoo.ops.intrinsics import mix64

_BLOCK = 1024
# On fewer values, launching a Triton kernel takes longer than torch's two passes.
_TRITON_FROM = 1 << 20


@untraced
def dropout(x: Tensor, p: float, training: bool = True, relu: bool = False) -> Tensor:
    """`F.dropout(x.relu() if relu else x)`. The mask follows torch's seed, not the thread count."""
    if not (training and p > 0):
        return x.relu() if relu else x
    if not (has_kernel(x) or (x.numel() >= _TRITON_FROM and triton_forms(x))):
        return torch.nn.functional.dropout(x.relu() if relu else x, p, training)
    seed = int(torch.randint(1 << 62, ()))
    out: Tensor = _Dropout.apply(x.float() if x.is_cpu else x, p, seed, relu)
    return out.to(x.dtype)


class _Dropout(torch.autograd.Function):
    """Keeps no mask: the output of a ReLU shows it, and otherwise the seed gives it again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float, seed: int, relu: bool) -> Tensor:
        ctx.p, ctx.seed, ctx.relu = p, seed, relu
        out = _masked(x, p, seed, relu)
        if relu:
            ctx.save_for_backward(out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        if not ctx.relu:
            return _masked(grad, ctx.p, ctx.seed, False), None, None, None
        (out,) = ctx.saved_tensors
        if forms := triton_forms(out):
            return forms.pass_positive(grad, out, 1 / (1 - ctx.p)), None, None, None
        result, scale = grad.new_empty(grad.shape), np.float32(1 / (1 - ctx.p))
        _pass_positive(grad.reshape(-1), out.view(-1), scale, result.view(-1), work=out.numel())
        return result, None, None, None


def _masked(x: Tensor, p: float, seed: int, relu: bool) -> Tensor:
    if forms := triton_forms(x):
        dropped: Tensor = forms.masked(x, p, seed, relu)
        return dropped
    out = x.new_empty(x.shape)
    threshold, scale = np.uint32(p * 2**32), np.float32(1 / (1 - p))
    floor = np.float32(0 if relu else -np.inf)
    _drop(x.reshape(-1), np.uint64(seed), threshold, scale, floor, out.view(-1), work=x.numel())
    return out


@inlined
def _mix32(z: np.uint32) -> np.uint32:
    """The MurmurHash3 finaliser. Staying in 32 bits lets it vectorise."""
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(z ^ (z >> np.uint32(16)))


@Kernel
def _drop(
    x: Array, seed: np.uint64, threshold: np.uint32, scale: float, floor: float, out: Array
) -> None:
    for block in prange((len(x) + _BLOCK - 1) // _BLOCK):
        key = np.uint32(mix64(seed + np.uint64(block)))
        start = block * _BLOCK
        source, target = x[start : start + _BLOCK], out[start : start + _BLOCK]
        for k in range(len(source)):
            draw = _mix32(np.uint32(key + np.uint32(np.uint32(k) * np.uint32(0x9E3779B1))))
            value = floor if source[k] < floor else source[k]
            target[k] = value * (scale if draw >= threshold else np.float32(0))


@Kernel
def _pass_positive(grad: Array, gate: Array, scale: float, out: Array) -> None:
    for block in prange((len(grad) + _BLOCK - 1) // _BLOCK):
        start, end = block * _BLOCK, (block + 1) * _BLOCK
        source, opened, target = grad[start:end], gate[start:end], out[start:end]
        for k in range(len(source)):
            target[k] = source[k] * (scale if opened[k] > 0 else np.float32(0))
