"""Encoders of signals. With other data, a node's features are a window of one step."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo, adjacency, mean_adjacency, normalized_adjacency, structural
from zoo.graph.graph import hosted
from zoo.graph.structure import degree_power
from zoo.models.base import Encoder
from zoo.models.layers import Linear
from zoo.ops import SparseMatrix
from zoo.options import Count, DropRate, SearchSpace, Size
from zoo.registry import register

_MOST_LEARNED_NODES = 2_000


@register
class TGCN(Encoder):
    """A GRU whose gates read Â [x, h] (Zhao et al., 2020).

    Args:
        hidden_channels: The width of the state.
        own: Let the gates read a node's own input too, which Â blurs with its neighbours'.
    """

    uses = frozenset({"edge_weight"})
    signals = True
    search_space: ClassVar[SearchSpace] = {"hidden_channels": [16, 32, 64]}

    def __init__(self, *, hidden_channels: Size = 32, own: bool = True) -> None:
        super().__init__()
        self.out_channels, self.own = hidden_channels, own

    def build(self, info: GraphInfo) -> None:
        self.steps, self.channels = info.window or 1, info.num_channels or info.num_node_features
        width = self.out_channels
        self.input = Linear(self.channels * (1 + self.own), 3 * width)
        self.gates, self.candidate = Linear(width, 2 * width, False), Linear(width, width, False)

    def footprint(self) -> tuple[int, int]:
        return (4 + 8 * self.steps) * self.out_channels, 0

    def forward(self, graph: Graph) -> Tensor:
        matrix, width = graph.derived(normalized_adjacency), self.out_channels
        x = graph.x[..., : self.steps * self.channels].unflatten(-1, (self.steps, self.channels))
        x = torch.cat([ops.spmm(matrix, x), *[x] * self.own], -1)
        h = x.new_zeros(*x.shape[:-2], width)
        for reading in x.unbind(-2):
            gates, candidate = self.input(reading).split([2 * width, width], -1)
            reset, update = (gates + self.gates(ops.spmm(matrix, h))).sigmoid().chunk(2, -1)
            candidate = (candidate + self.candidate(ops.spmm(matrix, reset * h))).tanh()
            h = candidate.lerp(h.to(candidate.dtype), update)
        return h


@structural
def _mean_outgoing(graph: Graph) -> SparseMatrix:
    matrix = graph.derived(adjacency).T
    return matrix.scale_rows(degree_power(matrix.row_sums(), -1))


@hosted
def _is_symmetric(graph: Graph) -> bool:
    # Learned weights may be alike both ways by now, and yet each has a gradient of its own.
    if graph.derived(adjacency).values.requires_grad:
        return False
    matrix = graph.on_host().derived(adjacency)
    probe = torch.arange(graph.num_nodes).double().sin()[:, None]
    return torch.allclose(ops.spmm(matrix, probe), ops.spmm(matrix.T, probe), atol=1e-5)


class _Diffusion(nn.Module):
    """h + MLP(h, the means of h over the edges in and out, and over similar nodes)."""

    def __init__(self, width: int, dropout: float, learned: bool) -> None:
        super().__init__()
        self.own, self.out, self.dropout = Linear(width, width), Linear(width, width), dropout
        self.inward, self.outward = Linear(width, width, False), Linear(width, width, False)
        self.similar = Linear(width, width, False) if learned else None
        nn.init.zeros_(self.out.weight)

    def forward(self, graph: Graph, h: Tensor, similarity: Tensor | None) -> Tensor:
        total, inward = self.own(h), ops.spmm(graph.derived(mean_adjacency), h)
        if graph.derived(_is_symmetric):
            total = ops.add_product(total, inward, self.inward.weight + self.outward.weight)
        else:
            total = self.inward.add_product(total, inward)
            total = self.outward.add_product(total, ops.spmm(graph.derived(_mean_outgoing), h))
        if self.similar is not None and similarity is not None:
            total = self.similar.add_product(total, ops.affine(similarity, h.flatten(1)).view_as(h))
        out: Tensor = self.out(ops.dropout(total, self.dropout, self.training, relu=True))
        return out.add_(h)


@register
class STDiffusion(Encoder):
    """Diffusion along and against the edges, on a window with node and time embeddings.

    The embeddings are STID's (Shao et al., 2022), and the learned graph is Graph WaveNet's (Wu et
    al., 2019).

    Args:
        hidden_channels: The width of each layer.
        num_layers: How many steps of diffusion.
        dropout: The share of hidden values to drop.
        graph_rank: The rank of a graph that is learned beside the given one; 0 for none. It is
            dense, so it is left out above 2,000 nodes.
    """

    uses = frozenset({"edge_weight"})
    inductive = False
    signals = True
    search_space: ClassVar[SearchSpace] = {
        "hidden_channels": [32, 64],
        "num_layers": {"low": 2, "high": 5},
        "dropout": {"low": 0.0, "high": 0.4, "step": 0.1},
    }

    def __init__(
        self,
        *,
        hidden_channels: Size = 32,
        num_layers: Size = 3,
        dropout: DropRate = 0.1,
        graph_rank: Count = 8,
    ) -> None:
        super().__init__()
        self.out_channels, self.num_layers = hidden_channels, num_layers
        self.dropout, self.graph_rank = dropout, graph_rank

    def build(self, info: GraphInfo) -> None:
        width = self.out_channels
        rank = self.graph_rank if info.window and info.num_nodes <= _MOST_LEARNED_NODES else 0
        self.num_readings = info.num_node_features - info.num_time_features
        self.input = Linear(self.num_readings, width)
        self.time = Linear(info.num_time_features, width, False) if info.num_time_features else None
        self.nodes = nn.Parameter(torch.randn(info.num_nodes, width) * 0.1)
        self.likeness = nn.Parameter(torch.randn(2, info.num_nodes, rank)) if rank else None
        layers = (_Diffusion(width, self.dropout, rank > 0) for _ in range(self.num_layers))
        self.blocks = nn.ModuleList(layers)

    def footprint(self) -> tuple[int, int]:
        return 5 * self.num_layers * self.out_channels, 0

    def forward(self, graph: Graph) -> Tensor:
        x = graph.x if graph.x.dim() == 3 else graph.x[:, None]
        h = self.input(x[..., : self.num_readings]).add_(self.nodes[graph.n_id, None])
        if self.time is not None:
            # Every node of a sample has the same time.
            h = h.add_(self.time(x[0, :, self.num_readings :]))
        similarity = None
        if self.likeness is not None:
            first, second = self.likeness[:, graph.n_id]
            similarity = (first @ second.T).softmax(1)
        for block in self.blocks:
            h = block(graph, h, similarity)
        out: Tensor = h if graph.x.dim() == 3 else h[:, 0]
        return out
