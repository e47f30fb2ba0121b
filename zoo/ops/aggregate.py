"""Sums and maxima over the rows of a sparse matrix."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel, spans, triton_forms, untraced, widened
from zoo.ops.intrinsics import fetch_ahead
from zoo.ops.products import affine
from zoo.ops.sparse import Features, Pattern, SparseMatrix


@untraced
def spmm(matrix: SparseMatrix, x: Tensor) -> Tensor:
    """`matrix @ x`, for `x` of shape `[columns, ...]`. Repeated entries add up."""
    if len(x) != matrix.shape[1]:
        raise ValueError(f"A {matrix.shape} matrix cannot multiply {len(x)} rows.")
    flat = x.flatten(1)
    # Torch's own backward pass sorts the entries at every call; ours keeps the transpose.
    tracked = torch.is_grad_enabled() and (flat.requires_grad or matrix.values.requires_grad)
    out: Tensor = (
        _Product.apply(flat, matrix.values, matrix) if tracked else _multiply(matrix, flat)
    )
    return (out if x.dim() == 2 else out.unflatten(1, x.shape[1:])).to(x.dtype)


def times(x: Features, other: Tensor) -> Tensor:
    return spmm(x, other) if isinstance(x, SparseMatrix) else affine(x, other)


def sparse_product(first: SparseMatrix, second: SparseMatrix) -> Tensor:
    """`first @ second`, dense and with no gradient. The kernel takes a step for each term."""
    if not has_kernel(first.pattern.col):
        return spmm(second.T, first.to_dense().T).T
    out = first.values.new_zeros(first.shape[0], second.shape[1])
    arrays = [x for m in (first, second) for x in (m.pattern.rowptr, m.pattern.col, m.values)]
    _add_terms(*arrays, out, work=0)
    return out


@untraced
def max_aggregate(pattern: Pattern, x: Tensor) -> Tensor:
    """For each row, the largest of the rows of `x` that it lists, or zero if it lists none."""
    if has_kernel(x):
        out: Tensor = _Maximum.apply(x.float(), pattern)
        return out.to(x.dtype)
    return _bags(pattern, widened(x), "max").to(x.dtype)


def _multiply(matrix: SparseMatrix, x: Tensor) -> Tensor:
    if forms := triton_forms(x):
        out: Tensor = forms.weighted_sum(matrix.pattern, matrix.values[:, None], x)
        return out
    x = widened(x)
    return _bags(matrix.pattern, x, "sum", matrix.values.detach().to(x.dtype))


def _bags(pattern: Pattern, x: Tensor, mode: str, weights: Tensor | None = None) -> Tensor:
    """A weighted bag of rows is a CSR product. On the CPU it is as fast as a Numba loop."""
    return torch.nn.functional.embedding_bag(
        pattern.col,
        x.contiguous(),
        pattern.rowptr,
        mode=mode,
        per_sample_weights=weights,
        include_last_offset=True,
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, values: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(x if values.requires_grad else None)
        return _multiply(matrix, x.detach()).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x,), pattern = ctx.saved_tensors, ctx.matrix.pattern
        by_x = spmm(ctx.matrix.T, grad) if ctx.needs_input_grad[0] else None
        by_values = None if x is None else row_products(grad, x, pattern.row, pattern.col)
        return by_x, by_values, None


def row_products(first: Tensor, second: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """`first[rows[i]] · second[others[i]]`. Only the PyTorch form gives a gradient."""
    if forms := triton_forms(first):
        found: Tensor = forms.head_products(first, second, rows, others, 1)
        return found[:, 0]
    if not has_kernel(first):
        parts = [
            (widened(first.index_select(0, rows[s])) * second.index_select(0, others[s])).sum(1)
            for s in spans(len(rows), first, second)
        ]
        return torch.cat(parts)
    out = torch.empty(len(rows))
    _dots(first.float(), second.float(), rows, others, out, work=len(out) * first.size(1))
    return out


class _Maximum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pattern: Pattern) -> Tensor:
        out = x.new_empty(pattern.shape[0], x.size(1))
        winner = torch.empty_like(out, dtype=torch.int32)
        _max_rows(pattern.rowptr, pattern.col, x, out, winner, work=len(pattern.col) * x.size(1))
        ctx.winner, ctx.pattern = winner, pattern
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # Empty rows name one past the last column as their winner.
        padded = grad.new_zeros(ctx.pattern.shape[1] + 1, grad.size(1))
        return padded.scatter_add_(0, ctx.winner.long(), grad)[:-1], None


@Kernel
def _max_rows(rowptr: Array, col: Array, x: Array, out: Array, winner: Array) -> None:
    width = x.shape[1]
    for i in prange(len(out)):
        empty = rowptr[i] == rowptr[i + 1]
        for k in range(width):
            out[i, k] = 0 if empty else -np.inf
            winner[i, k] = len(x)
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(x, col, e)
            j = col[e]
            for k in range(width):
                wins = (x[j, k] > out[i, k]) | np.isnan(x[j, k])
                winner[i, k] = j if wins else winner[i, k]
                out[i, k] = x[j, k] if wins else out[i, k]


@Kernel
def _dots(first: Array, second: Array, source: Array, target: Array, out: Array) -> None:
    for p in prange(len(out)):
        fetch_ahead(first, source, p)
        fetch_ahead(second, target, p)
        a, b, dot = first[source[p]], second[target[p]], np.float32(0)
        for k in range(len(a)):
            dot += a[k] * b[k]
        out[p] = dot


@Kernel
def _add_terms(
    starts: Array, via: Array, factors: Array, rowptr: Array, col: Array, values: Array, out: Array
) -> None:
    for i in range(len(out)):
        for e in range(starts[i], starts[i + 1]):
            for f in range(rowptr[via[e]], rowptr[via[e] + 1]):
                out[i, col[f]] += factors[e] * values[f]
