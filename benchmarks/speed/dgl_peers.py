"""The same models as zoo's, written with DGL as its own examples do. It runs in `.peers/dgl`."""

import itertools

import dgl
import dgl.nn
import torch

from benchmarks.speed.harness import repeat
from benchmarks.speed.training import HEADS, Deep, epoch


def deep(family, x, edge_index, widths, classes, answers, epochs):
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
    return repeat(epoch(model, (x, graph), *answers), epochs)


def relational_layer(nodes, edge_index, edge_type, width):
    edge_type, order = edge_type.sort()
    graph = dgl.graph(tuple(edge_index[:, order]), num_nodes=nodes)
    conv = dgl.nn.RelGraphConv(width, width, int(edge_type.max()) + 1)
    x, norm = torch.randn(nodes, width, requires_grad=True), torch.rand(len(order), 1)
    return repeat(lambda: conv(graph, x, edge_type, norm, presorted=True).square().sum().backward())
