"""Encoders whose weights are a vector for each node."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo, adjacency, structural
from zoo.graph.structure import degree_power
from zoo.models.base import Encoder
from zoo.models.layers import Linear, node_embeddings
from zoo.ops import SparseMatrix
from zoo.options import DropRate, Positive, SearchSpace, Size
from zoo.registry import register


@register
class Embeddings(Encoder):
    """A learned vector for each node, whatever the edges.

    Args:
        hidden_channels: The width of the vectors.
        spread: The standard deviation of their first values.
        features: Add a linear map of the node's features.
        dropout: The share of the vectors' values to drop.
    """

    hops: int | None = 0
    inductive = False
    needs_head = False
    search_space: ClassVar[SearchSpace] = {"hidden_channels": [32, 64, 128, 256]}

    def __init__(
        self,
        *,
        hidden_channels: Size = 64,
        spread: Positive = 0.1,
        features: bool = False,
        dropout: DropRate = 0.0,
    ) -> None:
        super().__init__()
        self.out_channels, self.spread = hidden_channels, spread
        self.features, self.dropout = features, dropout

    def build(self, info: GraphInfo) -> None:
        start = torch.randn(info.num_nodes, self.out_channels) * self.spread
        self.vectors = nn.Embedding.from_pretrained(start, freeze=False)
        self.linear = None
        if self.features and info.num_node_features:
            self.linear = Linear(info.num_node_features, self.out_channels, bias=False)
            nn.init.zeros_(self.linear.weight)

    def footprint(self) -> tuple[int, int]:
        return (3 if self.hops else 1 + self.features) * self.out_channels, 0

    def forward(self, graph: Graph) -> Tensor:
        x = node_embeddings(self.vectors.weight, graph)
        if self.linear is not None:
            x = x + self.linear(graph.features)
        return ops.dropout(x, self.dropout, self.training)


@register
class LightGCN(Embeddings):
    """The mean of learned vectors and their propagations, for recommendation (He et al., 2020).

    Args:
        steps: How many times to propagate.
    """

    uses = frozenset({"edge_weight"})
    search_space: ClassVar[SearchSpace] = {"steps": {"low": 1, "high": 4}}

    def __init__(self, *, steps: Size = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hops = self.steps = steps

    def forward(self, graph: Graph) -> Tensor:
        total = x = super().forward(graph) / (self.steps + 1)
        for _ in range(self.steps):
            total = ops.spmm(graph.derived(_symmetric_adjacency), total).add_(x)
        return total


@structural
def _symmetric_adjacency(graph: Graph) -> SparseMatrix:
    """D^-½ A D^-½, with no self-loops added."""
    matrix = graph.derived(adjacency)
    return matrix.scale_both(degree_power(matrix.row_sums(), -0.5))
