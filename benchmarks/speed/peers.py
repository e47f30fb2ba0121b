"""The same models as zoo's, written with PyG and DGL as their own examples do."""

import itertools
import warnings

import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.nn import functional as F
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

from benchmarks.speed.harness import device

HEADS = 4


def epoch(model, inputs, y, train, val):
    """Returns a function that runs one training step and one validation pass."""
    if device() == "cuda":
        model, inputs = model.cuda(), [each.cuda() for each in inputs]
        y, train, val = y.cuda(), train.cuda(), val.cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True)

    def run():
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(*inputs)[train], y[train]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            return float((model(*inputs)[val].argmax(1) == y[val]).float().mean())

    return run


class CitationGCN(nn.Module):
    def __init__(self, features, hidden, classes, dropout):
        super().__init__()
        self.first = pyg.GCNConv(features, hidden, cached=True)
        self.second = pyg.GCNConv(hidden, classes, cached=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, edge_index):
        x = self.first(self.dropout(x), edge_index).relu()
        return self.second(self.dropout(x), edge_index)


class Deep(nn.Module):
    """Convolutions, each with a ReLU and dropout, and a linear head."""

    def __init__(self, convs, call, width, classes):
        super().__init__()
        self.convs, self.call, self.head = nn.ModuleList(convs), call, nn.Linear(width, classes)

    def forward(self, x, graph):
        for conv in self.convs:
            x = F.dropout(self.call(conv, x, graph).relu(), 0.5, self.training)
        return self.head(x)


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


def with_dgl(family, x, edge_index, widths, classes):
    import dgl
    import dgl.nn

    graph = dgl.graph(tuple(edge_index.int()), num_nodes=len(x))
    graph = graph if family == "GraphSAGE" else dgl.add_self_loop(graph)
    graph.create_formats_()
    make = {
        "GCN": lambda i, o: dgl.nn.GraphConv(i, o, allow_zero_in_degree=True),
        "GraphSAGE": lambda i, o: dgl.nn.SAGEConv(i, o, "mean"),
        "GAT": lambda i, o: dgl.nn.GATConv(i, o // HEADS, HEADS, allow_zero_in_degree=True),
    }[family]
    convs = itertools.starmap(make, itertools.pairwise(widths))
    model = Deep(convs, lambda conv, x, graph: conv(graph, x).flatten(1), widths[-1], classes)
    return model, (x, graph)
