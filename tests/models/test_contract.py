"""What every registered encoder must do. A new one is tested here with no change."""

import copy
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from torch_geometric.nn import ChebConv

import zoo
from tests.support import Toy, graphs, python, trainer
from zoo import ops
from zoo.graph import neighbourhood
from zoo.models import Linear, sweep
from zoo.ops import mapped
from zoo.registry import create, parts

BUILT_IN = [name for name, cls in parts("encoder").items() if cls.__module__.startswith("zoo.")]
VARIANTS = [
    *((name, {}) for name in BUILT_IN),
    *(("GraphSAGE", {"aggr": aggr}) for aggr in ("max", "sum", "lstm")),
    *(("GCN", {"norm": norm}) for norm in ("batch", "layer", "pair")),
    *(("GAT", {"jumping_knowledge": mode}) for mode in ("cat", "max", "lstm")),
    *(("GCN", {"residual": kind, "num_layers": 4}) for kind in ("add", "linear")),
    *(("PyGConv", {"conv": conv}) for conv in ("ChebConv", "GCN2Conv", "GINConv", "TAGConv")),
    ("PyGConv", {"conv": "TransformerConv", "conv_args": {"heads": 4}, "residual": "linear"}),
    ("GCN", {"id_embeddings": True}),
    ("GCN", {"num_layers": 1}),
    ("GIN", {"virtual_node": True}),
    ("RGCN", {"weights": "low_rank", "rare": "modulate", "rare_below": 0, "inverse": True}),
    ("GATv2", {"edge_dropout": 0.3, "attention_dropout": 0.3, "input_dropout": 0.3}),
    ("APPNP", {"propagation_dropout": 0.3, "num_layers": 3}),
    ("GRAND", {"classic": True, "norm": "batch", "input_dropout": 0.3}),
    ("GraphBert", {"contexts": "intimacy", "residual": "graph_raw", "role_rounds": 2}),
    ("GraphBert", {"attention_bias": True, "resample": True, "node_dropout": 0.2, "skip": True}),
    ("MLP", {"residual": "linear", "num_layers": 3}),
]
SPECS = [{"class_path": name, "init_args": arguments} for name, arguments in VARIANTS]
every_encoder = pytest.mark.parametrize("spec", SPECS, ids=[f"{n}{a or ''}" for n, a in VARIANTS])
few = settings(max_examples=8)


def built(spec, graph):
    """The encoder, and the graph as a data module would hand it over."""
    encoder = create(spec)
    encoder.build(zoo.GraphInfo(graph.num_node_features, graph.num_nodes))
    graph = graph.replace(n_id=torch.arange(graph.num_nodes))
    return encoder.eval(), graph.replace(**encoder.prepare(graph))


def may_idle(spec, weight):
    """A bias before a softmax has no gradient. Nor has what needs several steps or relations."""
    own = {"TGCN": ["gates", "candidate"], "DualAMN": ["attention"]}.get(spec["class_path"], [])
    return any(word in weight for word in ["bias", *own])


def assert_close(first, second):
    torch.testing.assert_close(first, second, rtol=1e-3, atol=1e-3)


@every_encoder
@few
@given(graphs())
def test_relabelling_nodes_only_permutes_the_output(spec, graph):
    encoder, graph = built(spec, graph)
    order = torch.randperm(graph.num_nodes)
    edges = (torch.randperm if encoder.order_invariant else torch.arange)(graph.num_edges)
    moved = {k: v[edges if "edge" in k else order] for k, v in graph if k != "edge_index"}
    if "context" in moved:
        members = order.argsort()[order[:, None] + moved["context"]]
        moved["context"] = members - torch.arange(len(order))[:, None]
    relabelled = zoo.Graph(edge_index=order.argsort()[graph.edge_index[:, edges]], **moved)
    out = encoder(graph)
    assert out.shape == (graph.num_nodes, encoder.out_channels)
    assert out.isfinite().all()
    assert_close(encoder(relabelled), out[order])


@every_encoder
@few
@given(graphs())
def test_a_neighbourhood_and_sparse_features_give_the_whole_graphs_output(spec, graph):
    encoder, graph = built(spec, graph)
    head, targets = Linear(encoder.out_channels, 3), torch.randperm(graph.num_nodes)[:2]
    batch, rows = graph.replace(x=ops.SparseMatrix.from_tensor(graph.x)), targets
    if encoder.hops is not None:
        batch = neighbourhood(batch, targets, encoder.hops, margin=not encoder.trims)
        rows = batch.target_index
        assert not encoder.trims or len(encoder(batch)) == len(targets)
    assert_close(encoder(batch)[rows], encoder(graph)[targets])
    assert_close(encoder.project(batch, head)[rows], encoder.project(graph, head)[targets])


@every_encoder
@few
@given(graphs())
def test_a_sweep_gives_the_whole_graphs_output(monkeypatch, spec, graph):
    monkeypatch.setattr(sweep, "PART", 4)
    monkeypatch.setattr(mapped, "MAPPED_FROM", 1)
    encoder, graph = built(spec, graph)
    swept = graph.replace(sweep=None if encoder.hops is None else True)
    targets = torch.randperm(graph.num_nodes)[:3]
    with torch.no_grad():
        for nodes, head in ((None, None), (targets, Linear(encoder.out_channels, 3))):
            expected = encoder(graph) if head is None else encoder.project(graph, head)[targets]
            assert_close(encoder.rows(swept, nodes, head), expected)


@given(graphs())
def test_a_margin_gives_a_layer_that_counts_degrees_those_of_the_whole_graph(graph):
    conv, targets = ChebConv(6, 3, K=3), torch.tensor([0])
    batch = neighbourhood(graph, targets, hops=2, margin=True)
    outputs = [conv(each.x, each.edge_index, each.edge_weight)[0] for each in (batch, graph)]
    assert_close(*outputs)


@every_encoder
def test_it_reads_edge_weights_exactly_if_it_says_so(spec):
    encoder, graph = built(spec, Toy(weighted=True).source.graph)
    # Some layers start at zero, and would hide what they read.
    for weight in encoder.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    plain = graph.replace(edge_weight=None)
    changed = not torch.allclose(encoder(graph), encoder(plain.replace(**encoder.prepare(plain))))
    assert changed == ("edge_weight" in encoder.uses)


@every_encoder
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_training_reaches_every_weight(spec, precision):
    task, data = zoo.NodeClassification(encoder=create(spec), weight_decay=0), Toy()
    task.attach(data)
    before = copy.deepcopy(dict(task.named_parameters()))
    trainer(2, precision=precision).fit(task, data)
    for name, weight in task.named_parameters():
        assert weight.isfinite().all(), name
        assert may_idle(spec, name) or not torch.equal(weight, before[name]), name


def test_checkpoints_give_the_same_outputs_in_a_fresh_process():
    data, expected = Toy(weighted=True), {}
    for number, spec in enumerate(SPECS):
        task, fitter = zoo.NodeClassification(encoder=create(spec)), trainer(1)
        fitter.fit(task, data)
        fitter.save_checkpoint(f"{number}.ckpt")
        expected[f"{number}.ckpt"] = task.eval()(
            data.problem.graph().replace(x=data.problem.graph().x)
        ).detach()
    torch.save(data.problem.graph().to_dict() | {"x": data.problem.graph().x}, "graph.pt")
    Path("load.py").write_text(
        "import pathlib, torch, zoo\n"
        "graph = zoo.Graph(**torch.load('graph.pt'))\n"
        "files = pathlib.Path().glob('*.ckpt')\n"
        "torch.save({file.name: zoo.load(file)(graph).detach() for file in files}, 'out.pt')\n"
    )
    python("load.py")
    assert_close(torch.load("out.pt"), expected)


def test_layer_outputs_end_with_the_embedding():
    encoder, graph = built(
        {"class_path": "GCN", "init_args": {"num_layers": 3}}, Toy().source.graph
    )
    outputs = encoder.layer_outputs(graph)
    assert len(outputs) == 3
    assert_close(outputs[-1], encoder(graph))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"conv": "ChebConvv"}, "Did you mean ChebConv"),
        ({"conv": "GCNConv", "conv_args": {"cached": True}}, "cached"),
        ({"conv": "PNAConv"}, "aggregators"),
    ],
)
def test_a_pyg_convolution_that_cannot_work_is_refused(arguments, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.PyGConv(**arguments).build(zoo.GraphInfo(4))
