"""BatchNorm fused with the ReLU after it: two passes forward and two back, in place of eight."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from zoo.ops.dispatch import Array, Kernel, has_kernel

# Rows are summed in blocks of so many, which keeps 32 bits accurate, and the blocks in 64 bits.
_BLOCK = 128


def batch_norm_relu(x: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """`norm(x).relu()`."""
    if not (norm.training and has_kernel(x) and x.dim() == 2 and len(x) > 1):
        return torch.relu(norm(x))
    out, mean, variance = _NormReLU.apply(
        x.float(), norm.weight.float(), norm.bias.float(), norm.eps
    )
    assert norm.running_mean is not None
    assert norm.running_var is not None
    momentum = norm.momentum or 0.0
    norm.running_mean.lerp_(mean.to(norm.running_mean.dtype), momentum)
    norm.running_var.lerp_(variance.to(norm.running_var.dtype) * (len(x) / (len(x) - 1)), momentum)
    result: Tensor = out.to(x.dtype)
    return result


class _NormReLU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float
    ) -> tuple[Tensor, ...]:
        out, stats = x.new_empty(x.shape), x.new_empty(3, x.size(1))
        _forward(x, weight, bias, eps, stats, out, work=x.numel() // 8)
        ctx.save_for_backward(x, weight, out, stats)
        ctx.mark_non_differentiable(mean := stats[0], variance := stats[1])
        ctx.set_materialize_grads(False)
        return out, mean, variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: None) -> tuple[Tensor | None, ...]:
        x, weight, out, stats = ctx.saved_tensors
        by_x, sums = x.new_empty(x.shape), x.new_empty(2, x.size(1))
        _backward(x, weight, out, stats, grad, sums, by_x, work=x.numel() // 8)
        return by_x, sums[1], sums[0], None


@Kernel
def _forward(x: Array, weight: Array, bias: Array, eps: float, stats: Array, out: Array) -> None:
    """`stats` gets the mean, the variance, and one over the standard deviation."""
    rows, width = x.shape
    blocks = np.zeros(((rows + _BLOCK - 1) // _BLOCK, 2, width), np.float32)
    for block in prange(len(blocks)):
        first, second = blocks[block, 0], blocks[block, 1]
        for i in range(block * _BLOCK, min((block + 1) * _BLOCK, rows)):
            for k in range(width):
                # About the first row, so that a large mean does not swamp the variance.
                value = x[i, k] - x[0, k]
                first[k] += value
                second[k] += value * value
    scale = np.empty(width, np.float32)
    for k in range(width):
        total = squares = 0.0
        for block in range(len(blocks)):
            total, squares = total + blocks[block, 0, k], squares + blocks[block, 1, k]
        stats[0, k], stats[1, k] = (
            x[0, k] + total / rows,
            max(squares / rows - (total / rows) ** 2, 0),
        )
        stats[2, k] = 1 / np.sqrt(stats[1, k] + eps)
        scale[k] = weight[k] * stats[2, k]
    for i in prange(rows):
        for k in range(width):
            value = (x[i, k] - stats[0, k]) * scale[k] + bias[k]
            out[i, k] = np.float32(0) if value < 0 else value


@Kernel
def _backward(
    x: Array, weight: Array, out: Array, stats: Array, grad: Array, sums: Array, by_x: Array
) -> None:
    """`sums` gets the gradients of the bias and of the weight."""
    rows, width = x.shape
    blocks = np.zeros(((rows + _BLOCK - 1) // _BLOCK, 2, width), np.float32)
    for block in prange(len(blocks)):
        first, second = blocks[block, 0], blocks[block, 1]
        for i in range(block * _BLOCK, min((block + 1) * _BLOCK, rows)):
            for k in range(width):
                passed = grad[i, k] * np.float32(out[i, k] > 0)
                first[k] += passed
                second[k] += passed * (x[i, k] - stats[0, k])
    terms = np.empty((3, width), np.float32)
    for k in range(width):
        total = products = 0.0
        for block in range(len(blocks)):
            total, products = total + blocks[block, 0, k], products + blocks[block, 1, k]
        sums[0, k], sums[1, k] = total, products * stats[2, k]
        terms[0, k], terms[1, k] = weight[k] * stats[2, k], total / rows
        terms[2, k] = sums[1, k] * stats[2, k] / rows
    for i in prange(rows):
        for k in range(width):
            passed = grad[i, k] * np.float32(out[i, k] > 0)
            by_x[i, k] = terms[0, k] * (
                passed - terms[1, k] - (x[i, k] - stats[0, k]) * terms[2, k]
            )
