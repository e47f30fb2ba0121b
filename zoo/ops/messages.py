"""Sums of messages that depend on their edge."""

from typing import Any

import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.aggregate import spmm
from zoo.ops.dispatch import Array, Kernel, has_kernel
from zoo.ops.sparse import Pattern, SparseMatrix


def rectified_sum(pattern: Pattern, x: Tensor, terms: Tensor) -> Tensor:
    """For each row, the sum over its entries e of `relu(x[col[e]] + terms[e])`."""
    if has_kernel(x):
        out: Tensor = _RectifiedSum.apply(x.float(), terms.float(), pattern)
        return out.to(x.dtype)
    messages = (x.index_select(0, pattern.col) + terms).relu()
    own = pattern.own_entries
    return spmm(SparseMatrix(own, torch.ones_like(own.col, dtype=torch.float32)), messages)


class _RectifiedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, terms: Tensor, pattern: Pattern) -> Tensor:
        out = x.new_empty(pattern.shape[0], x.size(1))
        ctx.pattern = pattern
        ctx.save_for_backward(x, terms)
        _sum(pattern.rowptr, pattern.col, x, terms, out, work=terms.numel())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, terms), (flipped, order) = ctx.saved_tensors, ctx.pattern.transposed
        by_x, by_terms = x.new_empty(x.shape), terms.new_empty(terms.shape)
        arrays = (flipped.rowptr, flipped.col, order, x, terms, grad, by_x, by_terms)
        _sum_backward(*arrays, work=terms.numel())
        return by_x, by_terms, None


@Kernel
def _sum(rowptr: Array, col: Array, x: Array, terms: Array, out: Array) -> None:
    for i in prange(len(out)):
        out[i] = 0
        for e in range(rowptr[i], rowptr[i + 1]):
            j = col[e]
            for k in range(out.shape[1]):
                message = x[j, k] + terms[e, k]
                out[i, k] += message * (message > 0)


@Kernel
def _sum_backward(
    rowptr: Array,
    col: Array,
    order: Array,
    x: Array,
    terms: Array,
    grad: Array,
    by_x: Array,
    by_terms: Array,
) -> None:
    for j in prange(len(x)):
        by_x[j] = 0
        for flipped in range(rowptr[j], rowptr[j + 1]):
            i, e = col[flipped], order[flipped]
            for k in range(x.shape[1]):
                passed = grad[i, k] * (x[j, k] + terms[e, k] > 0)
                by_terms[e, k] = passed
                by_x[j, k] += passed
