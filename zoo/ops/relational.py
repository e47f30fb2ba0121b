"""Sums over typed edges, with no tensor that has a row for every relation and node."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.aggregate import spmm
from zoo.ops.dispatch import (
    Array,
    Kernel,
    has_kernel,
    lasting,
    spans,
    triton_forms,
    untraced,
    widened,
)
from zoo.ops.intrinsics import fetch_ahead
from zoo.ops.sparse import Pattern, SparseMatrix
from zoo.ops.transfer import Sendable, send


class _Chunk(NamedTuple):
    """Some (relation, target) pairs: their sources, their targets, and each relation's rows.

    `borders` has those segments as a tensor: a row of relation, start and stop for each.
    """

    sources: SparseMatrix
    targets: SparseMatrix
    segments: list[tuple[int, slice]]
    borders: Tensor


class TypedEdges(Sendable):
    """Weighted edges from the columns to the rows of a matrix of this shape, each of a relation."""

    def __init__(
        self, row: Tensor, col: Tensor, relation: Tensor, weight: Tensor, shape: tuple[int, int]
    ) -> None:
        self.row, self.col, self.relation, self.weight = row, col, relation, weight
        self.shape = shape
        self._sorted: dict[tuple[int, int], tuple[Tensor, ...]] = {}
        self._chunks: dict[int, list[_Chunk]] = {}
        self._original: TypedEdges | None = None

    def sent(self, device: torch.device) -> "TypedEdges":
        tensors = send((self.row, self.col, self.relation, self.weight), device)
        moved = TypedEdges(*tensors, self.shape)
        moved._original = self
        return moved

    @cached_property
    def matrix(self) -> SparseMatrix:
        """Whatever their relation."""
        with lasting(self.weight):
            return SparseMatrix.from_entries(self.row, self.col, self.weight, self.shape)

    def roles(self, first: int) -> tuple[Tensor, ...]:
        """Rows, columns and relations, in that cycle from this one on."""
        return ((self.row, self.col, self.relation) * 2)[first : first + 3]

    def by(self, role: int, count: int) -> tuple[Tensor, ...]:
        """Sorted by row, column or relation: where each starts, the other two, and the weights."""
        if (role, count) not in self._sorted:
            own, *others = self.roles(role)
            with lasting():
                pattern, order = Pattern.sort(own, others[0], (count, 0))
                rest = (others[1].int()[order], self.weight[order])
            self._sorted[role, count] = (pattern.rowptr, pattern.col, *rest)
        return self._sorted[role, count]

    def chunks(self, size: int) -> list[_Chunk]:
        if size not in self._chunks:
            with lasting(self.weight):
                found = self._original.chunks(size) if self._original else self._cut(size)
            self._chunks[size] = send(found, self.row.device)
        return self._chunks[size]

    def _cut(self, size: int) -> list[_Chunk]:
        rows, cols = self.shape
        keys, pair = (self.relation * rows + self.row).unique(return_inverse=True)
        sources = SparseMatrix.from_entries(pair, self.col, self.weight, (len(keys), cols))
        chunks = []
        for pairs in torch.arange(len(keys), device=keys.device).split(size) if len(keys) else ():
            relations, counts = (keys[pairs] // rows).unique_consecutive(return_counts=True)
            borders = torch.stack([relations, counts.cumsum(0) - counts, counts.cumsum(0)], 1)
            segments = [(kind, slice(start, stop)) for kind, start, stop in borders.tolist()]
            each = Pattern.of_counts(torch.ones_like(pairs), (keys[pairs] % rows).int(), rows)
            targets = SparseMatrix(each, self.weight.new_ones(len(pairs)))
            chunks.append(_Chunk(sources[pairs], targets, segments, borders))
        return chunks


@untraced
def relational_product(edges: TypedEdges, x: Tensor, weights: Tensor, chunk_size: int) -> Tensor:
    """For each row, `Σ weight * x[col] @ weights[relation]`.

    Sources are summed into the (relation, target) pairs that occur, and each relation's pairs take
    one dense product. At most `chunk_size` pairs exist at a time, in the backward pass too.
    """
    if edges.weight.requires_grad:
        return _tracked_product(edges, widened(x), widened(weights), chunk_size).to(x.dtype)
    out: Tensor = _Relational.apply(widened(x), widened(weights), edges, chunk_size)
    return out.to(x.dtype)


@untraced
def modulated_sum(edges: TypedEdges, x: Tensor, vectors: Tensor) -> Tensor:
    """For each row, `Σ weight * x[col] * vectors[relation]`."""
    wide = widened(x)
    out: Tensor = _Modulated.apply(wide, vectors.to(wide.dtype), edges.weight, edges)
    return out.to(x.dtype)


def _tracked_product(edges: TypedEdges, x: Tensor, weights: Tensor, chunk_size: int) -> Tensor:
    """By autograd, for edges whose weights are learned. It keeps every chunk's sums."""
    out, matrices = x.new_zeros(edges.shape[0], weights.size(2)), weights.unbind()
    for sources, targets, segments, _ in edges.chunks(chunk_size):
        sums = spmm(sources, x).split([rows.stop - rows.start for _, rows in segments])
        messages = [part @ matrices[kind] for (kind, _), part in zip(segments, sums, strict=True)]
        out = out + spmm(targets.T, torch.cat(messages))
    return out


class _Relational(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, edges: TypedEdges, size: int) -> Tensor:
        ctx.chunks, out = edges.chunks(size), x.new_zeros(edges.shape[0], weights.size(2))
        ctx.save_for_backward(x, weights)
        for chunk in ctx.chunks:
            messages = _segment_products(chunk, spmm(chunk.sources, x.detach()), weights)
            _add_transposed(out, chunk.targets, messages)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weights = ctx.saved_tensors
        by_x, by_weights = x.new_zeros(x.shape), weights.new_zeros(weights.shape)
        grad = grad.contiguous()
        for chunk in ctx.chunks:
            by_messages = spmm(chunk.targets, grad)
            _add_segment_outers(by_weights, chunk, spmm(chunk.sources, x.detach()), by_messages)
            _add_transposed(by_x, chunk.sources, _segment_products(chunk, by_messages, weights.mT))
        return by_x, by_weights, None, None


def _segment_products(chunk: _Chunk, x: Tensor, weights: Tensor) -> Tensor:
    """Each row of `x` times its relation's matrix."""
    out = x.new_empty(len(x), weights.size(2))
    if forms := triton_forms(x):
        forms.segment_products(chunk.borders, x, weights, out)
        return out
    for relation, rows in chunk.segments:
        torch.mm(x[rows], weights[relation], out=out[rows])
    return out


def _add_segment_outers(out: Tensor, chunk: _Chunk, x: Tensor, y: Tensor) -> None:
    """`out[relation] += x.T @ y`, over each relation's rows."""
    if forms := triton_forms(x):
        forms.add_segment_outers(chunk.borders, x, y, out)
        return
    for relation, rows in chunk.segments:
        out[relation].addmm_(x[rows].T, y[rows])


def _add_transposed(out: Tensor, matrix: SparseMatrix, x: Tensor) -> None:
    """`out += matrix.T @ x`, touching only the rows that change."""
    pattern = matrix.pattern
    if has_kernel(x):
        _spread(pattern.rowptr, pattern.col, matrix.values.float(), x, out, work=0)
        return
    for span in spans(len(pattern.col), x, out):
        messages = x.index_select(0, pattern.row[span]) * matrix.values[span, None]
        out.index_add_(0, pattern.col[span], messages)


class _Modulated(torch.autograd.Function):
    """Each of the three factors' sums is one of products of the other two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, vectors: Tensor, _weight: Tensor, edges: TypedEdges) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(x, vectors)
        return _sum_of_products(edges, 0, edges.shape[0], x, vectors)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, vectors), edges = ctx.saved_tensors, ctx.edges
        by_x = _sum_of_products(edges, 1, len(x), vectors, grad)
        by_vectors = _sum_of_products(edges, 2, len(vectors), grad, x)
        by_weight = _triple_dots(edges, grad, x, vectors) if ctx.needs_input_grad[2] else None
        return by_x, by_vectors, by_weight, None


def _sum_of_products(edges: TypedEdges, role: int, count: int, a: Tensor, b: Tensor) -> Tensor:
    """For each row, column or relation, `Σ weight * a * b`, whose rows the other two choose."""
    if has_kernel(a):
        *entries, weight = edges.by(role, count)
        out = a.new_empty(count, a.size(1))
        _products(*entries, weight.float(), a, b, out, work=len(weight) * out.size(1))
        return out
    (own, first, second), out = edges.roles(role), a.new_zeros(count, a.size(1))
    for span in spans(len(own), a, b):
        terms = a.index_select(0, first[span]).mul_(b.index_select(0, second[span]))
        out.index_add_(0, own[span], terms.mul_(edges.weight[span, None]))
    return out


def _triple_dots(edges: TypedEdges, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """For each edge, `Σ a[row] * b[col] * c[relation]`."""
    row, col, relation = edges.roles(0)
    return torch.cat(
        [(a[row[s]] * b[col[s]] * c[relation[s]]).sum(1) for s in spans(len(row), a, b)]
    )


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
