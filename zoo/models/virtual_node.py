"""A node that is linked to every node of its graph."""

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph
from zoo.graph.structure import graph_means, graph_of_node
from zoo.models.layers import Linear


class VirtualNode(nn.Module):
    """Between two layers, it reads the mean of each graph's nodes and adds its state to them."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = Linear(width, width), Linear(width, width)
        self.norm, self.dropout = nn.LayerNorm(width), dropout

    def forward(self, graph: Graph, h: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        mean = ops.spmm(graph.derived(graph_means), h)
        hidden = self.norm(self.first(mean if state is None else mean + state))
        change = self.second(ops.dropout(hidden, self.dropout, self.training, relu=True))
        state = change if state is None else state + change
        return h + torch.index_select(state, 0, graph.derived(graph_of_node)), state
