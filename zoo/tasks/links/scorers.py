"""Turn the vectors of two nodes into the score of a link between them."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo, simple_pattern
from zoo.models import Linear
from zoo.ops import PairTerms, SparseMatrix

PairFeature = Literal["distance", "community"]

MAX_DISTANCE = 6
# Halfway between that of linked nodes and that of others, so that scores start about zero.
_USUAL_COSINE = 0.3
# Bounds the memory of scoring, which keeps no gradient.
_PAIRS_AT_ONCE = 1 << 14


class Scorer(nn.Module):
    """`relations` numbers each pair's; with R of them, R + r is r read backward."""

    typed = False

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        raise NotImplementedError

    def in_chunks(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        starts = range(0, max(pairs.size(1), 1), _PAIRS_AT_ONCE)
        spans = [slice(start, start + _PAIRS_AT_ONCE) for start in starts]
        return torch.cat(
            [
                self(graph, z, pairs[:, s], None if relations is None else relations[s])
                for s in spans
            ]
        )

    def against_all(self, graph: Graph, z: Tensor, sources: Tensor, relations: Tensor) -> Tensor:
        """`[sources, nodes]`."""
        pairs = torch.cartesian_prod(sources, torch.arange(len(z), device=z.device)).T
        return self.in_chunks(graph, z, pairs, None).view(len(sources), len(z))


class Dot(Scorer):
    """z_i · z_j. Its subclasses first map z_i, so one product scores a node against all."""

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        return z

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        if relations is None and pairs.size(1) > len(z):
            return ops.pair_dots(self.query(z, None), z, pairs)
        queries = self.query(z.index_select(0, pairs[0]), relations)
        each = torch.arange(len(queries), device=z.device)
        return ops.pair_dots(queries, z, torch.stack([each, pairs[1]]))

    def against_all(self, graph: Graph, z: Tensor, sources: Tensor, relations: Tensor) -> Tensor:
        return ops.affine(self.query(z.index_select(0, sources), relations), z.T)


class Bilinear(Dot):
    """z_i M z_j, with a symmetric M for undirected links."""

    def __init__(self, width: int, directed: bool) -> None:
        super().__init__()
        self.matrix, self.directed = nn.Parameter(torch.eye(width)), directed

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        return z @ (self.matrix if self.directed else (self.matrix + self.matrix.T) / 2)


class DistMult(Dot):
    """Σ z_i ∘ w_r ∘ z_j (Yang et al., 2015). A relation read backward has a w of its own."""

    typed = True

    def __init__(self, width: int, info: GraphInfo) -> None:
        super().__init__()
        self.relations = nn.Parameter(torch.randn(2 * len(info.link_types), width) * 0.1)

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        assert relations is not None
        return self.product(z, self.relations.index_select(0, relations))

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        return first * second

    def cubed_norms(self, x: Tensor) -> Tensor:
        """Of each row, for the N3 penalty (Lacroix et al., 2018)."""
        return x.abs().pow(3).sum(1)


class ComplEx(DistMult):
    """Re Σ z_i ∘ w_r ∘ conj(z_j) (Trouillon et al., 2016). Real parts fill the first half."""

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        (a, b), (c, d) = first.chunk(2, 1), second.chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1)

    def cubed_norms(self, x: Tensor) -> Tensor:
        real, imaginary = x.chunk(2, 1)
        return (real.square() + imaginary.square()).pow(1.5).sum(1)


class PairMLP(nn.Module):
    """A perceptron on two nodes' vectors, their product, and what the graph says of the pair.

    Args:
        width: Of the vectors.
        hidden: Of the hidden layer.
        out_channels: Of the result.
        directed: Whether the order of the ends makes a difference.
        common: Also read the sum of the common neighbours' vectors, and their count.
        features: What else to read from the graph.
        extra: How many more inputs the caller gives.
    """

    def __init__(
        self,
        width: int,
        hidden: int,
        out_channels: int,
        dropout: float,
        directed: bool,
        common: bool,
        features: Sequence[PairFeature],
        extra: int = 0,
    ) -> None:
        super().__init__()
        self.dropout, self.features = dropout, features
        self.product = Linear(width, hidden)
        self.sum = Linear(width, hidden, bias=False)
        self.source = Linear(width, hidden, bias=False) if directed else None
        self.common = Linear(width, hidden, bias=False) if common else None
        extra += 2 * common + MAX_DISTANCE * ("distance" in features) + ("community" in features)
        self.extra = Linear(extra, hidden, bias=False) if extra else None
        self.out = Linear(hidden, out_channels)

    def forward(
        self, graph: Graph, z: Tensor, pairs: Tensor, ends: PairTerms, *extra: Tensor
    ) -> Tensor:
        h: Tensor = self.product(ends.product)
        h = self.sum.add_product(h, ends.sum)
        if self.source is not None:
            h = self.source.add_product(h, z.index_select(0, pairs[0]))
        columns = list(extra)
        if self.common is not None:
            counts, rows, shared = ops.send(_common(graph, pairs, len(z)), z.device)
            columns.append(counts)
            h = h.index_add_(0, rows, self.common(ops.spmm(shared, z)).to(h.dtype))
        if "distance" in self.features:
            if (steps := graph.get("pair_distance")) is None:
                pattern = graph.on_host().derived(simple_pattern)
                steps = ops.send(ops.distances(pattern, ops.on_host(pairs), MAX_DISTANCE), z.device)
            columns.append(steps[:, None] <= torch.arange(MAX_DISTANCE, device=z.device))
        if "community" in self.features:
            columns.append(torch.eq(*graph.community[pairs])[:, None])
        if self.extra is not None:
            h = self.extra.add_product(h, torch.cat([each.to(h.dtype) for each in columns], 1))
        out: Tensor = self.out(ops.dropout(h, self.dropout, self.training, relu=True))
        return out


def _common(graph: Graph, pairs: Tensor, nodes: int) -> tuple[Tensor, Tensor, SparseMatrix]:
    """On the host: two counts for each pair, the pairs that share a neighbour, and their sums."""
    shared, degrees = _shared(graph, ops.on_host(pairs), nodes)
    allocation = SparseMatrix(shared, 1 / degrees).row_sums()
    counts = torch.stack([shared.rowptr.diff(), allocation], 1).log1p()
    # Most pairs share none.
    rows = shared.rowptr.diff().nonzero()[:, 0]
    shared = shared[rows]
    return counts, rows, SparseMatrix(shared, shared.rowptr.diff().rsqrt()[shared.row])


def _shared(graph: Graph, pairs: Tensor, rows: int) -> tuple[ops.Pattern, Tensor]:
    """Each pair's common neighbours, and their degrees. A sample brings the whole graph's."""
    if "pair_shared_index" in graph:
        row, node = ops.on_host(graph.pair_shared_index)
        shared = ops.Pattern.sort(row, node, (pairs.size(1), rows))[0]
        return shared, ops.on_host(graph.pair_shared_degree)
    pattern = graph.on_host().derived(simple_pattern)
    shared = ops.common_neighbours(pattern, pairs)
    return shared, pattern.rowptr[shared.col + 1] - pattern.rowptr[shared.col]


class Perceptron(Scorer):
    """A scaled cosine of the ends, which is hard to overfit, corrected by a perceptron."""

    def __init__(self, mlp: PairMLP) -> None:
        super().__init__()
        self.mlp, self.log_scale = mlp, nn.Parameter(torch.tensor(1.5))

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        ends = ops.pair_terms(z, pairs)
        scores: Tensor = self.mlp(graph, z, pairs, ends)[:, 0]
        return scores + self.log_scale.exp() * (ends.cosine - _USUAL_COSINE)
