"""The Triton forms, which `ZOO_TRITON=1` turns on. Sums are taken in 32 bits, with no atomics."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from triton import cdiv, next_power_of_2

from zoo.ops import triton_kernels as kernels
from zoo.ops.sparse import Pattern

# How many values a program holds at a time, and of how many channels.
_BLOCK, _CHANNELS = 1024, 128
_WARPS = 1
# No program sums more than two pieces of a row, so that a hub does not hold up the rest.
_PIECE, _PIECES_FROM = 128, 1 << 14
# The side of a dense product's tile, and how many programs share a relation's rows.
_TILE, _SHARERS = 64, 8


def weighted_sum(pattern: Pattern, weights: Tensor, x: Tensor) -> Tensor:
    """For each row, `Σ weights[e, h] x[col[e], head h]`. `weights` is `[entries, heads]`."""
    return _sum_rows(pattern, weights, None, x, softmax=False)[0]


def _sum_rows(
    pattern: Pattern, weights: Tensor, keep: Tensor | None, x: Tensor, softmax: bool
) -> tuple[Tensor, Any]:
    """The sums and, of a softmax, the log of each row's normalisers."""
    rows, width, heads = pattern.shape[0], x.size(1), weights.size(1)

    def room(count: int, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        logs = x.new_empty(count, heads, dtype=torch.float32) if softmax else None
        return x.new_empty(count, width, dtype=dtype), logs

    out, logs = room(rows, x.dtype)
    if not out.numel():
        return out, logs
    entries, channels = _block(width)
    span, parts = 0 if heads == 1 else width // heads, cdiv(width, channels)
    sizes = (width, _PIECE, softmax, heads, span, min(entries, 32), channels)
    inputs = _packed(pattern.rowptr, pattern.col, weights, keep, x)
    pieces: tuple[Tensor | None, ...] = (None, None)
    if len(weights) >= _PIECES_FROM:
        pieces = room(count := cdiv(len(weights), _PIECE), torch.float32)
        kernels.sum_pieces[count, parts](*inputs, *pieces, rows, *sizes, num_warps=_WARPS)
    kernels.sum_rows[rows, parts](*inputs, *pieces, out, logs, *sizes, num_warps=_WARPS)
    return out, logs


def head_products(a: Tensor, b: Tensor, rows: Tensor, others: Tensor, heads: int) -> Tensor:
    """`[entries, heads]`: within each head, `a[rows[e]] · b[others[e]]`."""
    out = a.new_empty(len(rows), heads, dtype=torch.float32)
    if out.numel():
        entries, channels = _block(width := a.size(1) // heads)
        grid, sizes = (cdiv(out.numel(), entries),), (width, heads, entries, channels)
        kernels.head_products[grid](*_packed(rows, others, a, b), out, len(rows), *sizes)
    return out


class Attend(torch.autograd.Function):
    """The softmax and the sum in one pass. It keeps each row's normaliser, and not the weights."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, values: Tensor, keep: Tensor | None, pattern: Pattern
    ) -> Tensor:
        out, log_totals = _sum_rows(pattern, scores, keep, values, softmax=True)
        ctx.pattern = pattern
        ctx.save_for_backward(scores, values, keep, log_totals)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (scores, values, keep, log_totals), row = ctx.saved_tensors, ctx.pattern.row
        softmax = (scores - log_totals.index_select(0, row)).exp_()
        weights = softmax if keep is None else softmax * keep
        flipped, order = ctx.pattern.transposed
        by_values = weighted_sum(flipped, weights.index_select(0, order), grad)
        by_log = head_products(grad, values, row, ctx.pattern.col, scores.size(1)).mul_(weights)
        totals = torch.zeros_like(log_totals).index_add_(0, row, by_log)
        return by_log.sub_(softmax * totals.index_select(0, row)), by_values, None, None


def segment_products(borders: Tensor, x: Tensor, weights: Tensor, out: Tensor) -> None:
    """`out[start:stop] = x[start:stop] @ weights[relation]`, for each row of `borders`."""
    grid = (len(borders), cdiv(out.size(1), _TILE), _SHARERS)
    sizes = (x.size(1), out.size(1), _TILE, _SHARERS)
    kernels.segment_products[grid](*_packed(borders, x), weights, out, *weights.stride(), *sizes)


def add_segment_outers(borders: Tensor, x: Tensor, y: Tensor, out: Tensor) -> None:
    """`out[relation] += x[start:stop].T @ y[start:stop]`, for each row of `borders`."""
    grid = (len(borders), cdiv(x.size(1), _TILE), cdiv(y.size(1), _TILE))
    kernels.add_segment_outers[grid](*_packed(borders, x, y), out, x.size(1), y.size(1), _TILE)


def masked(x: Tensor, p: float, seed: int, relu: bool) -> Tensor:
    out, count = x.new_empty(x.shape), x.numel()
    kernels.drop[(cdiv(count, _BLOCK),)](*_packed(x), out, count, seed, float(p), relu, _BLOCK)
    return out


def pass_positive(grad: Tensor, gate: Tensor, scale: float) -> Tensor:
    out, count = grad.new_empty(grad.shape), grad.numel()
    kernels.pass_positive[(cdiv(count, _BLOCK),)](*_packed(grad, gate), out, count, scale, _BLOCK)
    return out


def _block(width: int) -> tuple[int, int]:
    channels = min(next_power_of_2(width), _CHANNELS)
    return _BLOCK // channels, channels


def _packed(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if x is None else x.contiguous() for x in tensors]
