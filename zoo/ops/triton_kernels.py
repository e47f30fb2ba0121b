"""The GPU forms. A program gathers a block of entries at a time, and sums in 32 bits.

Only this module imports Triton, which comes with torch's CUDA builds for Linux.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops.sparse import Pattern

_MOST_CHANNELS = 128
BLOCK, WARPS = 1024, 1


def weighted_sum(pattern: Pattern, weights: Tensor, x: Tensor) -> Tensor:
    """For each row, `Σ weights[e, h] x[col[e], head h]`. `weights` is `[entries, heads]`."""
    out = x.new_empty(pattern.shape[0], x.size(1))
    if out.numel():
        heads, channels = weights.size(1), min(triton.next_power_of_2(x.size(1)), _MOST_CHANNELS)
        grid = (len(out), triton.cdiv(x.size(1), channels))
        tensors = (pattern.rowptr, pattern.col, weights.contiguous(), x.contiguous(), out)
        _weighted_sum[grid](
            *tensors, x.size(1), heads, _entries(channels), channels, num_warps=WARPS
        )
    return out


def head_products(pattern: Pattern, own: Tensor, other: Tensor, heads: int) -> Tensor:
    """For each entry (i, j) and each head, `own[i] · other[j]`."""
    out = own.new_empty(len(pattern.col), heads, dtype=torch.float32)
    if out.numel():
        width = own.size(1) // heads
        tensors = (pattern.row, pattern.col, own.contiguous(), other.contiguous(), out)
        channels = triton.next_power_of_2(width)
        block = max(4096 // channels, 1)
        _head_products[(triton.cdiv(out.numel(), block),)](
            *tensors, out.numel(), width, heads, block, channels
        )
    return out


def row_softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    return _by_row(_row_softmax, pattern, scores)


def row_softmax_backward(pattern: Pattern, softmax: Tensor, by_log_weights: Tensor) -> Tensor:
    return _by_row(_row_softmax_backward, pattern, softmax, by_log_weights)


def _by_row(kernel: triton.JITFunction, pattern: Pattern, *inputs: Tensor) -> Tensor:
    out = inputs[0].new_empty(inputs[0].shape)
    if out.numel():
        heads, tensors = out.size(1), [each.contiguous() for each in inputs]
        padded = triton.next_power_of_2(heads)
        kernel[(pattern.shape[0],)](pattern.rowptr, *tensors, out, heads, 32, padded, num_warps=1)
    return out


def _entries(channels: int) -> int:
    return min(BLOCK // channels, 64)


@triton.jit
def _weighted_sum(
    rowptr, col, weights, x, out,
    WIDTH: tl.constexpr, HEADS: tl.constexpr, ENTRIES: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0).to(tl.int64)
    k = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    end = tl.load(rowptr + row + 1)
    total = tl.zeros((ENTRIES, CHANNELS), tl.float32)
    for start in range(tl.load(rowptr + row), end, ENTRIES):
        e = start + tl.arange(0, ENTRIES).to(tl.int64)
        inside = (e < end)[:, None] & (k < WIDTH)[None, :]
        j = tl.load(col + e, e < end, 0).to(tl.int64)
        if HEADS == 1:
            weight = tl.load(weights + e, e < end, 0)[:, None]
        else:
            head = k // (WIDTH // HEADS)
            weight = tl.load(weights + e[:, None] * HEADS + head[None, :], inside, 0)
        rows = tl.load(x + j[:, None] * WIDTH + k[None, :], inside, 0)
        total += weight.to(tl.float32) * rows.to(tl.float32)
    tl.store(out + row * WIDTH + k, tl.sum(total, 0), k < WIDTH)


@triton.jit
def _head_products(
    row, col, own, other, out, count,
    WIDTH: tl.constexpr, HEADS: tl.constexpr, BLOCK: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    e, head, k = place // HEADS, place % HEADS, tl.arange(0, CHANNELS)
    inside = (place < count)[:, None] & (k < WIDTH)[None, :]
    i = tl.load(row + e, place < count, 0).to(tl.int64) * HEADS + head
    j = tl.load(col + e, place < count, 0).to(tl.int64) * HEADS + head
    first = tl.load(own + i[:, None] * WIDTH + k[None, :], inside, 0).to(tl.float32)
    second = tl.load(other + j[:, None] * WIDTH + k[None, :], inside, 0).to(tl.float32)
    tl.store(out + place, tl.sum(first * second, 1), place < count)


@triton.jit
def _block(start, end, HEADS: tl.constexpr, ENTRIES: tl.constexpr, PADDED: tl.constexpr):
    """The places of some entries' values in an `[entries, heads]` tensor, and which exist."""
    e, head = start + tl.arange(0, ENTRIES).to(tl.int64), tl.arange(0, PADDED)
    return e[:, None] * HEADS + head[None, :], (e < end)[:, None] & (head < HEADS)[None, :]


@triton.jit
def _row_softmax(
    rowptr, scores, out, HEADS: tl.constexpr, ENTRIES: tl.constexpr, PADDED: tl.constexpr
):
    first, end = tl.load(rowptr + tl.program_id(0)), tl.load(rowptr + tl.program_id(0) + 1)
    top, total = tl.full((PADDED,), -3e38, tl.float32), tl.zeros((PADDED,), tl.float32)
    for start in range(first, end, ENTRIES):
        places, inside = _block(start, end, HEADS, ENTRIES, PADDED)
        values = tl.load(scores + places, inside, -float("inf"))
        higher = tl.maximum(top, tl.max(values, 0))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(values - higher[None, :]), 0)
        top = higher
    for start in range(first, end, ENTRIES):
        places, inside = _block(start, end, HEADS, ENTRIES, PADDED)
        values = tl.load(scores + places, inside, 0)
        tl.store(out + places, tl.exp(values - top[None, :]) / total[None, :], inside)


@triton.jit
def _row_softmax_backward(
    rowptr, softmax, grad, out, HEADS: tl.constexpr, ENTRIES: tl.constexpr, PADDED: tl.constexpr
):
    first, end = tl.load(rowptr + tl.program_id(0)), tl.load(rowptr + tl.program_id(0) + 1)
    total = tl.zeros((PADDED,), tl.float32)
    for start in range(first, end, ENTRIES):
        places, inside = _block(start, end, HEADS, ENTRIES, PADDED)
        total += tl.sum(tl.load(grad + places, inside, 0), 0)
    for start in range(first, end, ENTRIES):
        places, inside = _block(start, end, HEADS, ENTRIES, PADDED)
        share = tl.load(softmax + places, inside, 0) * total[None, :]
        tl.store(out + places, tl.load(grad + places, inside, 0) - share, inside)
