from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.links import KINDS, fit, link_frame, link_tables
from tests.support import Toy, assert_same_weights, results, weights
from zoo.registry import create

HEURISTICS = ["CommonNeighbours", "AdamicAdar", "ResourceAllocation", "Popularity"]
MODELS = [
    *({"scorer": scorer} for scorer in ("dot", "bilinear", "mlp", "ncn")),
    {"scorer": "mlp", "pair_features": ["distance", "community"]},
    *({"method": {"class_path": name}} for name in HEURISTICS),
]


def link_task(arguments):
    return create({"class_path": "LinkPrediction", "init_args": arguments})


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_model_finds_the_groups(kind):
    data = link_tables(kind, link_frame(200, 1200, groups=20))
    scores = fit("LinkPrediction", data, 12).results["test"]
    assert scores["hits@10"] > 0.8 if kind == "typed" else scores["auroc"] > 0.85


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [*(("plain", arguments) for arguments in MODELS), *((kind, {}) for kind in KINDS[1:])],
    ids=str,
)
def test_on_a_random_graph_every_model_scores_chance(kind, arguments):
    data = link_tables(kind, link_frame(400, 4000, groups=1), test_size=0.3)
    scores = fit(link_task(arguments), data, 6).results["test"]
    # Four standard errors; chance for a rank among 400 is 0.016.
    assert scores["mrr"] < 0.023 if kind == "typed" else abs(scores["auroc"] - 0.5) < 0.047


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        *((kind, "LinkPrediction") for kind in KINDS),
        ("plain", "EdgePretraining"),
        ("directed", "EdgeRegression"),
        ("timed", "EdgeRegression"),
    ],
)
def test_other_test_answers_give_the_same_weights(kind, task):
    frame = link_frame(90, 600)
    frame["part"] = np.repeat(["train", "val", "test"], [400, 80, 120])
    changed = frame.copy()
    held_out = changed.part == "test"
    for column in ["amount", "rating"] + ["b"] * (task != "EdgeRegression"):
        changed.loc[held_out, column] = changed[column][held_out].to_numpy()[::-1]
    changed.loc[held_out, ["amount", "rating"]] *= 100
    options = {"split": "part", "edge_features": "amount", "label": "rating"}
    for name, rows in (("a", frame), ("b", changed)):
        encoder = zoo.PyGConv() if kind != "typed" else None
        fit(getattr(zoo, task)(encoder=encoder), link_tables(kind, rows, **options), out=name)
    assert_same_weights(
        *({k: v for k, v in weights(f"{n}/last.ckpt").items() if "extra" not in k} for n in "ab")
    )
    assert results("a")["test"] != results("b")["test"]


def test_the_future_does_not_reach_the_weights():
    frame = link_frame(300, 600).drop_duplicates(["a", "b"])
    frame = frame[frame.a < frame.b]
    changed = frame.copy()
    changed.iloc[-30:, 1] = [f"later{number}" for number in range(30)]
    for name, rows in (("a", frame), ("b", changed)):
        fit("LinkPrediction", link_tables("timed", rows), out=name)
    assert_same_weights(weights("a/last.ckpt"), weights("b/last.ckpt"))


@pytest.mark.parametrize("scorer", ["dot", "bilinear", "mlp", "ncn"])
@pytest.mark.parametrize("kind", ["plain", "directed"])
def test_a_score_depends_on_direction_only_in_a_directed_graph(scorer, kind):
    data = link_tables(kind)
    task, pairs = fit(zoo.LinkPrediction(scorer=scorer), data).task, torch.randint(60, (2, 20))
    scores = [
        task(data.problem.graph().replace(pair_index=each)) for each in (pairs, pairs.flip(0))
    ]
    assert torch.allclose(*scores, atol=1e-4) == (kind == "plain" or scorer == "dot")


def test_the_chosen_defaults_are_saved_and_repeat_the_run(zoo_command):
    link_frame().to_csv("links.csv", index=False)
    data = "--data GraphTables --data.edges links.csv --data.relation kind"
    zoo_command(f"fit --model LinkPrediction {data} --trainer.max_epochs 2 --out a")
    assert "scorer: complex" in Path("a/config.yaml").read_text()
    zoo_command("fit --config a/config.yaml --out b")
    assert results("a")["test"] == results("b")["test"]
    assert f"{results('a')['test']['mrr']:.4f}" in zoo_command("test --ckpt_path a").out
    error = zoo_command(f"fit --model LinkPrediction {data} --model.encoder.dropout 0.1", 2).err
    assert "--model.encoder NAME" in error


def test_a_resumed_run_ends_with_the_same_weights(zoo_command):
    fit("LinkPrediction", Toy(), 4, out="whole")
    fit("LinkPrediction", Toy(), 2, out="half")
    zoo_command("fit --ckpt_path half --out resumed --trainer.max_epochs 4")
    assert_same_weights(weights("whole/last.ckpt"), weights("resumed/last.ckpt"))


class TestPretraining:
    def test_it_serves_a_link_run_on_its_split_a_node_run_and_embed(self):
        run = fit("EdgePretraining", Toy(), out="pre")
        for task in (zoo.LinkPrediction, zoo.NodeClassification):
            tuned = fit(task(pretrained="pre", trainable_layers=0), Toy()).task
            assert_same_weights(tuned.encoder.state_dict(), run.task.encoder.state_dict())
        assert zoo.embed("pre").shape == (60, 1 + 128)

    @pytest.mark.parametrize("earlier", ["EdgePretraining", "NodeClassification"])
    def test_an_encoder_that_has_seen_held_out_links_is_refused(self, earlier):
        fit(earlier, Toy(split="random", split_index=1), out="pre")
        with pytest.raises(zoo.UserError, match="links were in the"):
            fit(zoo.LinkPrediction(pretrained="pre"), Toy())

    def test_an_edited_table_is_still_the_same_graph_but_another_is_not(self):
        fit("EdgePretraining", link_tables("plain", structure="degree"), out="pre")
        with pytest.raises(zoo.UserError, match="links were in the"):
            fit(zoo.LinkPrediction(pretrained="pre"), link_tables("plain", link_frame()[20:]))
        fit(
            zoo.LinkPrediction(pretrained="pre"), link_tables("plain", link_frame(groups=1, seed=1))
        )

    def test_a_run_is_not_tested_on_another_split(self, zoo_command):
        fit("LinkPrediction", Toy(), out="a")
        assert "links were in the" in zoo_command("test --ckpt_path a --data.split_index 1", 2).err

    def test_a_node_split_by_time_refuses_weights_from_its_future(self):
        nodes = pd.DataFrame({"id": [f"n{n}" for n in range(60)], "group": np.arange(60) % 3})
        options = {"nodes": nodes, "label": "group", "structure": "degree"}
        fit("EdgePretraining", link_tables("timed", **options), out="pre")
        with pytest.raises(zoo.UserError, match="after this split's training"):
            fit(
                zoo.NodeClassification(pretrained="pre"),
                link_tables("timed", split="time", **options),
            )


class TestEdgeLabels:
    @pytest.mark.parametrize("kind", KINDS)
    def test_a_rating_that_follows_its_target_is_learnt(self, kind):
        frame = link_frame(rows=800).assign(a=lambda rows: "u" + rows.a)
        tasks = [zoo.EdgeRegression(), zoo.EdgeRegression(method=zoo.MeanLabel())]
        runs = [fit(task, link_tables(kind, frame, label="rating"), 15) for task in tasks]
        assert runs[0].results["test"]["rmse"] < runs[1].results["test"]["rmse"] / 2

    def test_an_edges_own_features_are_read(self):
        frame = link_frame().assign(fraud=lambda rows: np.where(rows.amount > 0.5, "yes", "no"))
        data = link_tables("directed", frame, label="fraud", edge_features="amount")
        assert fit("EdgeClassification", data, 20).results["test"]["auroc"] > 0.9

    def test_a_label_that_is_listed_from_both_ends_or_as_a_weight_does_not_leak(self):
        frame = link_frame(400, 2000, groups=1).assign(noise=lambda rows: rows.amount.abs())
        frame = pd.concat([frame, frame.rename(columns={"a": "b", "b": "a"})])
        data = link_tables("directed", frame, label="noise", weight="noise")
        assert fit("EdgeRegression", data, 10).results["test"]["r2"] < 0.03


@pytest.mark.parametrize(
    ("task", "kind", "options", "message"),
    [
        (lambda: zoo.LinkPrediction(scorer="dot"), "typed", {}, "distmult or complex"),
        (lambda: zoo.LinkPrediction(scorer="complex"), "plain", {}, "one relation"),
        (lambda: zoo.LinkPrediction(scorer="ncn"), "bipartite", {}, "share no neighbours"),
        (lambda: zoo.LinkPrediction(method=zoo.AdamicAdar()), "typed", {}, "can: Popularity"),
        (lambda: zoo.LinkPrediction(method=zoo.LabelPropagation()), "plain", {}, "cannot predict"),
        (lambda: zoo.LinkPrediction(scorer="dot", pair_features="distance"), "plain", {}, "mlp"),
        (zoo.EdgeRegression, "plain", {}, "--data.label"),
        (zoo.EdgeRegression, "plain", {"label": "stars"}, "no column 'stars'"),
        (zoo.EdgeRegression, "plain", {"label": "kind"}, "row 1"),
        (zoo.EdgeRegression, "plain", {"label": 5, "edge_features": "Rating"}, "is the label"),
        (zoo.EdgeRegression, "plain", {"label": "rating", "edge_features": -1}, "is the label"),
        (zoo.EdgeClassification, "typed", {"label": "kind"}, "is the label"),
    ],
)
def test_a_mismatch_is_refused(task, kind, options, message):
    with pytest.raises(zoo.UserError, match=message):
        fit(task(), link_tables(kind, **options))
