"""The baselines, each against a calculation that shares no code with it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics import ndcg_score

import zoo
from tests.graph_sets import signal_frames
from tests.links import fit, link_frame
from tests.support import Toy
from zoo.graph import Graph

LINKS = link_frame().query("a != b")[["a", "b"]]
PAIRS = link_frame(seed=1, rows=60).query("a != b")[["a", "b"]]


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("CommonNeighbours", lambda g, ps: [(*p, len(nx.common_neighbors(g, *p))) for p in ps]),
        ("AdamicAdar", nx.adamic_adar_index),
        ("ResourceAllocation", nx.resource_allocation_index),
        ("Popularity", nx.preferential_attachment),
    ],
)
def test_link_heuristics_are_networkxs(method, reference):
    run = fit(zoo.LinkPrediction(method=getattr(zoo, method)()), zoo.GraphTables(LINKS))
    expected = reference(nx.Graph(LINKS.to_numpy().tolist()), PAIRS.to_numpy().tolist())
    found = zoo.predict(run.task, edges=LINKS, pairs=PAIRS).score
    assert found.tolist() == pytest.approx([score for *_, score in expected])


def purchases():
    """Each user comes once, and buys three items, the early numbers more often."""
    random, chances = np.random.default_rng(0), 0.8 ** np.arange(12)
    baskets = [random.choice(12, 3, False, chances / chances.sum()) for _ in range(500)]
    rows = [(f"u{day}", f"i{item}", day) for day, basket in enumerate(baskets) for item in basket]
    return pd.DataFrame(rows, columns=["user", "item", "day"])


def test_popularity_recommends_the_most_bought_to_users_with_no_history():
    rows = purchases()
    # The least bought item has the most tags, which are no purchases.
    tags = pd.DataFrame({"item": "i11", "tag": [f"t{n}" for n in range(900)]})
    edges = {"user:buys:item": rows, "item:has:tag": tags}
    task = zoo.LinkPrediction(method=zoo.Popularity(), top_k=3)
    run = fit(task, zoo.GraphTables(edges, time="day", links="buys"))
    counts, later = rows[rows.day < 350].item.value_counts(), rows[rows.day >= 400]
    truth = pd.crosstab(later.user, later.item).reindex(columns=counts.index, fill_value=0)
    expected = ndcg_score(truth, np.tile(counts, (len(truth), 1)), k=3)
    assert run.results["test"]["ndcg@3"] == pytest.approx(expected)
    users = {"user": pd.DataFrame({"id": [*rows.user.unique(), "newcomer"]})}
    lists = zoo.predict(run.task, ["newcomer"], top_k=3, edges=edges, nodes=users)
    assert lists.target.tolist() == rows.item.value_counts().index[:3].tolist()


def test_typed_popularity_counts_a_relations_answers_in_training():
    rows = link_frame().drop_duplicates(["a", "b"]).query("a < b")
    rows["part"] = np.array(["train", "train", "train", "val", "test"])[rows.day % 5]
    data = zoo.GraphTables(rows, relation="kind", directed=True, split="part")
    run = fit(zoo.LinkPrediction(method=zoo.Popularity()), data)
    counts = rows[rows.part == "train"].value_counts(["kind", "b"])
    expected = [counts.get(key, 0) for key in zip(rows.kind, rows.b, strict=True)]
    assert zoo.predict(run.task, edges=rows, pairs=rows).score.tolist() == expected


def test_label_propagation_is_the_closed_form():
    data = Toy(weighted=True)
    run = fit(zoo.NodeClassification(method=zoo.LabelPropagation(steps=200, alpha=0.8)), data)
    (source, target), matrix = data.problem.graph().edge_index, np.eye(60)
    matrix[target, source] = data.problem.graph().edge_weight.numpy()
    matrix /= np.sqrt(np.outer(matrix.sum(1), matrix.sum(1)))
    seeds = np.eye(3)[np.arange(60) % 3] * (np.arange(60) < 30)[:, None]
    spread = np.linalg.solve(np.eye(60) - 0.8 * matrix, seeds)
    reached = spread.sum(1) > 1e-12
    found = zoo.predict(run.task).filter(like="probability").to_numpy()
    np.testing.assert_allclose(found[reached], (spread.T / spread.sum(1)).T[reached], atol=1e-4)


def test_the_mean_label_is_the_share_of_each_class_in_training():
    run = fit(zoo.NodeClassification(method=zoo.MeanLabel()), Toy(labels="binary"))
    assert zoo.predict(run.task).probability_1.tolist() == pytest.approx([1 / 3] * 60)


def test_neighbour_trees_read_the_neighbours_mean_maximum_and_count():
    x, edges = torch.randn(20, 2), torch.randint(20, (2, 200)).unique(dim=1)
    sent = pd.DataFrame(x[edges[0]].numpy()).groupby(edges[1].numpy())
    expected = np.hstack([x.numpy(), sent.mean(), sent.max(), sent.size().to_frame()])
    found = zoo.NeighbourTrees().node_columns(Graph(x, edges), x)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_autoregression_is_least_squares_on_standardised_windows():
    frame, roads = signal_frames()
    data = zoo.SignalTables(frame, roads, window=3, horizon=1)
    run = fit(zoo.Forecasting(method=zoo.Autoregression(ridge=0)), data)
    values = frame.iloc[:, 1:].to_numpy()
    shift, spread = values[:168].mean(0), values[:168].std(0)
    scaled = (values - shift) / spread
    windows = np.lib.stride_tricks.sliding_window_view(scaled[:168], 4, 0).reshape(-1, 4)
    expected = LinearRegression().fit(windows[:, :3], windows[:, 3]).predict(scaled[-3:].T)
    found = zoo.predict(run.task, values=frame, edges=roads).prediction
    np.testing.assert_allclose(found, expected * spread + shift, atol=1e-3)
