import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import zoo
from tests.analysis.communities import MARKUP, communities, named, tables
from tests.graph_sets import Shapes, signal_frames
from tests.links import link_tables
from tests.pairs import pair_frames
from tests.support import Toy, needs_data


def test_a_healthy_graph_raises_no_alarm_and_helps(zoo_command):
    nodes, edges = communities()
    nodes.to_csv("n.csv", index=False)
    edges.to_csv("e.csv", index=False)
    printed = zoo_command(
        "inspect --data GraphTables --data.nodes n.csv --data.edges e.csv --data.label kind"
    ).out
    found = json.loads(Path("checkup/inspection.json").read_text())
    pairs = {frozenset(pair) for pair in edges.to_numpy() if pair[0] != pair[1]}
    assert [found[name] for name in ("nodes", "edges", "isolated", "components")] == [
        900,
        len(pairs),
        0,
        1,
    ]
    assert found["findings"] == []
    assert found["adjusted_homophily"] == pytest.approx(0.8, abs=0.05)
    assert "The graph helps" in printed
    assert MARKUP not in Path("checkup/report.html").read_text()


def strict_join(nodes, edges):
    return nodes, edges[edges.isin(set(nodes.id[360:])).all(axis=1)]


def island(nodes, edges):
    apart = edges.isin(set(nodes.id[:40])).any(axis=1)
    ring = pd.DataFrame({"a": nodes.id[:39].to_numpy(), "b": nodes.id[1:40].to_numpy()})
    return nodes.assign(kind=nodes.kind.where(nodes.index >= 40, "far")), pd.concat(
        [edges[~apart], ring]
    )


FAULTS = {
    "isolated_nodes": strict_join,
    "no_signal_in_edges": lambda n, e: (
        n,
        e.assign(b=np.random.default_rng(0).permutation([*e.b])),
    ),
    "leaked_label": lambda n, e: (n.assign(outcome=n.kind.str.upper()), e),
    "confined_class": island,
    "hub": lambda n, e: (n, pd.concat([e, pd.DataFrame({"a": n.id, "b": n.id[0]})])),
    "duplicate_edges": lambda n, e: (n, pd.concat([e, e[:1000]])),
    "self_loops": lambda n, e: (n, pd.concat([e, pd.DataFrame({"a": n.id, "b": n.id})])),
    "missing_features": lambda n, e: (n.assign(x0=n.x0.where(n.index % 4 == 0)), e),
    "few_labels": lambda n, e: (n.assign(kind=n.kind.where(n.index > 7, "rare")), e),
    "edge_weights": lambda n, e: (n, e.assign(weight=1e6 + e.index)),
    "little_to_learn_from": lambda n, e: (n, e[:850]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(fault):
    found = zoo.inspect(tables(*FAULTS[fault](*communities())))
    assert fault in named(found)
    assert found.get("leaking_features") == (["outcome"] if fault == "leaked_label" else None)
    assert fault != "isolated_nodes" or found["isolated"] >= 360


def test_a_number_that_gives_a_regression_away_is_named():
    nodes, edges = communities()
    nodes = nodes.assign(kind=nodes.x0 * 3 + nodes.x1, later=np.exp(nodes.x0 + nodes.x1 / 3))
    found = zoo.inspect(tables(nodes, edges))
    assert found["leaking_features"] == ["later"]
    assert "NodeRegression" in found["first_try"]


def test_faults_of_tensors_are_named(monkeypatch):
    source = Toy().load()
    source.splits["val"][:5] = True
    source.graph.x = source.graph.x * torch.logspace(0, 6, 24)
    monkeypatch.setattr(Toy, "load", lambda _: source)
    assert named(zoo.inspect(Toy())) >= {"split_overlap", "badly_scaled", "one_way_edges"}


def test_no_test_label_is_read():
    assert zoo.inspect(Toy()) == zoo.inspect(Toy(wrong_test_labels=True))


@pytest.mark.parametrize(
    ("data", "fact"),
    [
        (lambda: link_tables("typed"), "relations"),
        (lambda: link_tables("plain", label="kind"), "classes"),
        (lambda: Toy(labels="multilabel"), "baselines"),
        (Shapes, "baselines"),
        (lambda: zoo.SignalTables(*signal_frames()), "neighbours_correlation"),
        (lambda: zoo.GraphPair(**pair_frames()), "graphs"),
    ],
)
def test_every_shape_is_inspected(data, fact):
    found = zoo.inspect(data(), "out")
    assert found[fact]
    assert found["edges"] > 0
    assert json.loads(Path("out/inspection.json").read_text()) == found


@needs_data
def test_coras_edges_help_until_they_are_shuffled():
    assert zoo.inspect(zoo.Planetoid("Cora"))["graph_helps"]
    data = zoo.Planetoid("Cora")
    data.source.graph.edge_index = torch.randperm(2708)[data.source.graph.edge_index]
    assert not zoo.inspect(data)["graph_helps"]


@pytest.mark.parametrize("labels", ["class", "binary", "multilabel", "values"])
def test_a_checkpoint_of_trees_predicts_as_scikit_learn_does(monkeypatch, labels):
    models = []
    for kind in (HistGradientBoostingClassifier, HistGradientBoostingRegressor):
        monkeypatch.setattr(kind, "fit", lambda *a, fit=kind.fit: models.append(a[0]) or fit(*a))
    task = zoo.NodeRegression if labels == "values" else zoo.NodeClassification
    run = zoo.fit(model=task(method=zoo.BoostedTrees()), data=(data := Toy(labels=labels)))
    found, x = (
        zoo.load(run.path).method.score(
            data.problem.graph().replace(target_index=torch.arange(60))
        ),
        data.problem.graph().x.numpy(),
    )
    if labels == "values":
        expected = np.stack([model.predict(x) for model in models], 1)
    else:
        expected = np.hstack([model.predict_proba(x)[:, len(models) - 1 :] for model in models])
    np.testing.assert_allclose(found, expected, atol=1e-4)
