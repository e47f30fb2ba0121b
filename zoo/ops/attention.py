"""Attention over the entries of a sparse pattern. No form makes an edges-by-width tensor."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.aggregate import spmm
from zoo.ops.dispatch import (
    Array,
    Kernel,
    has_kernel,
    recomputed,
    spans,
    triton_forms,
    untraced,
    widened,
)
from zoo.ops.dropout import dropout
from zoo.ops.intrinsics import fetch_ahead
from zoo.ops.sparse import Pattern, SparseMatrix


@untraced
def pair_scores(
    pattern: Pattern, query: Tensor, key: Tensor, slope: float, mix: Tensor | None = None
) -> Tensor:
    """`leaky_relu(query[i] + key[j])` for each entry (i, j), as `[entries, heads]`.

    Args:
        pattern: The entries.
        query: `[rows, heads]`, or `[rows, heads * width]` with `mix`.
        key: The same for the columns.
        slope: Of the leaky ReLU below zero.
        mix: `[heads, width]`, the weights that sum each head's channels into its score.
    """
    query, key = widened(query), widened(key)
    mix = query.new_ones(query.size(1), 1) if mix is None else widened(mix)
    if has_kernel(query):
        scores: Tensor = _PairScores.apply(query, key, mix, pattern, np.float32(slope))
        return scores

    def scored(span: slice) -> Tensor:
        pairs = query.index_select(0, pattern.row[span]) + key.index_select(0, pattern.col[span])
        return (torch.nn.functional.leaky_relu(pairs, slope).view(-1, *mix.shape) * mix).sum(2)

    if mix.size(1) == 1:
        return scored(slice(None))
    return torch.cat([recomputed(scored, span) for span in spans(len(pattern.col), query, key)])


@untraced
def attend(pattern: Pattern, scores: Tensor, values: Tensor, p: float = 0.0) -> Tensor:
    """For each row, the sum of `values[j]` weighted by the softmax of its entries' scores.

    Args:
        pattern: The entries.
        scores: `[entries, heads]`.
        values: `[columns, heads * width]`; the result is `[rows, heads * width]`.
        p: The share of the weights to drop after the softmax.
    """
    scores, heads = widened(scores), scores.size(1)
    keep = dropout(torch.ones_like(scores), p) if p else None
    if has_kernel(values):
        out: Tensor = _Attend.apply(scores, values.float(), keep, pattern)
        return out.to(values.dtype)
    if forms := triton_forms(values):
        fused: Tensor = forms.Attend.apply(scores, values, keep, pattern)
        return fused
    weights = _row_softmax(pattern, scores)
    weights = weights if keep is None else weights * keep
    if values.size(1) == heads:
        # With a channel a head, the messages are no larger than the scores.
        messages = weights * values.index_select(0, pattern.col)
        total = messages.new_zeros(pattern.shape[0], heads).index_add(0, pattern.row, messages)
        return total.to(values.dtype)
    each = zip(weights.T.contiguous(), values.chunk(heads, 1), strict=True)
    return torch.cat([spmm(SparseMatrix(pattern, own), part) for own, part in each], 1)


def _row_softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    row, per_row = pattern.row, scores.new_zeros(pattern.shape[0], scores.size(1))
    index = row.long()[:, None].expand_as(scores)
    top = per_row.scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
    weights = (scores - top.index_select(0, row)).exp()
    return weights / per_row.index_add(0, row, weights).index_select(0, row)


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, mix: Tensor, pattern: Pattern, slope: float
    ) -> Tensor:
        scores = query.new_empty(len(pattern.col), len(mix))
        ctx.pattern, ctx.slope, ctx.work = pattern, slope, len(scores) * mix.numel()
        ctx.save_for_backward(query, key, mix)
        _score(pattern.rowptr, pattern.col, query, key, mix, slope, scores, work=ctx.work)
        return scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, mix = ctx.saved_tensors
        flipped, order = ctx.pattern.transposed

        def slopes(pattern: Pattern, own: Tensor, other: Tensor, grad: Tensor) -> Tensor:
            out = own.new_empty(own.shape)
            rowptr, col = pattern.rowptr, pattern.col
            _sum_slopes(rowptr, col, own, other, grad, ctx.slope, out, work=ctx.work)
            return out

        by_query = slopes(ctx.pattern, query, key, grad)
        by_key = slopes(flipped, key, query, grad.index_select(0, order))
        # leaky_relu(z) is z times its slope, so the same sums give the gradient of the mix.
        by_mix = None
        if ctx.needs_input_grad[2]:
            by_mix = ((by_query * query).sum(0) + (by_key * key).sum(0)).view_as(mix)
        return by_query.mul_(mix.flatten()), by_key.mul_(mix.flatten()), by_mix, None, None


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, values: Tensor, keep: Tensor | None, pattern: Pattern
    ) -> Tensor:
        rowptr, ctx.work = pattern.rowptr, len(scores) * values.size(1)
        softmax = scores.new_empty(scores.shape)
        _subtract_row_max(rowptr, scores, softmax, work=scores.numel())
        # Torch's exp is vectorised; Numba's is not.
        _divide_by_row_sum(rowptr, softmax.exp_(), work=scores.numel())
        weights = softmax if keep is None else softmax * keep
        out = values.new_empty(pattern.shape[0], values.size(1))
        _weighted_sum(rowptr, pattern.col, weights, values, out, work=ctx.work)
        ctx.pattern = pattern
        ctx.save_for_backward(softmax, weights, values)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        softmax, weights, values = ctx.saved_tensors
        flipped, order = ctx.pattern.transposed
        by_values, by_scores = values.new_empty(values.shape), torch.empty_like(weights)
        arrays = (flipped.rowptr, flipped.col, order, weights, values, grad, by_values, by_scores)
        _weighted_sum_backward(*arrays, work=ctx.work)
        _softmax_backward(ctx.pattern.rowptr, softmax, by_scores, work=softmax.numel())
        return by_scores, by_values, None, None


@Kernel
def _score(
    rowptr: Array, col: Array, query: Array, key: Array, mix: Array, slope: float, out: Array
) -> None:
    heads, width = mix.shape
    for i in prange(len(rowptr) - 1):
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(key, col, e)
            j = col[e]
            for h in range(heads):
                total, start = np.float32(0), np.uint64(h * width)
                for k in range(np.uint64(width)):
                    z = query[i, start + k] + key[j, start + k]
                    total += mix[h, k] * (z if z > 0 else z * slope)
                out[e, h] = total


@Kernel
def _sum_slopes(
    rowptr: Array, col: Array, own: Array, other: Array, grad: Array, slope: float, out: Array
) -> None:
    heads = grad.shape[1]
    width = own.shape[1] // heads
    for i in prange(len(out)):
        out[i] = 0
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(other, col, e)
            j = col[e]
            for h in range(heads):
                above, below = grad[e, h], grad[e, h] * slope
                for k in range(np.uint64(h * width), np.uint64((h + 1) * width)):
                    out[i, k] += above if own[i, k] + other[j, k] > 0 else below


@Kernel
def _subtract_row_max(rowptr: Array, scores: Array, out: Array) -> None:
    for i in prange(len(rowptr) - 1):
        entries = range(rowptr[i], rowptr[i + 1])
        for h in range(scores.shape[1]):
            top = np.float32(-np.inf)
            for e in entries:
                top = max(top, scores[e, h])
            for e in entries:
                out[e, h] = scores[e, h] - top


@Kernel
def _divide_by_row_sum(rowptr: Array, weights: Array) -> None:
    for i in prange(len(rowptr) - 1):
        entries = range(rowptr[i], rowptr[i + 1])
        for h in range(weights.shape[1]):
            total = np.float32(0)
            for e in entries:
                total += weights[e, h]
            for e in entries:
                weights[e, h] /= total


@Kernel
def _weighted_sum(rowptr: Array, col: Array, weights: Array, values: Array, out: Array) -> None:
    heads = weights.shape[1]
    width = values.shape[1] // heads
    for i in prange(len(out)):
        out[i] = 0
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(values, col, e)
            j = col[e]
            for h in range(heads):
                weight = weights[e, h]
                for k in range(np.uint64(h * width), np.uint64((h + 1) * width)):
                    out[i, k] += weight * values[j, k]


@Kernel
def _weighted_sum_backward(
    rowptr: Array,
    col: Array,
    order: Array,
    weights: Array,
    values: Array,
    grad: Array,
    by_values: Array,
    by_log_weights: Array,
) -> None:
    """Walks the transposed pattern, so that one gather of `grad` serves both gradients."""
    heads = weights.shape[1]
    width = values.shape[1] // heads
    for j in prange(len(values)):
        by_values[j] = 0
        for flipped in range(rowptr[j], rowptr[j + 1]):
            fetch_ahead(grad, col, flipped)
            fetch_ahead(weights, order, flipped)
            fetch_ahead(by_log_weights, order, flipped)
            i, e = col[flipped], order[flipped]
            for h in range(heads):
                weight, agreement = weights[e, h], np.float32(0)
                for k in range(np.uint64(h * width), np.uint64((h + 1) * width)):
                    by_values[j, k] += weight * grad[i, k]
                    agreement += values[j, k] * grad[i, k]
                by_log_weights[e, h] = weight * agreement


@Kernel
def _softmax_backward(rowptr: Array, softmax: Array, grad: Array) -> None:
    """Turns the gradient by the log of the weights into that by the scores, in place."""
    for i in prange(len(rowptr) - 1):
        entries = range(rowptr[i], rowptr[i + 1])
        for h in range(softmax.shape[1]):
            total = np.float32(0)
            for e in entries:
                total += grad[e, h]
            for e in entries:
                grad[e, h] -= softmax[e, h] * total
