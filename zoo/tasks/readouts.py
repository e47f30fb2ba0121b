"""Turn the vectors of a graph's nodes into one vector."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseSAGEConv, aggr, dense_diff_pool
from torch_geometric.utils import to_dense_adj, to_dense_batch

from zoo.errors import UserError
from zoo.graph import Graph
from zoo.models import Linear
from zoo.registry import Choice, SmallPart, register

ReadoutName = Annotated[str, Choice("readout")]

MAX_DIFFPOOL_ENTRIES = 1 << 29


class Readout(SmallPart, nn.Module):
    """`forward(graph, h)` gives a vector for each graph, perhaps with something to add to the loss.

    Attributes:
        out_channels: The width of those vectors. By default that of the nodes'.
    """

    kind = "readout"

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.out_channels = width
        self.build(width, size)

    def build(self, width: int, size: int) -> None:
        """Make any layers. `size` is the task's `readout_size`."""

    def forward(self, graph: Graph, h: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        raise NotImplementedError


class _Aggregation(Readout):
    """One of PyG's, as `pool`. By default those that its name lists."""

    def build(self, width: int, size: int) -> None:
        self.pool = aggr.MultiAggregation(names := self.name.split("_"))
        self.out_channels = width * len(names)

    def forward(self, graph: Graph, h: Tensor) -> Tensor:
        pooled: Tensor = self.pool(h, graph.batch, dim_size=len(graph.ptr) - 1)
        return pooled


@register
class Sum(_Aggregation):
    """The sum of the nodes' vectors, which grows with the graph."""


@register
class Mean(_Aggregation):
    """Their mean."""


@register
class Max(_Aggregation):
    """The largest value of each channel."""


@register
class MeanMax(_Aggregation):
    """The mean and the maximum, side by side."""


@register
class Attention(_Aggregation):
    """A mean with learned weights."""

    def build(self, width: int, size: int) -> None:
        self.pool = aggr.AttentionalAggregation(nn.Linear(width, 1))


@register
class Sort(_Aggregation):
    """SortPool: the nodes that are highest in the last channel, side by side."""

    def build(self, width: int, size: int) -> None:
        # After a ReLU, many nodes would tie at zero and be left in the order of their ids.
        self.before = nn.Sequential(Linear(width, width), nn.Tanh())
        self.pool, self.out_channels = aggr.SortAggregation(size), width * size

    def forward(self, graph: Graph, h: Tensor) -> Tensor:
        return super().forward(graph, self.before(h))


@register
class DiffPool(Readout):
    """Assigns the nodes softly to clusters, convolves those, and averages (Ying et al., 2018)."""

    name = "diffpool"

    def build(self, width: int, size: int) -> None:
        self.assign, self.conv = Linear(width, size), DenseSAGEConv(width, width)

    def forward(self, graph: Graph, h: Tensor) -> tuple[Tensor, Tensor]:
        count, largest = len(graph.ptr) - 1, int(graph.ptr.diff().max())
        if count * largest**2 > MAX_DIFFPOOL_ENTRIES:
            raise UserError(
                f"diffpool pads {count} graphs to {largest:,} nodes, which is too much. "
                "Lower --data.batch_size, or use another readout."
            )
        x, mask = to_dense_batch(h, graph.batch, batch_size=count)
        adjacency = to_dense_adj(graph.edge_index, graph.batch, None, largest, count).to(h.dtype)
        x, coarse, links, entropy = dense_diff_pool(x, adjacency, self.assign(x), mask)
        # Its sums grow with the graph, so each is scaled to a mean over the nodes.
        x = x * (x.size(1) / graph.ptr.diff())[:, None, None]
        return torch.relu(self.conv(x, coarse)).mean(1), links + entropy / 10
