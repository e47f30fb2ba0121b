"""Layers that every family shares."""

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, hosted
from zoo.ops import Features, SparseMatrix


class Linear(nn.Module):
    """`x W + b` for dense or sparse `x`. W is `[in, out]`, as the sparse product reads it."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, out_channels)))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, Tensor):
            return ops.affine(x, self.weight, self.bias)
        return self.add_bias(self.product(x))

    def product(self, x: Features) -> Tensor:
        return ops.times(x, self.weight)

    def add_product(self, total: Tensor, x: Features) -> Tensor:
        """Add `x W` to `total` in place."""
        if isinstance(x, Tensor):
            return ops.add_product(total, x, self.weight)
        return total.add_(self.product(x))

    def add_bias(self, total: Tensor) -> Tensor:
        """Add `b` to `total` in place."""
        return total if self.bias is None else total.add_(self.bias)

    def narrows(self, x: Features) -> bool:
        """Whether aggregating is cheaper after this layer than before it."""
        return isinstance(x, SparseMatrix) or self.weight.size(1) < self.weight.size(0)


class Dropout(nn.Module):
    """Drops dense values, or the stored values of a sparse matrix."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Features) -> Features:
        if not (self.training and self.p):
            return x
        if isinstance(x, SparseMatrix):
            return x.with_values(ops.dropout(x.values, self.p))
        return ops.dropout(x, self.p)


def node_embeddings(table: Tensor, graph: Graph) -> Tensor:
    """Each node's row. A node whose `trained_id` is -1 came after training, and gets zeros."""
    ids: Tensor = graph.get("trained_id", graph.n_id)
    if graph.derived(_lists_all, count=len(table)):
        return table
    return table.index_select(0, ids.clamp(min=0)) * (ids >= 0)[:, None]


@hosted
def _lists_all(graph: Graph, count: int) -> bool:
    ids = graph.get("trained_id", graph.n_id)
    return torch.equal(ids, torch.arange(count, device=ids.device))


class Input(nn.Module):
    """Reads the features as they are stored, drops some, and optionally projects them.

    Args:
        info: The graph's widths.
        dropout: The share of the feature values to drop.
        width: Of the projection, or None for none.
        id_embeddings: Add a learned vector for each node to the projection.
        normalize: Give each projected vector the length 1.
    """

    def __init__(
        self,
        info: GraphInfo,
        dropout: float,
        width: int | None = None,
        id_embeddings: bool = False,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        if not info.num_node_features and not id_embeddings:
            raise UserError("The graph has no node features. Set the encoder's id_embeddings.")
        self.dropout, self.normalize = Dropout(dropout), normalize
        self.out_channels = width or info.num_node_features
        self.linear = Linear(info.num_node_features, width) if width else None
        self.embedding = nn.Embedding(info.num_nodes, self.out_channels) if id_embeddings else None
        if self.embedding is not None:
            nn.init.normal_(self.embedding.weight, std=self.out_channels**-0.5)

    def forward(self, graph: Graph, rows: int) -> Features:
        x = graph.features
        if x is None:
            x = torch.zeros(rows, 0, device=graph.edge_index.device)
        x = self.dropout.forward(ops.first_rows(x, rows))
        if self.linear is None:
            return x
        h: Tensor = self.linear(x)
        if self.embedding is not None:
            own = ops.dense(ops.first_rows(node_embeddings(self.embedding.weight, graph), rows))
            # With no features, the bias would only draw all the vectors together.
            h = h + own if x.shape[1] else own
        return nn.functional.normalize(h) if self.normalize else h
