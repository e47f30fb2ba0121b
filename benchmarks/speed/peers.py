"""The same models as zoo's, written with PyG as its own examples do."""

import itertools
import warnings

import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

from benchmarks.speed.training import HEADS, Deep


class CitationGCN(nn.Module):
    def __init__(self, features, hidden, classes, dropout):
        super().__init__()
        self.first = pyg.GCNConv(features, hidden, cached=True)
        self.second = pyg.GCNConv(hidden, classes, cached=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, edge_index):
        x = self.first(self.dropout(x), edge_index).relu()
        return self.second(self.dropout(x), edge_index)


def with_pyg(family, x, edge_index, widths, classes):
    """At its best: a cached CSR matrix. GATConv gathers per edge either way, so it gets indices."""
    warnings.filterwarnings("ignore", "Sparse")
    if family == "GAT":
        graph = add_self_loops(edge_index, num_nodes=len(x))[0]
    else:
        graph = to_torch_csr_tensor(edge_index.flip(0), size=len(x))
    make = {
        "GCN": lambda i, o: pyg.GCNConv(i, o, cached=True),
        "GraphSAGE": pyg.SAGEConv,
        "GAT": lambda i, o: pyg.GATConv(i, o // HEADS, HEADS, add_self_loops=False),
    }[family]
    convs = itertools.starmap(make, itertools.pairwise(widths))
    return Deep(convs, lambda conv, x, graph: conv(x, graph), widths[-1], classes), (x, graph)
