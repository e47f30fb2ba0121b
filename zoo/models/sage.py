"""GraphSAGE."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from zoo import ops
from zoo.graph import GraphInfo, adjacency, mean_adjacency
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features, Pattern
from zoo.options import SearchSpace
from zoo.registry import register

Aggregation = Literal["mean", "max", "sum", "lstm"]


class SAGEConv(Conv):
    """x W₁ + aggr(neighbours) W₂ + b."""

    def __init__(self, in_channels: int, out_channels: int, aggr: Aggregation) -> None:
        super().__init__()
        self.aggr, self.signals = aggr, aggr in ("mean", "sum")
        self.sums, self.edge_values = aggr == "sum", 9 * in_channels * (aggr == "lstm")
        self.own = Linear(in_channels, out_channels, bias=False)
        self.neighbours = Linear(in_channels, out_channels)
        self.lstm = nn.LSTM(in_channels, in_channels) if aggr == "lstm" else None

    def forward(self, x: Features, step: Step) -> Tensor:
        if self.aggr in ("mean", "sum"):
            structure = mean_adjacency if self.aggr == "mean" else adjacency
            h = step.aggregate_linear(structure, x, self.neighbours)
        elif self.lstm is None:
            h = self.neighbours(ops.max_aggregate(step.matrix(adjacency, x).pattern, ops.dense(x)))
        else:
            h = self.neighbours(_read(self.lstm, step.matrix(adjacency, x).pattern, ops.dense(x)))
        return self.own.add_product(h, ops.first_rows(x, step.rows))


def _read(lstm: nn.LSTM, pattern: Pattern, x: Tensor) -> Tensor:
    """The LSTM's state after each row's neighbours.

    PyG pads every row to the largest degree and reads the padding too, which takes
    nodes-by-degree memory and makes an output depend on the rest of its batch.
    """
    out = x.new_zeros(pattern.shape[0], x.size(1))
    if not len(pattern.col):
        return out
    degree, longest_first = pattern.rowptr.diff().sort(descending=True, stable=True)
    entries, starts = pattern.entries_of(longest_first)
    turn = torch.arange(len(entries), device=x.device) - starts[:-1].repeat_interleave(degree)
    senders = pattern.col[entries[turn.sort(stable=True).indices]]
    state = lstm(PackedSequence(x[senders], turn.bincount().cpu()))[1][0][0]
    return out.index_copy(0, longest_first[: len(state)], state.to(x.dtype))


@register
class GraphSAGE(Stack):
    """Keeps a node's own vector apart from its neighbours' (Hamilton et al., 2017).

    Args:
        aggr: How to combine the neighbours. `max` and `lstm` project the input first and ignore
            edge weights; `lstm` reads the neighbours in the order of the edges.
    """

    search_space: ClassVar[SearchSpace] = {
        "residual": [None, "add"],
        "aggr": ["mean", "max"],
    }

    def __init__(self, *, aggr: Aggregation = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.aggr = aggr
        self.order_invariant = aggr != "lstm"
        if aggr in ("max", "lstm"):
            self.uses = frozenset()
            self.project_input = True

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return SAGEConv(in_channels, self.hidden_channels, self.aggr)
