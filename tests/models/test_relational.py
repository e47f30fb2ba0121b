from contextlib import nullcontext

import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings

import zoo
from tests.ops.test_primitives import outputs_and_gradients
from tests.support import graphs
from zoo import ops
from zoo.models import Step
from zoo.models.dual_amn import _merged

RELATIONS = 4
few = settings(max_examples=10)
both_forms = pytest.mark.parametrize("forms", [nullcontext, ops.reference_forms])


def typed(graph):
    kinds = torch.randint(RELATIONS, (graph.num_edges,))
    return graph.replace(edge_type=kinds, edge_weight=None, n_id=torch.arange(graph.num_nodes))


def layer(counts=(99,) * RELATIONS, **options):
    encoder = zoo.RGCN(hidden_channels=6, num_layers=1, rank=2, **options)
    encoder.build(zoo.GraphInfo(6, num_relations=RELATIONS, relation_counts=counts))
    for weight in encoder.parameters():
        torch.nn.init.normal_(weight)
    return encoder.blocks[0].conv


def matrices(conv):
    """Each group's, written out."""
    relations = conv.relations
    full = {
        "full": lambda: relations.weight,
        "basis": lambda: torch.einsum("rb,bio->rio", relations.mix, relations.weight),
        "diagonal": lambda: relations.weight.diag_embed(),
        "low_rank": lambda: relations.shared.weight @ relations.weight,
    }[relations.form]()
    return (
        full
        if conv.rare is None
        else torch.cat([full, conv.modulation[:, :, None] * conv.rare.weight])
    )


def assert_same(conv, graph, expected):
    """Outputs, and the gradients of the input and of every weight."""
    found = []
    for run in (lambda x: conv(x, Step(graph, None, x)), expected):
        inputs = [graph.x.clone().requires_grad_(), *conv.parameters()]
        out = run(inputs[0])
        found.append([out, *torch.autograd.grad(out.sin().sum(), inputs, materialize_grads=True)])
    torch.testing.assert_close(*found, atol=2e-3, rtol=2e-3)


def with_pyg(conv, edge_index, groups):
    weights = {"weight": matrices(conv), "root": conv.own.weight, "bias": conv.own.bias}
    peer = pyg.RGCNConv(6, 6, len(weights["weight"]))
    return lambda x: torch.func.functional_call(peer, weights, (x, edge_index, groups))


@both_forms
@pytest.mark.parametrize("weights", ["full", "basis", "diagonal", "low_rank"])
@few
@given(graphs())
def test_rgcn_is_pygs_loop_in_chunks_of_any_size(forms, weights, graph):
    graph, conv = typed(graph), layer(weights=weights, chunk_size=3)
    with forms():
        assert_same(conv, graph, with_pyg(conv, graph.edge_index, graph.edge_type))


@pytest.mark.parametrize(("rare", "groups"), [("merge", [2, 0, 2, 1]), ("modulate", [2, 0, 3, 1])])
@few
@given(graphs())
def test_rare_relations(rare, groups, graph):
    graph, conv = typed(graph), layer((49, 50, 0, 900), rare=rare)
    assert_same(
        conv, graph, with_pyg(conv, graph.edge_index, torch.tensor(groups)[graph.edge_type])
    )


@few
@given(graphs())
def test_inverse_relations(graph):
    graph, conv = typed(graph), layer(inverse=True)
    edges = torch.cat([graph.edge_index, graph.edge_index.flip(0)], 1)
    assert_same(
        conv, graph, with_pyg(conv, edges, torch.cat([graph.edge_type, graph.edge_type + 4]))
    )


@pytest.mark.parametrize("attention", [False, True])
@few
@given(graphs())
def test_attention_and_the_identity_start(attention, graph):
    graph, conv = typed(graph), layer(mean="degree", attention=attention, identity=0.3)
    (source, target), kinds = graph.edge_index, graph.edge_type

    def expected(x):
        logits = conv.logits[kinds] if attention else torch.zeros(len(kinds))
        shares = pyg.conv.gat_conv.softmax(logits, target, num_nodes=len(x))
        messages = (x[source, None] @ (matrices(conv) + torch.eye(6))[kinds])[:, 0]
        return (conv.own(x) + 0.3 * x).index_add(0, target, shares[:, None] * messages)

    assert_same(conv, graph, expected)


def test_the_cap_samples_only_crowded_nodes_and_only_in_training():
    edges = torch.stack([torch.arange(30), (torch.arange(30) > 26).long()])
    graph, encoder = zoo.Graph(torch.randn(30, 6), edges), zoo.RGCN(max_neighbours=5, dropout=0)
    encoder.build(zoo.GraphInfo(6))
    first, second = (encoder.sampled(graph).edge_index for _ in range(2))
    assert first[1].bincount().tolist() == [5, 3]
    assert not torch.equal(first, second)
    assert torch.equal(encoder.eval()(graph), encoder(graph))


@pytest.mark.parametrize("composition", ["translation", "product"])
@few
@given(graphs())
def test_compgcn(composition, graph):
    graph, encoder = typed(graph), zoo.CompGCN(composition=composition, hidden_channels=6)
    encoder.build(zoo.GraphInfo(6, num_relations=RELATIONS))
    conv, (source, target) = encoder.blocks[0].conv, graph.edge_index
    torch.nn.init.normal_(conv.vectors)
    compose = torch.add if composition == "translation" else torch.mul

    def expected(x):
        messages = compose(x[source], conv.vectors[graph.edge_type])
        return conv.linear(x + pyg.aggr.MeanAggregation()(messages, target, dim_size=len(x)))

    assert_same(conv, graph, expected)


@few
@given(graphs())
def test_dual_amn_reflects_each_neighbour(graph):
    graph, encoder = typed(graph), zoo.DualAMN(hidden_channels=6, num_layers=1, proxies=3)
    encoder.build(zoo.GraphInfo(0, graph.num_nodes, num_relations=RELATIONS))
    channel, relations = encoder.channels[0], torch.randn(RELATIONS, 6)
    merged, sets = _merged(graph, RELATIONS), {}
    for (source, target), kind in zip(
        graph.edge_index.T.tolist(), graph.edge_type.tolist(), strict=True
    ):
        sets.setdefault(target, {}).setdefault(source, set()).add(kind)

    def ours(x, v):
        return channel(
            merged, x, torch.nn.functional.normalize(ops.spmm(merged.relations_of_kind, v))
        )

    def expected(x, v):
        h, rows = x.tanh(), [0 * v[0]] * len(x)
        for node, near in sets.items():
            u = torch.nn.functional.normalize(
                torch.stack([v[[*each]].mean(0) for each in near.values()])
            )
            mirrored = h[[*near]] - 2 * (h[[*near]] * u).sum(1, keepdim=True) * u
            rows[node] = (u @ channel.attention[0]).softmax(0) @ mirrored
        g = torch.cat([h, torch.stack(rows).tanh()], 1)
        p = g - torch.cosine_similarity(g[:, None], channel.proxies, 2).softmax(1) @ channel.proxies
        gate = channel.gate(p).sigmoid()
        return gate * g + (1 - gate) * p

    found = [outputs_and_gradients(each, graph.x, relations) for each in (ours, expected)]
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)
