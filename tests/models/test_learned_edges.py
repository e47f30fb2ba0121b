"""A model that learns its edges, and hands them to one of ours."""

import pytest
import torch
from torch import nn
from torch_geometric.nn import GCNConv

import zoo
from tests.models.test_contract import SPECS
from tests.support import Toy
from zoo.graph import neighbourhood, normalized_adjacency
from zoo.registry import create

NODES = 9
MORE = [("RGCN", {"weights": "diagonal"}), ("RGCN", {"attention": True, "identity": 0.3})]
MORE += [("RGCN", {"rare_below": 0, "chunk_size": 4}), ("CompGCN", {"composition": "translation"})]
ALL = [*SPECS, *({"class_path": name, "init_args": arguments} for name, arguments in MORE)]


def small_graph():
    """With a self-loop, a node that no edge reaches, and one with no edges at all."""
    edges = torch.stack([torch.randint(8, (30,)), torch.randint(1, 8, (30,))])
    edges = torch.cat([edges[:, edges[0] != edges[1]], torch.tensor([[3], [3]])], 1)
    count = edges.size(1)
    return zoo.Graph(
        torch.randn(NODES, 5),
        edges,
        torch.randn(count, 2),
        edge_weight=torch.rand(count) + 0.5,
        edge_type=torch.randint(3, (count,)),
        n_id=torch.arange(NODES),
    )


@pytest.mark.parametrize("name", ["edge_weight", "edge_attr", "x"])
@pytest.mark.parametrize("spec", ALL, ids=lambda spec: str([*spec.values()]))
def test_the_gradient_by_each_input_is_the_slope(spec, name):
    graph, encoder = small_graph(), create(spec)
    encoder.build(zoo.GraphInfo(5, NODES, num_edge_features=2, num_relations=3, weighted=True))
    for weight in encoder.eval().parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    graph = graph.replace(**encoder.prepare(graph))
    mix = torch.randn(NODES, encoder.out_channels)

    def total(value):
        return (encoder(graph.replace(**{name: value})) * mix).double().sum()

    value = graph[name].clone().requires_grad_()
    (gradient,) = torch.autograd.grad(
        total(value * 1) + 0 * value.sum(), value, materialize_grads=True
    )
    steps = 1e-3 * nn.functional.normalize(torch.randn(9, value.numel())).view(9, *value.shape)
    with torch.no_grad():
        slopes = torch.stack([total(value + step) - total(value - step) for step in steps]) / 2
    # The median, since a step may cross the kink of a ReLU.
    errors = ((gradient * steps).flatten(1).sum(1) - slopes).abs()
    assert errors.median() <= 0.05 * slopes.abs().median() + 2e-6


def test_the_gradient_is_pygs():
    graph = small_graph()
    conv, weight = GCNConv(5, 4, bias=False), graph.edge_weight.requires_grad_()
    ours = zoo.ops.spmm(graph.derived(normalized_adjacency), conv.lin(graph.x))
    theirs = conv(graph.x, graph.edge_index, weight)
    torch.testing.assert_close(
        *(torch.autograd.grad(z.square().sum(), weight) for z in (ours, theirs))
    )


def test_a_parameter_that_stays_on_a_graph_is_read_anew_after_each_step():
    graph, encoder = small_graph(), zoo.GCN(dropout=0)
    encoder.build(zoo.GraphInfo(5))
    graph.edge_weight = weight = nn.Parameter(graph.edge_weight)
    optimizer = torch.optim.SGD([weight], 0.01)
    for _ in range(3):
        with torch.no_grad():
            before = encoder(graph)
        encoder(graph).square().sum().backward()
        optimizer.step()
        assert not torch.allclose(encoder(graph), before)
        torch.testing.assert_close(encoder(graph), encoder(graph.replace(edge_weight=weight.data)))


class Gated(zoo.Encoder):
    hops, out_channels = 2, 64

    def build(self, info):
        self.gcn, self.gate = zoo.GCN(classic=False), nn.Linear(info.num_node_features, 1)
        self.gcn.build(info)

    def forward(self, graph):
        source, target = graph.x[graph.edge_index]
        return self.gcn(graph.replace(edge_weight=self.gate(source - target).sigmoid()[:, 0]))


def test_a_gate_gets_a_gradient_and_gives_the_same_in_a_neighbourhood():
    data, task = Toy(), zoo.NodeClassification(encoder=Gated())
    task.attach(data)
    task.loss(*data.train_dataloader()).backward()
    assert task.encoder.gate.weight.grad.abs().sum() > 0
    targets, encoder = torch.tensor([4, 9]), task.encoder.eval()
    near = neighbourhood(data.problem.graph(), targets, 2, margin=True)
    torch.testing.assert_close(encoder(near)[:2], encoder(data.problem.graph())[targets])
