"""Scorers, read-outs, metrics, losses and samplers of a user's own."""

import inspect
from pathlib import Path

import pandas as pd
import pytest
import torch

import zoo
from tests.combinations import CELLS, LINKS
from tests.support import TOY, results
from zoo import registry
from zoo.plugins import load_plugin

PLUGIN = """
import torch
import zoo

@zoo.register
class Distance(zoo.Scorer):
    def forward(self, graph, z, pairs, relations):
        return -(z[pairs[0]] - z[pairs[1]]).square().sum(1)

@zoo.register
class Shifted(zoo.Scorer):
    typed = True
    def build(self, width, info):
        self.shifts = torch.nn.Embedding(2 * len(info.link_types), width)
    def forward(self, graph, z, pairs, relations):
        return -(z[pairs[0]] + self.shifts(relations) - z[pairs[1]]).square().sum(1)

@zoo.register
class FirstNode(zoo.Readout):
    def forward(self, graph, h):
        return h[graph.ptr[:-1]]

@zoo.register
class Worst(zoo.Metric):
    direction = "min"
    def classes(self, probabilities, labels):
        return 1 - probabilities.gather(1, labels[:, None]).min()
    def values(self, predicted, true):
        return (predicted - true).abs().max()
    def ranks(self, ranks):
        return ranks.max()

@zoo.register
class Seven(zoo.Loss):
    def classes(self, logits, labels):
        return 7 + 0 * logits.sum(1)
    def values(self, predicted, true):
        return 7 + 0 * predicted
    def pairs(self, links, negatives):
        return 7 + 0 * links

@zoo.register
class Alone(zoo.Sampler):
    def nodes(self, seeds, generator):
        return seeds[:0]

@zoo.register
class Last(zoo.NegativeSampler):
    keeps_source = True
    def draw(self, pool, end, sources, generator):
        return pool.nodes[end][-1].expand(len(sources))
"""


@pytest.fixture(autouse=True)
def _plugin(_sandbox):
    Path("mine.py").write_text(PLUGIN)
    load_plugin("mine.py")


def fit(cell, changes=None, **options):
    task, data, arguments = CELLS[cell]
    if cell == "Alignment":
        options["encoder"] = zoo.RGCN()
    module = getattr(zoo, data)(**arguments | (changes or {}))
    return zoo.fit(
        model=getattr(zoo, task)(**options), data=module, trainer={"max_epochs": 3}
    ), module


def test_a_scorer_scores_the_pairs():
    run, arguments = fit("Links", scorer="Distance")[0], CELLS["Links"][2]
    z = zoo.embed(run.path, **arguments).set_index("id")
    found = zoo.predict(run.path, pairs=LINKS[["a", "b"]][:9], **arguments)
    gaps = z.loc[found.source].to_numpy() - z.loc[found.target].to_numpy()
    assert found.score.tolist() == pytest.approx(-(gaps**2).sum(1), rel=1e-3)
    assert run.task.hparams.scorer == "distance"


def test_a_typed_scorer_ranks_every_node():
    run = fit("Typed links", scorer="shifted")[0]
    assert zoo.load(run.path).scorer.shifts.num_embeddings == 2 * LINKS.kind.nunique()
    assert zoo.predict(run.path, top_k=2, **CELLS["Typed links"][2])["rank"].max() == 2


def test_a_readout_pools():
    run, data = fit("Graph values", readout="first_node")
    (batch,), task = data.val_dataloader(), run.task
    assert torch.equal(task.embed(batch), task.hidden(task.encoder(batch)[batch.ptr[:-1]]))


@pytest.mark.parametrize(
    "cell", ["Node classes", "Graph values", "Forecasts", "Links", "Typed links", "Alignment"]
)
def test_a_metric_selects_the_epoch_by_its_direction(cell):
    run = fit(cell, monitor="worst")[0]
    curve = pd.read_csv(run.path / "metrics.csv")["val/worst"]
    assert run.results["best_epoch"] == curve.idxmin()
    assert run.results["directions"]["worst"] == "min"
    assert run.results["test"]["worst"] >= run.results["test"].get("rmse", 0) or cell == "Links"


def test_a_metric_gets_values_in_the_users_units():
    run, data = fit("Node values", metrics="worst")
    rows, labels = data.problem.examples.parts["test"], data.problem.examples.labels
    table = zoo.predict(run.path, **CELLS["Node values"][2]).set_index("id")
    predicted = table.prediction[data.source.ids.names(rows)].to_numpy()
    assert run.results["test"]["worst"] == pytest.approx(
        abs(predicted - labels.values[rows, 0].numpy()).max()
    )


def test_a_cut_off_follows_the_name():
    scores = fit("Links", metrics=["hits@3", "hits@1000"])[0].results["test"]
    assert scores["hits@1"] <= scores["hits@3"] <= scores["hits@10"] <= scores["hits@1000"] == 1


@pytest.mark.parametrize("cell", ["Node classes", "Edge values", "Forecasts", "Links", "Alignment"])
def test_a_loss_is_what_trains(cell):
    run = fit(cell, criterion="seven")[0]
    assert pd.read_csv(run.path / "metrics.csv")["train/loss"].tolist() == pytest.approx([7] * 3)


@pytest.mark.parametrize("cell", ["Node classes", "Links"])
def test_a_sampler_cuts_the_batches(cell):
    data = fit(cell, {"sampler": "alone", "batch_size": 4})[1]
    assert max(batch.num_nodes for batch in data.train_dataloader()) <= (
        8 if cell == "Links" else 4
    )


def test_a_negative_sampler_draws_the_negatives_but_never_a_link():
    data = fit("Links", negatives="last")[1]
    (batch,) = data.train_dataloader()
    sources, targets = batch.pair_index[:, batch.y == 0]
    links, last = (
        data.source.links.ends[:, data.problem.examples.parts["train"]],
        batch.num_nodes - 1,
    )
    is_barred = torch.isin(sources, links[0, links[1] == last]) | (sources == last)
    assert is_barred.any()
    assert (targets[~is_barred] == last).all()
    assert (targets[is_barred] != last).all()


def test_they_are_listed_and_a_checkpoint_asks_for_them(zoo_command):
    listed = zoo_command("list --plugin mine.py").out
    assert all(
        f"  {name}" in listed
        for name in ("distance", "first_node", "worst", "seven", "alone", "last", "ncn")
    )
    assert "first_node" in zoo_command("describe GraphRegression --plugin mine.py").out
    zoo_command(f"fit {TOY} --model.metrics worst --out a")
    assert "worst" in results("a")["test"]
    del registry._SMALL_PARTS["metric", "worst"]
    assert "add --plugin" in zoo_command("test --ckpt_path a", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model.criterion mse", "These do: cross_entropy, seven"),
        ("--model.criterion seven --model.label_smoothing 0.1", "options of cross_entropy"),
        ("--model.metrics mrr", "cannot score this task"),
        ("--model.metrics wurst", "Did you mean worst?"),
        ("--data.sampler alon", "Did you mean alone?"),
    ],
)
def test_one_that_does_not_suit_is_refused(zoo_command, options, message):
    assert message in zoo_command(f"fit {TOY} {options}", status=2).err


def test_options_are_keyword_only():
    """But for what is read, and a task's encoder."""
    inputs = {"name", "root", "dataset", "data", "path", "encoder", "edges", "nodes", "graphs"}
    inputs |= {"values", "train", "val", "test", "args"}
    for cls in registry.parts().values():
        options = registry.parameters(cls).values() if cls.__module__.startswith("zoo.") else ()
        assert {p.name for p in options if p.kind != inspect.Parameter.KEYWORD_ONLY} <= inputs, cls
