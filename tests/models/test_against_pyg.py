"""Each fast layer against PyG's, with shared weights: outputs and gradients."""

import math
from contextlib import nullcontext

import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call

import zoo
from tests.ops.test_primitives import outputs_and_gradients
from tests.support import graphs
from zoo import ops
from zoo.graph import normalized_adjacency
from zoo.models import Linear, Step, gat, gcn, gin, sage
from zoo.models.edge_convs import GatedConv, GINEConv, SoftmaxConv

widths = st.sampled_from([4, 8])


def compare(ours, run_ours, run_theirs, graph):
    """`run_theirs` computes from our parameters, so that one backward pass compares them all."""
    for parameter in ours.parameters():
        nn.init.normal_(parameter, std=0.5)
    x = graph.x.clone().requires_grad_()
    expected = run_theirs(x)
    upstream, leaves = torch.randn_like(expected), [*ours.parameters(), x]
    gradients = torch.autograd.grad(expected, leaves, upstream, materialize_grads=True)
    # Features that need a gradient, fixed ones, sparse ones, and the form that a GPU runs.
    forms = [x, graph.x, ops.SparseMatrix.from_tensor(graph.x), x]
    for features, context in zip(forms, [nullcontext] * 3 + [ops.reference_forms], strict=True):
        with context():
            out = run_ours(graph.replace(x=features))
            asked = leaves if features is x else leaves[:-1]
            found = torch.autograd.grad(out, asked, upstream, materialize_grads=True)
        torch.testing.assert_close(out, expected, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(found, gradients[: len(found)], rtol=1e-3, atol=1e-3)


def compare_conv(ours, theirs, shared, graph, **edge_inputs):
    compare(
        ours,
        lambda g: ours(g.features, Step(g, None, g.features)),
        lambda x: functional_call(theirs, shared(), (x, graph.edge_index), edge_inputs),
        graph,
    )


def as_pyg(linear, name):
    bias = {} if linear.bias is None else {f"{name}.bias": linear.bias}
    return {f"{name}.weight": linear.weight.T, **bias}


@given(graphs(), widths)
def test_gcn(graph, width):
    ours = gcn.GCNConv(6, width)
    shared = lambda: {"lin.weight": ours.linear.weight.T, "bias": ours.linear.bias}
    compare_conv(ours, pyg.GCNConv(6, width), shared, graph, edge_weight=graph.edge_weight)


@pytest.mark.parametrize("aggr", ["mean", "sum", "max"])
@given(graphs(weighted=False), widths)
def test_sage(aggr, graph, width):
    ours = sage.SAGEConv(6, width, aggr)
    shared = lambda: as_pyg(ours.neighbours, "lin_l") | as_pyg(ours.own, "lin_r")
    compare_conv(ours, pyg.SAGEConv(6, width, aggr), shared, graph)


@given(graphs(weighted=False))
def test_sage_lstm_is_pygs_with_no_padding(graph):
    ours, reader = sage.SAGEConv(6, 4, "lstm"), pyg.aggr.LSTMAggregation(6, 6)
    reader.lstm = nn.LSTM(6, 6, batch_first=True)

    def theirs(x):
        shared = {f"lstm.{name}": value for name, value in ours.lstm.named_parameters()}
        lists = [x[graph.edge_index[0, graph.edge_index[1] == i]] for i in range(len(x))]
        read = [functional_call(reader, shared, (n,)) if len(n) else x[:1] * 0 for n in lists]
        return ours.neighbours(torch.cat(read)) + ours.own(x)

    compare(ours, lambda g: ours(g.features, Step(g, None, g.features)), theirs, graph)


@given(graphs(weighted=False), widths)
def test_gin(graph, width):
    ours = gin.GINConv(6, width, train_eps=True)
    mlp = nn.Sequential(nn.Linear(6, width), nn.ReLU(), nn.Linear(width, width))
    shared = lambda: {"eps": ours.eps, **as_pyg(ours.first, "nn.0"), **as_pyg(ours.second, "nn.2")}
    compare_conv(ours, pyg.GINConv(mlp, train_eps=True), shared, graph)


@given(graphs(weighted=False), st.sampled_from([1, 4]))
def test_gat(graph, heads):
    ours = gat.GATConv(6, 8, heads, 0)
    shared = lambda: {
        "lin.weight": ours.linear.weight.T,
        "bias": ours.linear.bias,
        "att_src": ours.source[None],
        "att_dst": ours.target[None],
    }
    compare_conv(ours, pyg.GATConv(6, 8 // heads, heads), shared, graph)


@given(graphs(weighted=False))
def test_the_classic_gat_ending_can_be_any_one_head_layer(graph):
    theirs, ending, head = pyg.GATConv(6, 3), gat.GATEnding(6, 0), Linear(6, 3)
    head.weight.data = theirs.lin.weight.T
    ending.scores.weight.data = head.weight @ torch.cat([theirs.att_dst, theirs.att_src], 1)[0].T
    out = ending(graph.x, Step(graph, None, graph.x), head)
    torch.testing.assert_close(out, theirs(graph.x, graph.edge_index))


@given(graphs(weighted=False), st.sampled_from([1, 4]))
def test_gatv2(graph, heads):
    ours = gat.GATv2Conv(6, 8, heads, 0)
    shared = lambda: {
        "att": ours.mix[None],
        "bias": ours.bias,
        **as_pyg(ours.source, "lin_l"),
        **as_pyg(ours.target, "lin_r"),
    }
    compare_conv(ours, pyg.GATv2Conv(6, 8 // heads, heads), shared, graph)


@given(graphs())
def test_gcnii(graph):
    ours = gcn.GCNIIConv(6, alpha=0.2, beta=math.log(0.5 / 3 + 1))
    theirs = pyg.GCN2Conv(6, alpha=0.2, theta=0.5, layer=3)
    compare(
        ours,
        lambda g: ours(g.features, Step(g, None, g.features)),
        lambda x: functional_call(
            theirs, {"weight1": ours.linear.weight}, (x, x, graph.edge_index, graph.edge_weight)
        ),
        graph,
    )


def compare_model(encoder, theirs, graph):
    encoder.build(zoo.GraphInfo(6))
    head = Linear(encoder.eval().out_channels, 3)
    both = nn.ModuleList([encoder, head])
    compare(both, lambda g: encoder.project(g, head), lambda x: theirs(x, head), graph)


@given(graphs())
def test_classic_gcn_applies_its_last_layer_at_the_output_width(graph):
    def layer(x, linear):
        shared = {"lin.weight": linear.weight.T, "bias": linear.bias}
        conv = pyg.GCNConv(*linear.weight.shape)
        return functional_call(conv, shared, (x, graph.edge_index, graph.edge_weight))

    ours = zoo.GCN(hidden_channels=5)
    theirs = lambda x, head: layer(layer(x, ours.blocks[0].conv.linear).relu(), head)
    compare_model(ours, theirs, graph)


@given(graphs())
def test_sgc(graph):
    theirs = lambda x, head: functional_call(
        pyg.SGConv(6, 3, K=3), as_pyg(head, "lin"), (x, graph.edge_index, graph.edge_weight)
    )
    compare_model(zoo.SGC(steps=3), theirs, graph)


@given(graphs())
def test_appnp(graph):
    ours, spread = zoo.APPNP(hidden_channels=5, steps=4, alpha=0.2), pyg.APPNP(4, 0.2)
    theirs = lambda x, head: spread(
        head(ours.blocks[0].conv.linear(x).relu()), graph.edge_index, graph.edge_weight
    )
    compare_model(ours, theirs, graph)


@given(graphs(), st.booleans())
def test_grand_is_a_perceptron_on_the_mean_of_the_powers(graph, classic):
    ours = zoo.GRAND(steps=3, node_dropout=0.25, classic=classic)
    matrix = normalized_adjacency(graph).to_dense()
    mean = sum(matrix.matrix_power(k) for k in range(4)) / 4
    theirs = lambda x, head: head(ours.blocks[0].conv.linear(0.75 * mean @ x).relu())
    compare_model(ours, theirs, graph)


@pytest.mark.parametrize("name", ["GCN", "GAT", "GATv2", "GraphSAGE", "GIN"])
@given(graphs(weighted=False))
def test_an_edge_of_weight_two_counts_as_two_edges(name, graph):
    edges = graph.edge_index[:, graph.edge_index[0] != graph.edge_index[1]]
    weight = torch.randint(1, 3, (edges.size(1),))
    encoder = getattr(zoo, name)(hidden_channels=8)
    encoder.build(zoo.GraphInfo(6))
    torch.testing.assert_close(
        encoder.eval()(graph.replace(edge_index=edges, edge_weight=weight.float())),
        encoder(graph.replace(edge_index=edges.repeat_interleave(weight, dim=1))),
        rtol=1e-3,
        atol=1e-4,
    )


def edge_conv_inputs(graph):
    graph = graph.replace(edge_attr=torch.randn(graph.num_edges, 3), edge_weight=None)
    return graph, Step(graph, None, graph.x), zoo.GraphInfo(6, num_edge_features=3)


def as_torch(linear):
    """Of a layer on edges, whose last row of weights is its bias."""
    layer = nn.Linear(len(linear.weight) - 1, linear.weight.size(1))
    layer.weight.data, layer.bias.data = linear.weight[:-1].T.detach(), linear.weight[-1].detach()
    return layer


def assert_same_with_gradients(ours, theirs, x):
    torch.testing.assert_close(
        outputs_and_gradients(ours, x), outputs_and_gradients(theirs, x), atol=1e-3, rtol=1e-3
    )


@given(graphs())
def test_gine(graph):
    graph, step, info = edge_conv_inputs(graph)
    ours = GINEConv(info, 6)
    theirs = pyg.GINEConv(nn.Sequential(nn.Linear(6, 6)), edge_dim=3)
    theirs.nn, theirs.lin = nn.Sequential(ours.first, nn.ReLU(), ours.second), as_torch(ours.edges)
    peer = lambda x: theirs(x, graph.edge_index, graph.edge_attr)
    assert_same_with_gradients(lambda x: ours(x, step), peer, graph.x)


@given(graphs())
def test_genconv(graph):
    graph, step, info = edge_conv_inputs(graph)
    ours, theirs = SoftmaxConv(info, 6, 0.7), pyg.GENConv(6, 6, t=0.7, edge_dim=3, eps=0)
    theirs.mlp, theirs.lin_edge = (
        nn.Sequential(ours.first, nn.ReLU(), ours.second),
        as_torch(ours.edges),
    )
    peer = lambda x: theirs(x, graph.edge_index, graph.edge_attr)
    assert_same_with_gradients(lambda x: ours(x, step), peer, graph.x)


@given(graphs())
def test_mpnn_is_nnconv_and_a_gru(graph):
    graph, step, info = edge_conv_inputs(graph)
    ours, theirs = (
        GatedConv(info, 6, 4),
        pyg.NNConv(6, 6, nn.Identity(), root_weight=False, bias=False),
    )
    matrices = as_torch(ours.edges)(graph.edge_attr).relu() @ ours.bases.weight.view(4, 36)
    peer = lambda x: ours.update(theirs(x, graph.edge_index, matrices) + ours.bases.bias, x)
    assert_same_with_gradients(lambda x: ours(x, step), peer, graph.x)
