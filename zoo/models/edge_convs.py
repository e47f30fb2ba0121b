"""Encoders whose messages depend on the edges' features."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo, adjacency, structural
from zoo.graph.structure import incoming
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features, Pattern, SparseMatrix
from zoo.options import Positive, Size
from zoo.registry import register


@structural
def _edge_rows(graph: Graph) -> Tensor:
    """The edges' features and then a 1, in the order of the adjacency's entries."""
    order = graph.derived(incoming)[1]
    own = [] if graph.edge_attr is None else [graph.edge_attr.index_select(0, order)]
    return torch.cat([*own, torch.ones(len(order), 1, device=order.device)], 1)


class _EdgeConv(Conv):
    sums = True

    def __init__(self, info: GraphInfo, width: int) -> None:
        super().__init__()
        self.edges = Linear(info.num_edge_features + 1, width, bias=False)

    def read(self, x: Features, step: Step) -> tuple[Pattern, Tensor, Tensor, Tensor]:
        """This layer's entries, a linear map of each one's features, `x`, and its first rows."""
        pattern, h = step.matrix(adjacency, x).pattern, ops.dense(x)
        rows = step.graph.derived(_edge_rows)[: len(pattern.col), -len(self.edges.weight) :]
        terms = self.edges(rows.to(self.edges.weight.dtype))
        return pattern, terms, h, ops.dense(ops.first_rows(h, step.rows))


class _EdgeStack(Stack):
    """A stack that starts with a linear layer.

    Args:
        norm: BatchNorm, LayerNorm or PairNorm.
    """

    uses = frozenset({"edge_attr"})

    def __init__(
        self, *, norm: Literal["batch", "layer", "pair"] | None = "layer", **kwargs: Any
    ) -> None:
        super().__init__(norm=norm, **kwargs)
        self.project_input = True


class GINEConv(_EdgeConv):
    """MLP(x + Σ relu(x_j + e W))."""

    def __init__(self, info: GraphInfo, width: int) -> None:
        super().__init__(info, width)
        self.first, self.second = Linear(width, width), Linear(width, width)
        self.edge_values = 2 * width

    def aggregate(self, pattern: Pattern, x: Tensor, terms: Tensor) -> Tensor:
        return ops.rectified_sum(pattern, x, terms)

    def forward(self, x: Features, step: Step) -> Tensor:
        pattern, terms, h, own = self.read(x, step)
        out: Tensor = self.second(self.first(self.aggregate(pattern, h, terms).add_(own)).relu_())
        return out


@register
class GINE(_EdgeStack):
    """GIN whose messages add the edge's features to the neighbour's (Hu et al., 2020)."""

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GINEConv(info, in_channels)


class SoftmaxConv(GINEConv):
    """MLP(x + Σ softmax(t m) m), channel by channel, where m = relu(x_j + e W)."""

    sums = False

    def __init__(self, info: GraphInfo, width: int, sharpness: float) -> None:
        super().__init__(info, width)
        self.sharpness, self.edge_values = nn.Parameter(torch.tensor(sharpness)), 7 * width

    def aggregate(self, pattern: Pattern, x: Tensor, terms: Tensor) -> Tensor:
        messages = (x.index_select(0, pattern.col) + terms).relu()
        return ops.attend(pattern.own_entries, self.sharpness * messages, messages).clone()


@register
class GENConv(_EdgeStack):
    """Learns an aggregation between the mean and the max, as in DeeperGCN (Li et al., 2020).

    Args:
        sharpness: Where it starts: near 0 is the mean, and a large value the max.
    """

    def __init__(self, *, sharpness: Positive = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sharpness = sharpness

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return SoftmaxConv(info, in_channels, self.sharpness)


class GatedConv(_EdgeConv):
    """GRU(Σ x_j A(e), x), where A(e) = Σ_k relu(e W)_k A_k.

    Summing the neighbours once for each k spares making a matrix for every edge.
    """

    def __init__(self, info: GraphInfo, width: int, bases: int) -> None:
        super().__init__(info, bases)
        self.bases, self.update = Linear(bases * width, width), nn.GRUCell(width, width)
        self.node_vectors, self.edge_values = 10 + bases, 2 * bases
        # The constant input starts every base switched on.
        nn.init.ones_(self.edges.weight[-1])

    def forward(self, x: Features, step: Step) -> Tensor:
        pattern, terms, h, own = self.read(x, step)
        sums = [
            ops.spmm(SparseMatrix(pattern, shares), h) for shares in terms.relu().T.contiguous()
        ]
        out: Tensor = self.update(self.bases(torch.cat(sums, 1)).to(own.dtype), own)
        return out.clone()


@register
class MPNN(_EdgeStack):
    """Messages through a matrix made of the edge's features, and a GRU (Gilmer et al., 2017).

    Args:
        bases: How many matrices an edge's is a mixture of.
        shared: Whether all layers have the same weights, as in the paper.
    """

    def __init__(self, *, bases: Size = 4, shared: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bases, self.shared = bases, shared

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        if self.shared and index:
            first: Conv = self.blocks[0].conv  # type: ignore[assignment]
            return first
        return GatedConv(info, in_channels, self.bases)
