"""Turn the vectors of a graph's nodes into one vector."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseSAGEConv, aggr, dense_diff_pool
from torch_geometric.utils import to_dense_adj, to_dense_batch

from zoo.errors import UserError
from zoo.graph import Graph
from zoo.models import Linear

ReadoutName = Literal["sum", "mean", "max", "mean_max", "attention", "sort", "diffpool"]

MAX_DIFFPOOL_ENTRIES = 1 << 29


class Readout(nn.Module):
    """PyG's aggregation of that name.

    Args:
        size: How many nodes `sort` keeps.
    """

    def __init__(self, name: ReadoutName, width: int, size: int) -> None:
        super().__init__()
        self.before: nn.Module = nn.Identity()
        self.out_channels = width * {"mean_max": 2, "sort": size}.get(name, 1)
        if name == "attention":
            self.pool = aggr.AttentionalAggregation(nn.Linear(width, 1))
        elif name == "sort":
            # After a ReLU, many nodes would tie at zero and be left in the order of their ids.
            self.before = nn.Sequential(Linear(width, width), nn.Tanh())
            self.pool = aggr.SortAggregation(size)
        else:
            self.pool = aggr.MultiAggregation(name.split("_"))

    def forward(self, graph: Graph, h: Tensor) -> tuple[Tensor, Tensor | float]:
        """A vector for each graph, and what to add to the loss."""
        return self.pool(self.before(h), graph.batch, dim_size=len(graph.ptr) - 1), 0.0


class DiffPool(nn.Module):
    """Assigns the nodes softly to clusters, convolves those, and averages (Ying et al., 2018)."""

    def __init__(self, width: int, clusters: int) -> None:
        super().__init__()
        self.assign, self.conv = Linear(width, clusters), DenseSAGEConv(width, width)
        self.out_channels = width

    def forward(self, graph: Graph, h: Tensor) -> tuple[Tensor, Tensor | float]:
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


def make_readout(name: ReadoutName, width: int, size: int) -> Readout | DiffPool:
    return DiffPool(width, size) if name == "diffpool" else Readout(name, width, size)
