"""Graphs and modules that are given as objects."""

import networkx as nx
import pandas as pd
import pytest
import torch
import torch_geometric.transforms as T
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.datasets import FakeDataset, KarateClub
from torch_geometric.nn import GCN, GCNConv, GraphSAGE
from torch_geometric.utils import to_networkx, to_undirected

import zoo
from tests.support import Toy, python
from zoo import registry


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_PARTS", registry.parts())


def communities(nodes=90, masks=True):
    y = torch.randint(3, (nodes,))
    linked = torch.rand(nodes, nodes) < torch.where(y[:, None] == y, 9 / nodes, 0.3 / nodes)
    data = Data(
        torch.eye(3)[y] + 0.5 * torch.randn(nodes, 3), to_undirected(linked.nonzero().T), y=y
    )
    for number, name in enumerate(("train_mask", "val_mask", "test_mask") * masks):
        data[name] = torch.arange(nodes) * 3 // nodes == number
    return data


def fit(data, model="NodeClassification", epochs=30, **options):
    return zoo.fit(model=model, data=data, trainer={"max_epochs": epochs}, **options)


def right(table, labels):
    return torch.tensor(table.prediction.astype(int).to_numpy()) == labels


def test_a_data_is_trained_on_its_own_masks_and_left_as_it_was():
    before = (data := communities()).clone()
    run = fit(data)
    found = right(zoo.predict(run.path, data=data), data.y)
    assert float(found[data.test_mask].double().mean()) == pytest.approx(
        run.results["test"]["accuracy"]
    )
    assert found.double().mean() > 0.8
    torch.testing.assert_close(data.to_dict(), before.to_dict())
    other = communities(50)
    assert right(zoo.predict(run.path, data=other), other.y).double().mean() > 0.8
    assert len(zoo.embed(run.path, data=other)) == 50
    assert zoo.inspect(data)["train_nodes"] == 30
    with pytest.raises(zoo.UserError, match="given a Data from Python"):
        zoo.predict(run.path)


def test_arrays_and_tensors_with_gradients_are_read_as_plain_tensors():
    data, other = communities(), Data()
    other.update(data).update({"x": data.x.clone().requires_grad_(), "y": data.y.numpy()})
    run = fit(other, epochs=2)
    assert run.results["test"] == fit(data, epochs=2).results["test"]
    assert zoo.report(run.path, data=data)["scores"]
    with pytest.raises(zoo.UserError, match="not trained on tables"):
        zoo.predict(run.path, data=to_networkx(data, ["x"]))


def test_options_and_datasets_of_one_graph():
    run = fit(KarateClub(), epochs=2, **{"data.split": "random", "data.scaling": "l2"})
    assert run.task.fitted["scaling"]["scaling"] == "l2"
    assert len(zoo.predict(run.path, data=KarateClub())) == 34


def test_a_run_of_a_data_module_predicts_for_a_data():
    run, graph = fit(Toy(scaling="l1"), epochs=2), Toy().source.graph
    found = zoo.predict(run.path, data=Data(graph.x, graph.edge_index))
    pd.testing.assert_frame_equal(found, zoo.predict(run.path))


class Placed(zoo.Encoder):
    """Checks that each attribute is cut along with its nodes and edges."""

    hops = 1

    def build(self, info):
        self.linear, self.out_channels = nn.Linear(3, 8), 8

    def forward(self, graph):
        assert torch.equal(graph.edge_length, graph.pos[graph.edge_index].sum((0, 2)))
        assert "train_mask" not in graph
        return self.linear(graph.pos)


def placed(data):
    data.pos = torch.eye(3)[data.y] + torch.randint(4, (data.num_nodes, 3)) / 8
    data.length = data.pos[data.edge_index].sum((0, 2))
    return data


@pytest.mark.parametrize("options", [{}, {"data.sampler": "neighbour"}, {"many": True}])
def test_other_attributes_reach_the_encoder(options):
    zoo.register(Placed)
    data = (
        [placed(communities(20, False)) for _ in range(5)]
        if "many" in options
        else placed(communities())
    )
    run = fit(
        data,
        epochs=60,
        **{"model.encoder": "Placed", "model.lr": 0.1},
        **({} if "many" in options else options),
    )
    assert run.results["test"]["accuracy"] == 1


def test_a_transform_is_applied_and_asked_for_again():
    data, transform = communities(), T.AddRandomWalkPE(4, attr_name=None)
    run = fit(zoo.PyGGraph(data, transform=transform), epochs=2)
    assert run.task.info.num_node_features == 7
    assert len(zoo.predict(run.path, data=data, transform=transform)) == 90
    with pytest.raises(zoo.UserError, match="AddRandomWalkPE from Python"):
        zoo.predict(run.path, data=data)


@pytest.mark.parametrize("transform", [T.AddRandomWalkPE(4), T.GCNNorm(), T.SIGN(1)])
def test_a_transform_may_not_show_held_out_links(transform):
    with pytest.raises(zoo.UserError, match="held-out"):
        fit(zoo.PyGGraph(communities(), transform=transform), "LinkPrediction")
    fit(zoo.PyGGraph(communities(), transform=T.NormalizeFeatures()), "LinkPrediction", 1)


def test_edges_with_labels():
    data = communities(masks=False)
    data.y = data.x[data.edge_index].sum(0)[:, 0]
    assert fit(data, "EdgeRegression").results["test"]["r2"] > 0.5


def test_a_list_and_a_dataset_of_graphs():
    graphs = [communities(12, False) for _ in range(120)]
    for graph in graphs:
        graph.y = torch.randint(2, (1,))
        graph.x += graph.y
    run = fit(graphs, "GraphClassification")
    assert right(zoo.predict(run.path, data=graphs), torch.cat([g.y for g in graphs])).all()
    assert zoo.predict(run.path, data=Batch.from_data_list(graphs), nearest=1).nearest_1[7] == "7"
    graphs[0].y = None
    assert (
        len(zoo.predict(run.path, data=graphs[0])) == len(zoo.embed(run.path, data=graphs[:1])) == 1
    )
    dataset = FakeDataset(40, avg_num_nodes=9, edge_dim=2, num_classes=2, task="graph")
    assert fit(dataset, "GraphClassification", 1).task.info.num_edge_features == 2
    assert zoo.inspect(dataset)["graphs"] == 40


@pytest.mark.parametrize("model", [{}, {"model.method": "NeighbourTrees"}])
def test_nodes_of_many_graphs_are_held_out_by_graph(model):
    graphs = [communities(40, False) for _ in range(8)]
    data = zoo.PyGGraphs(graphs, batch_size=2)
    run = fit(data, **model)
    owners = [set((rows // 40).tolist()) for rows in data.problem.examples.parts.values()]
    assert sorted(number for each in owners for number in each) == [*range(8)]
    assert run.results["test"]["accuracy"] > 0.8
    table = zoo.predict(run.path, ["1", "3"], data=graphs)
    assert table[["id", "node"]].iloc[41].tolist() == ["3", 1]
    assert right(table, torch.cat([graphs[1].y, graphs[3].y])).double().mean() > 0.8
    assert zoo.inspect(graphs, model="NodeClassification")["train_nodes"] == 40 * len(owners[0])


def test_sets_for_each_stage_with_several_labels_as_ppi_has():
    sets = {stage: [communities(40, False) for _ in range(2)] for stage in ("train", "val", "test")}
    for graph in [graph for each in sets.values() for graph in each]:
        graph.y = torch.eye(3)[graph.y]
    run = fit(sets)
    assert run.results["test"]["auroc"] > 0.9
    with pytest.raises(zoo.UserError, match="test nodes were in the train set"):
        fit(
            {**sets, "train": sets["test"], "test": sets["train"]}, **{"model.pretrained": run.path}
        )


def test_masks_within_many_graphs_are_the_split():
    data = zoo.PyGGraphs([communities(30) for _ in range(2)])
    fit(data, epochs=1)
    assert data.problem.examples.parts["val"].tolist() == [*range(10, 20), *range(40, 50)]


def shop():
    data, taste = HeteroData(), torch.randint(2, (80,))
    kind = torch.arange(20) % 2
    bought = torch.rand(80, 20) < torch.where(taste[:, None] == kind, 0.5, 0.03)
    data["user"].y, data["user"].num_nodes = taste, 80
    data["item"].x = torch.eye(2)[kind]
    data["user", "buys", "item"].edge_index = bought.nonzero().T
    for number, name in enumerate(("train_mask", "val_mask", "test_mask")):
        data["user"][name] = torch.arange(80) % 3 == number
    return T.ToUndirected()(data)


def test_a_heterogeneous_graph():
    run = fit(data := shop())
    table = zoo.predict(run.path, data=data)
    assert set(table.node_type) == {"user"}
    found = right(table, data["user"].y)
    assert found[data["user"].test_mask].double().mean() == pytest.approx(
        run.results["test"]["accuracy"]
    )
    assert found.double().mean() > 0.9
    links = fit(data, "LinkPrediction", 2)
    # The reverse edges are no second relation, which would give every held-out link away.
    assert (links.task.info.bipartite, len(links.task.info.link_types)) == (True, 1)


def test_a_networkx_graph_keeps_its_names():
    data = communities()
    graph = to_networkx(data, ["x", "y", "train_mask", "val_mask", "test_mask"], to_undirected=True)
    graph = nx.relabel_nodes(graph, lambda node: f"n{node}")
    run = fit(graph)
    table = zoo.predict(run.path, data=graph)
    assert table.id.tolist() == [*graph]
    assert run.task.info.num_node_features == 3
    assert right(table, data.y)[data.test_mask].double().mean() == pytest.approx(
        run.results["test"]["accuracy"]
    )
    club = fit(nx.karate_club_graph(), epochs=2, **{"data.label": "club"})
    assert club.task.info.label_names == ("Mr. Hi", "Officer")
    assert club.task.info.weighted
    assert fit(nx.grid_2d_graph(8, 8), "LinkPrediction", 1).task.info.num_nodes == 64


@pytest.mark.parametrize(
    ("data", "message"), [(pd.DataFrame(), "GraphTables"), ([], "one or more")]
)
def test_other_objects_are_refused(data, message):
    with pytest.raises(zoo.UserError, match=message):
        fit(data)


class Net(nn.Module):
    def __init__(self, features, width=16, cached=False):
        super().__init__()
        self.conv = GCNConv(features, width, cached=cached)

    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, edge_index, edge_weight).relu()


@pytest.mark.parametrize("make", [lambda: Net(3), lambda: GraphSAGE(-1, 16, 2)])
def test_a_module_is_trained_as_it_is(make):
    module, data = make(), communities()
    run = fit(data, zoo.NodeClassification(encoder=module))
    assert run.results["test"]["accuracy"] > 0.8
    vectors = torch.tensor(zoo.embed(run.path, data=data).drop(columns="id").to_numpy())
    torch.testing.assert_close(vectors, module.eval()(data.x, data.edge_index))


def test_a_module_is_found_again_in_another_process():
    run = fit("Digits", epochs=2, **{"model.encoder": GCN(-1, 16, 2)})
    script = "import sys, zoo, torch_geometric.nn as nn; zoo.register(nn.GCN(-1, 16, 2))"
    printed = python("-c", f"{script}; print(zoo.predict(sys.argv[1]).prediction[9])", run.path)
    assert printed.strip() == zoo.predict(run.path).prediction[9]


def test_a_registered_class_serves_any_task_by_name(zoo_command):
    zoo.register(Net, width=8)
    zoo.register(GCN, name="TheirGCN", hidden_channels=8, num_layers=2)
    for task, name in (("NodeClassification", "Net"), ("LinkPrediction", "TheirGCN")):
        line = f"--model {task} --model.encoder {name} --data Toy --data.weighted true"
        assert (
            "does not use" not in zoo_command(f"fit {line} --trainer.max_epochs 1 --out {name}").err
        )
        assert zoo.load(name).encoder.out_channels == 8
    with pytest.raises(zoo.UserError, match='name="Mine"'):
        zoo.register(GCN, hidden_channels=8, num_layers=2)


@pytest.mark.parametrize(
    ("module", "message"), [(Net(5), "does not run on 24"), (Net(24, cached=True), "cached")]
)
def test_a_module_that_cannot_serve_is_refused(module, message):
    with pytest.raises(zoo.UserError, match=message):
        fit(Toy(), zoo.NodeClassification(encoder=module))


def test_a_predictor_reads_its_data_once(monkeypatch):
    run = fit(Toy(), epochs=2)
    predictor, whole = zoo.Predictor(run.path), zoo.predict(run.path)
    monkeypatch.setattr(Toy, "load", None)
    monkeypatch.setattr(zoo.Source, "graph_at", None)
    for ids in (["4", "7"], ["59"]):
        expected = whole[whole.id.isin(ids)].reset_index(drop=True)
        pd.testing.assert_frame_equal(predictor.predict(ids), expected, atol=1e-5)
