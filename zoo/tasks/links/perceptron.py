"""A perceptron on a pair of nodes, for scorers of links and for tasks on edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, simple_pattern
from zoo.models import Linear
from zoo.ops import PairTerms, SparseMatrix

PairFeature = Literal["distance", "community"]

MAX_DISTANCE = 6


@dataclass(frozen=True)
class PairOptions:
    """A task's `scorer_width`, `scorer_dropout` and `pair_features`."""

    hidden: int
    dropout: float
    features: Sequence[PairFeature]


class PairMLP(nn.Module):
    """A perceptron on two nodes' vectors, their product, and what the graph says of the pair.

    Args:
        width: Of the vectors.
        out_channels: Of the result.
        directed: Whether the order of the ends makes a difference.
        common: Also read the sum of the common neighbours' vectors, and their count.
        extra: How many more inputs the caller gives.
    """

    def __init__(
        self,
        width: int,
        out_channels: int,
        options: PairOptions,
        directed: bool,
        common: bool,
        extra: int = 0,
    ) -> None:
        super().__init__()
        hidden, features = options.hidden, options.features
        self.dropout, self.features = options.dropout, features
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
