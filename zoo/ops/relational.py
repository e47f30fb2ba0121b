"""Sums over typed edges, with no tensor that has a row for every relation and node."""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.aggregate import spmm
from zoo.ops.dispatch import Array, Kernel, has_kernel, lasting, widened
from zoo.ops.intrinsics import fetch_ahead
from zoo.ops.sparse import Pattern, SparseMatrix


class _Chunk(NamedTuple):
    """Some (relation, target) pairs: their sources, their targets, and each relation's rows."""

    sources: SparseMatrix
    targets: SparseMatrix
    segments: list[tuple[int, slice]]


class TypedEdges:
    """Weighted edges from the columns to the rows of a matrix of this shape, each of a relation."""

    def __init__(
        self, row: Tensor, col: Tensor, relation: Tensor, weight: Tensor, shape: tuple[int, int]
    ) -> None:
        self.row, self.col, self.relation, self.weight = row, col, relation, weight
        self.shape = shape
        self._sorted: dict[tuple[int, int], tuple[Tensor, ...]] = {}
        self._chunks: dict[int, list[_Chunk]] = {}

    @cached_property
    def matrix(self) -> SparseMatrix:
        """Whatever their relation."""
        with lasting(self.weight):
            return SparseMatrix.from_entries(self.row, self.col, self.weight, self.shape)

    def by(self, role: int, count: int) -> tuple[Tensor, ...]:
        """Sorted by row, column or relation: where each starts, the other two, and the weights."""
        if (role, count) not in self._sorted:
            own, *others = ((self.row, self.col, self.relation) * 2)[role : role + 3]
            with lasting():
                pattern, order = Pattern.sort(own, others[0], (count, 0))
                rest = (others[1].int()[order], self.weight[order])
            self._sorted[role, count] = (pattern.rowptr, pattern.col, *rest)
        return self._sorted[role, count]

    def chunks(self, size: int) -> list[_Chunk]:
        if size not in self._chunks:
            with lasting(self.weight):
                self._chunks[size] = self._cut(size)
        return self._chunks[size]

    def _cut(self, size: int) -> list[_Chunk]:
        rows, cols = self.shape
        keys, pair = (self.relation * rows + self.row).unique(return_inverse=True)
        sources = SparseMatrix.from_entries(pair, self.col, self.weight, (len(keys), cols))
        chunks = []
        for pairs in torch.arange(len(keys), device=keys.device).split(size) if len(keys) else ():
            relations, counts = (keys[pairs] // rows).unique_consecutive(return_counts=True)
            borders = itertools.pairwise([0, *counts.cumsum(0).tolist()])
            segments = list(zip(relations.tolist(), itertools.starmap(slice, borders), strict=True))
            each = Pattern.of_counts(torch.ones_like(pairs), (keys[pairs] % rows).int(), rows)
            targets = SparseMatrix(each, self.weight.new_ones(len(pairs)))
            chunks.append(_Chunk(sources[pairs], targets, segments))
        return chunks


def relational_product(edges: TypedEdges, x: Tensor, weights: Tensor, chunk_size: int) -> Tensor:
    """For each row, `Σ weight * x[col] @ weights[relation]`.

    Sources are summed into the (relation, target) pairs that occur, and each relation's pairs take
    one dense product. At most `chunk_size` pairs exist at a time, in the backward pass too.
    """
    if edges.weight.requires_grad:
        return _tracked_product(edges, widened(x), widened(weights), chunk_size).to(x.dtype)
    out: Tensor = _Relational.apply(widened(x), widened(weights), edges, chunk_size)
    return out.to(x.dtype)


def modulated_sum(edges: TypedEdges, x: Tensor, vectors: Tensor) -> Tensor:
    """For each row, `Σ weight * x[col] * vectors[relation]`."""
    if has_kernel(x) and not edges.weight.requires_grad:
        out: Tensor = _Modulated.apply(x.float(), vectors.float(), edges)
        return out.to(x.dtype)
    messages = widened(x).index_select(0, edges.col) * vectors.index_select(0, edges.relation)
    total = messages.new_zeros(edges.shape[0], x.size(1))
    return total.index_add(0, edges.row, messages * edges.weight[:, None]).to(x.dtype)


def _tracked_product(edges: TypedEdges, x: Tensor, weights: Tensor, chunk_size: int) -> Tensor:
    """By autograd, for edges whose weights are learned. It keeps every chunk's sums."""
    out, matrices = x.new_zeros(edges.shape[0], weights.size(2)), weights.unbind()
    for sources, targets, segments in edges.chunks(chunk_size):
        sums = spmm(sources, x).split([rows.stop - rows.start for _, rows in segments])
        messages = [part @ matrices[kind] for (kind, _), part in zip(segments, sums, strict=True)]
        out = out + spmm(targets.T, torch.cat(messages))
    return out


class _Relational(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, edges: TypedEdges, size: int) -> Tensor:
        ctx.chunks, out = edges.chunks(size), x.new_zeros(edges.shape[0], weights.size(2))
        ctx.save_for_backward(x, weights)
        for sources, targets, segments in ctx.chunks:
            sums, messages = spmm(sources, x.detach()), x.new_empty(sources.shape[0], out.size(1))
            for relation, rows in segments:
                torch.mm(sums[rows], weights[relation], out=messages[rows])
            _add_transposed(out, targets, messages)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weights = ctx.saved_tensors
        by_x, by_weights = x.new_zeros(x.shape), weights.new_zeros(weights.shape)
        grad = grad.contiguous()
        for sources, targets, segments in ctx.chunks:
            sums, by_messages = spmm(sources, x.detach()), spmm(targets, grad)
            for relation, rows in segments:
                by_weights[relation].addmm_(sums[rows].T, by_messages[rows])
                torch.mm(by_messages[rows], weights[relation].T, out=sums[rows])
            _add_transposed(by_x, sources, sums)
        return by_x, by_weights, None, None


def _add_transposed(out: Tensor, matrix: SparseMatrix, x: Tensor) -> None:
    """`out += matrix.T @ x`, touching only the rows that change."""
    pattern = matrix.pattern
    if has_kernel(x):
        _spread(pattern.rowptr, pattern.col, matrix.values.float(), x, out, work=0)
    else:
        out.index_add_(0, pattern.col, x.index_select(0, pattern.row) * matrix.values[:, None])


class _Modulated(torch.autograd.Function):
    """Each of the three factors' sums is one of products of the other two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, vectors: Tensor, edges: TypedEdges) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(x, vectors)
        return _sum_of_products(edges.by(0, edges.shape[0]), x, vectors)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, vectors = ctx.saved_tensors
        by_x = _sum_of_products(ctx.edges.by(1, len(x)), vectors, grad)
        return by_x, _sum_of_products(ctx.edges.by(2, len(vectors)), grad, x), None


def _sum_of_products(entries: tuple[Tensor, ...], first: Tensor, second: Tensor) -> Tensor:
    out = first.new_empty(len(entries[0]) - 1, first.size(1))
    _products(
        *entries[:3], entries[3].float(), first, second, out, work=len(entries[1]) * out.size(1)
    )
    return out


@Kernel
def _spread(rowptr: Array, col: Array, values: Array, x: Array, out: Array) -> None:
    for i in range(len(x)):
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(out, col, e)
            j, value = col[e], values[e]
            for k in range(x.shape[1]):
                out[j, k] += value * x[i, k]


@Kernel
def _products(
    rowptr: Array, rows: Array, others: Array, weight: Array, a: Array, b: Array, out: Array
) -> None:
    for i in prange(len(out)):
        out[i] = 0
        for e in range(rowptr[i], rowptr[i + 1]):
            fetch_ahead(a, rows, e)
            fetch_ahead(b, others, e)
            first, second, value = rows[e], others[e], weight[e]
            for k in range(out.shape[1]):
                out[i, k] += value * a[first, k] * b[second, k]
