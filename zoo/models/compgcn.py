"""Convolution with a vector for each relation."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo, structural
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.rgcn import typed_edges
from zoo.models.stack import Stack
from zoo.ops import Features, SparseMatrix
from zoo.registry import register


@structural
def _relation_means(graph: Graph, **settings: Any) -> SparseMatrix:
    edges = graph.derived(typed_edges, **settings)
    shape = (edges.shape[0], len(settings["groups"]))
    return SparseMatrix.from_entries(edges.row, edges.relation, edges.weight, shape)


class CompConv(Conv):
    """(x + mean_j compose(x_j, v_r)) W + b, where W starts as the identity."""

    def __init__(self, width: int, relations: int, translates: bool) -> None:
        super().__init__()
        self.translates, self.linear = translates, Linear(width, width)
        nn.init.eye_(self.linear.weight)
        self.vectors = nn.Parameter(torch.full((relations, width), float(not translates)))
        self.groups = torch.arange(relations)

    def forward(self, x: Features, step: Step) -> Tensor:
        h = ops.dense(x)
        settings = {"shape": (step.rows, len(h)), "groups": self.groups, "mean": "degree"}
        edges = step.graph.derived(typed_edges, **settings)
        if self.translates:
            shifts = ops.spmm(step.graph.derived(_relation_means, **settings), self.vectors)
            total = ops.spmm(edges.matrix, h) + shifts
        else:
            total = ops.modulated_sum(edges, h, self.vectors)
        out: Tensor = self.linear(total + ops.dense(ops.first_rows(h, step.rows)))
        return out


@register
class CompGCN(Stack):
    """Composes each neighbour with a vector of its relation. Each layer has its own vectors.

    Args:
        composition: By `translation`, as VR-GCN (Ye et al., 2019), or by `product`, as CompGCN
            (Vashishth et al., 2020).
    """

    uses = frozenset({"edge_weight", "edge_type"})

    def __init__(
        self, *, composition: Literal["translation", "product"] = "product", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.composition, self.project_input = composition, True

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return CompConv(in_channels, max(info.num_relations, 1), self.composition == "translation")

    def embeddings(self) -> list[Tensor]:
        own = [each.vectors for each in self.modules() if isinstance(each, CompConv)]
        return [*super().embeddings(), *own]
