"""Dual-AMN (Mao et al., 2021)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import ops
from zoo.graph import Graph, GraphInfo, hosted
from zoo.models.base import Encoder
from zoo.models.layers import Linear, node_embeddings
from zoo.ops import SparseMatrix
from zoo.options import DropRate, Size
from zoo.registry import register


class _Merged(NamedTuple):
    """The graph with one edge for each ordered pair. Edges with the same relations are of a kind.

    Attributes:
        neighbours: A row for each node, with an entry for each edge into it.
        kind: Of each entry.
        relations_of_kind: Averages over a kind's relations.
        nodes_around: Averages over a node and its neighbours.
        relations_around: Averages over a node's distinct relations.
    """

    neighbours: ops.Pattern
    kind: Tensor
    kinds: ops.Pattern
    relations_of_kind: SparseMatrix
    nodes_around: SparseMatrix
    relations_around: SparseMatrix


@hosted
def _merged(graph: Graph, relations: int) -> _Merged:
    (source, target), nodes = graph.edge_index, graph.num_nodes
    relation = graph.get("edge_type", torch.zeros_like(source))
    pairs, pair = (target * nodes + source).unique(return_inverse=True)
    sets = SparseMatrix.of_means(pair, relation, (len(pairs), relations)).pattern
    # A sum of random numbers, one for each relation, names a set of them.
    codes = torch.randint(1 << 40, (relations,), generator=torch.Generator().manual_seed(0))
    names = torch.zeros_like(pairs).index_add_(0, sets.row, codes.to(pairs.device)[sets.col])
    distinct, kind = names.unique(return_inverse=True)
    neighbours = ops.Pattern.sort(pairs // nodes, pairs % nodes, (nodes, nodes))[0]
    own = torch.arange(nodes, device=source.device)
    return _Merged(
        neighbours,
        kind,
        ops.Pattern(neighbours.rowptr, kind.int(), len(distinct)),
        SparseMatrix.of_means(kind[sets.row], sets.col, (len(distinct), relations)),
        SparseMatrix.of_means(torch.cat([target, own]), torch.cat([source, own]), (nodes, nodes)),
        SparseMatrix.of_means(source, relation, (nodes, relations)),
    )


class _Channel(nn.Module):
    """Layers of attention over reflected neighbours, and then a gate toward a few proxies."""

    def __init__(self, width: int, layers: int, proxies: int) -> None:
        super().__init__()
        total = width * (layers + 1)
        self.attention = nn.Parameter(
            torch.empty(layers, width).uniform_(-1, 1) * (6 / width) ** 0.5
        )
        self.proxies = nn.Parameter(nn.init.xavier_uniform_(torch.empty(proxies, total)))
        self.gate = Linear(total, total)

    def forward(self, graph: _Merged, h: Tensor, mirrors: Tensor) -> Tensor:
        pattern, outputs = graph.neighbours, [h.tanh()]
        ends = torch.stack([pattern.col.long(), graph.kind])
        for vector in self.attention:
            logits = (mirrors @ vector).float()
            shares = logits.softmax(0).index_select(0, graph.kind)
            totals = shares.new_zeros(len(h)).index_add(0, pattern.row, shares)
            shares = shares / totals.index_select(0, pattern.row)
            # Σ a (h - 2 (h · u) u), as two sparse products with no edges-by-width tensor.
            along = -2 * shares * ops.pair_dots(outputs[-1], mirrors, ends)
            plain = ops.spmm(SparseMatrix(pattern, shares), outputs[-1])
            outputs.append((plain + ops.spmm(SparseMatrix(graph.kinds, along), mirrors)).tanh())
        g = torch.cat(outputs, 1)
        # A node with no edges has the length 0. Dividing by nearly that overflows fp16's gradients.
        length = g.norm(dim=1, keepdim=True)
        cosines = g @ F.normalize(self.proxies).T / length.masked_fill(length == 0, 1)
        drift = cosines.softmax(1) @ self.proxies
        residue = g - drift
        out: Tensor = torch.addcmul(residue, self.gate(residue).sigmoid(), drift)
        return out


@register
class DualAMN(Encoder):
    """Reflects neighbours by their relations, in a channel of entities and one of relations.

    Args:
        hidden_channels: The width of the entities' and the relations' vectors.
        num_layers: Of each channel.
        proxies: How many vectors stand in for the other graph's entities.
        dropout: The share of the output to drop.
    """

    uses = frozenset({"edge_type"})
    inductive = False
    needs_head = False

    def __init__(
        self,
        *,
        hidden_channels: Size = 128,
        num_layers: Size = 2,
        proxies: Size = 64,
        dropout: DropRate = 0.3,
    ) -> None:
        super().__init__()
        self.shape, self.dropout = (hidden_channels, num_layers, proxies), dropout
        self.out_channels = 2 * hidden_channels * (num_layers + 1)

    def build(self, info: GraphInfo) -> None:
        self.entities = nn.Embedding(info.num_nodes, self.shape[0])
        self.relations = nn.Embedding(max(info.num_relations, 1), self.shape[0])
        for table in (self.entities, self.relations):
            nn.init.uniform_(table.weight, -0.05, 0.05)
        self.channels = nn.ModuleList(_Channel(*self.shape) for _ in range(2))

    def footprint(self) -> tuple[int, int]:
        return 8 * self.out_channels, 16 * self.shape[1]

    def forward(self, graph: Graph) -> Tensor:
        relations = self.relations.weight
        merged = graph.derived(_merged, relations=len(relations))
        mirrors = F.normalize(ops.spmm(merged.relations_of_kind, relations))
        inputs = (
            ops.spmm(merged.nodes_around, node_embeddings(self.entities.weight, graph)),
            ops.spmm(merged.relations_around, relations),
        )
        outputs = [each(merged, h, mirrors) for each, h in zip(self.channels, inputs, strict=True)]
        return ops.dropout(torch.cat(outputs, 1), self.dropout, self.training)
