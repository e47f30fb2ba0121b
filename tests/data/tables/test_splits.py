import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.support import assert_same_weights, named_edges

NODE = np.arange(50)
NODES = pd.DataFrame(
    {"id": [f"n{i:02}" for i in NODE], "size": np.sin(NODE), "day": NODE // 2, "kind": NODE % 2}
)
EDGES = pd.DataFrame({"a": NODES.id[:-2].array, "b": NODES.id[2:].array, "day": NODE[2:] // 2})


def parts(tables, nodes=NODES, edges=EDGES, **options):
    data = tables("classes", nodes=nodes, edges=edges, label="kind", **options)
    return [part.tolist() for part in data.problem.examples.parts.values()]


def test_by_a_column(tables):
    nodes = NODES.assign(part=["Train"] * 20 + ["validation"] * 10 + ["TEST"] * 5 + [None] * 15)
    assert parts(tables, nodes, split="part") == [[*range(20)], [*range(20, 30)], [*range(30, 35)]]
    train, val, _ = parts(tables, nodes.replace("validation", "train"), split="part")
    assert (sorted(train + val), len(val)) == ([*range(30)], 6)
    with pytest.raises(zoo.UserError, match="not understood: row 31"):
        parts(tables, nodes.replace("TEST", "tset"), split="part")


def test_by_group(tables):
    days = [set(NODES.day[part]) for part in parts(tables, group="day")]
    assert [len(each) for each in days] == [15, 5, 5]
    assert len(set.union(*days)) == 25


def test_the_rows_order_does_not_change_a_random_split(tables):
    assert parts(tables) == parts(tables, NODES.sample(frac=1, random_state=0))


def test_by_time_each_stage_sees_only_its_past(tables):
    late = pd.concat([EDGES, pd.DataFrame([["n00", "n01", 24]], columns=EDGES.columns)])
    data = tables("classes", nodes=NODES, edges=late, label="kind", time="day")
    assert [part.tolist() for part in data.problem.examples.parts.values()] == [
        [*range(a, b)] for a, b in ((0, 30), (30, 40), (40, 50))
    ]
    loaders = (data.train_dataloader(), data.val_dataloader(), data.test_dataloader())
    graphs = [next(iter(loader)) for loader in loaders]
    assert [graph.num_nodes for graph in graphs] == [30, 40, 50]
    assert [("n00", "n01") in named_edges(data, graph=g) for g in graphs] == [False, False, True]
    assert graphs[0].x.mean() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("building", [{"knn": 2}, {"shared_key": "site"}, {"rewire": "diffusion"}])
def test_the_future_does_not_reach_the_weights(building):
    def trained(nodes, edges):
        data = zoo.GraphTables(
            edges, nodes, label="kind", time="day", structure="pagerank", **building
        )
        task = zoo.NodeClassification(encoder=zoo.GCN(norm="batch"), consistency=1)
        return zoo.fit(model=task, data=data, trainer={"max_epochs": 3}).task.state_dict()

    nodes, future = NODES.assign(site=NODE % 7), NODE >= 40
    changed = nodes.copy()
    changed.loc[future, ["size", "kind", "site"]] = [[1000, 1, 3]]
    more = pd.concat(
        [EDGES, pd.DataFrame([["n00", "n49", 24], ["n02", "n07", 23]], columns=EDGES.columns)]
    )
    assert_same_weights(trained(nodes, EDGES), trained(changed, more))


def test_a_class_too_small_to_split_trains_and_is_named(caplog):
    nodes = NODES.assign(kind=["rare", *NODES.kind[1:]])
    data = zoo.GraphTables(EDGES, nodes, label="kind")
    zoo.NodeClassification().attach(data)
    assert torch.isin(0, data.problem.examples.parts["train"])
    assert "1 classes are too rare to have any test nodes: rare" in caplog.text
