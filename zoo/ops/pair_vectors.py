"""What a scorer reads of two nodes' vectors, in one pass over them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.aggregate import row_products, spmm
from zoo.ops.dispatch import Array, Kernel, has_kernel, widened
from zoo.ops.intrinsics import fetch_ahead
from zoo.ops.sparse import Pattern, SparseMatrix


class PairTerms(NamedTuple):
    """`[pairs, width]` twice, and `[pairs]`."""

    product: Tensor
    sum: Tensor
    cosine: Tensor


def pair_terms(z: Tensor, pairs: Tensor) -> PairTerms:
    if has_kernel(z):
        product, total, dot = _Terms.apply(z.float(), pairs)
    else:
        source, target = (z.index_select(0, ends) for ends in pairs)
        product, total = widened(source) * target, source + target
        dot = product.sum(1)
    # A few pairs of a large graph must not cost a pass over all its nodes.
    if pairs.numel() < len(z) // 4:
        lengths = torch.linalg.vector_norm(widened(z[pairs]), dim=2)
    else:
        lengths = torch.linalg.vector_norm(widened(z), dim=1)[pairs]
    return PairTerms(product, total, dot / lengths.clamp(min=1e-6).prod(0))


def pair_dots(first: Tensor, second: Tensor, pairs: Tensor) -> Tensor:
    """`first[i] · second[j]` for each pair (i, j). It makes no pairs-by-width tensor."""
    out: Tensor = _Dots.apply(widened(first), widened(second), pairs)
    return out


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(first, second, pairs)
        return row_products(first, second, *pairs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        first, second, (source, target) = ctx.saved_tensors
        by_first = SparseMatrix.from_entries(source, target, grad, (len(first), len(second)))
        return spmm(by_first, second), spmm(by_first.T, first), None


class _Terms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        product, total = (z.new_empty(pairs.size(1), z.size(1)) for _ in range(2))
        dot = z.new_empty(len(total))
        ctx.save_for_backward(z, pairs)
        _terms(z, pairs[0], pairs[1], product, total, dot, work=total.numel())
        return product, total, dot

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        z, pairs = ctx.saved_tensors
        partners, order = Pattern.sort(pairs.flatten(), pairs.flip(0).flatten(), (len(z), len(z)))
        out, pair = z.new_empty(z.shape), order % pairs.size(1)
        _terms_backward(partners.rowptr, partners.col, pair, z, *grads, out, work=grads[0].numel())
        return out, None


@Kernel
def _terms(
    z: Array, source: Array, target: Array, product: Array, total: Array, dots: Array
) -> None:
    for p in prange(len(dots)):
        fetch_ahead(z, source, p)
        fetch_ahead(z, target, p)
        a, b, dot = z[source[p]], z[target[p]], np.float32(0)
        for k in range(len(a)):
            product[p, k], total[p, k] = a[k] * b[k], a[k] + b[k]
            dot += a[k] * b[k]
        dots[p] = dot


@Kernel
def _terms_backward(
    rowptr: Array,
    partner: Array,
    pair: Array,
    z: Array,
    by_product: Array,
    by_sum: Array,
    by_dot: Array,
    out: Array,
) -> None:
    for i in prange(len(out)):
        out[i] = 0
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(z, partner, e)
            fetch_ahead(by_product, pair, e)
            fetch_ahead(by_sum, pair, e)
            j, p = partner[e], pair[e]
            for k in range(out.shape[1]):
                out[i, k] += (by_product[p, k] + by_dot[p]) * z[j, k] + by_sum[p, k]
