import pandas as pd
import pytest
import torch
import yaml

import zoo
from tests.graph_sets import molecule_frame, signal_frames
from tests.links import link_frame, link_tables
from tests.models.test_contract import BUILT_IN
from tests.pairs import pair_frames
from zoo.runs.arguments import values
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.many.suite import suite_entries
from zoo.runs.recipes import recipe_file, recipe_names, suite_names

PAIR = zoo.GraphPair(**pair_frames(100, 600)).load()
MOLECULES = molecule_frame().assign(y=lambda rows: rows.oxygens // 2)
EPOCHS = 30
# What a recipe must score on the easy data. Beside each, what guessing or a constant gets.
LEARNT = {
    ("node", "accuracy"): (0.9, 1),  # 0.33
    ("link", "auroc"): (0.75, 1),  # 0.5
    ("link", "mrr"): (0.25, 1),  # 0.06
    ("graph", "auroc"): (0.9, 1),  # 0.5
    ("graph", "rmse"): (0, 0.3),  # 0.5
    ("signal", "mae"): (0, 1.8),  # 3.1, by the last reading
    ("alignment", "hits@1_all"): (0.5, 1),  # 0.05
    ("alignment", "auroc"): (0.7, 1),  # 0.5
}
# These are for other tasks, on whose leaderboards they stand.
NOT_FOR_NODES = {
    "Embeddings",
    "LightGCN",
    "GINE",
    "MPNN",
    "GENConv",
    "TGCN",
    "STDiffusion",
    "RGCN",
    "CompGCN",
    "DualAMN",
    "GraphBert",
}


def assert_no_key_repeats(node):
    if isinstance(node, yaml.MappingNode):
        keys = [key.value for key, _ in node.value]
        assert len(keys) == len(set(keys))
        for _, value in node.value:
            assert_no_key_repeats(value)


def communities(_):
    """Three, which both the edges and the words tell apart."""
    generator, node = torch.Generator().manual_seed(0), torch.arange(150)
    same_words, same_group = (node[:, None] % 3 == other % 3 for other in (node[:24], node))
    x = torch.rand(150, 24, generator=generator) < torch.where(same_words, 0.6, 0.03)
    linked = torch.rand(150, 150, generator=generator) < torch.where(same_group, 0.08, 0.001)
    return zoo.Source(zoo.Graph(x.float(), (linked | linked.T).nonzero().T), node % 3)


@pytest.fixture
def _easy_data(monkeypatch):
    for source in (zoo.Planetoid, zoo.Heterophilous, zoo.Digits):
        monkeypatch.setattr(source, "load", communities)
    triples = link_frame(90, 1200, groups=9)
    monkeypatch.setattr(zoo.Triples, "load", lambda _: link_tables("typed", triples).load())
    for source in (zoo.TUDataset, zoo.MoleculeNet):
        monkeypatch.setattr(source, "load", lambda _: zoo.Smiles(MOLECULES, label="y").load())
    monkeypatch.setattr(zoo.GraphPair, "load", lambda _: PAIR)
    monkeypatch.setattr(zoo.SignalTables, "source", zoo.SignalTables(*signal_frames()).source)


@pytest.mark.usefixtures("_easy_data")
@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_learns(name):
    assert_no_key_repeats(yaml.compose(recipe_file(name).read_text()))
    run = zoo.fit(name, trainer={"max_epochs": EPOCHS})
    scores, metric = run.results["test"], run.results["monitor"].removeprefix("val/")
    # A range of degrees may be empty in one part.
    assert all("degree" in name for name in scores.keys() ^ run.results["val"])
    if metric != "loss":
        low, high = LEARNT[name.split("/")[0], metric]
        assert low <= scores[metric] <= high
    if run.task.encoder is not None:
        # Some encoders score well untrained, so training must also have gained on validation.
        curves = pd.read_csv(run.path / "metrics.csv")
        curve = curves["val/loss"] if "val/loss" in curves else curves["train/loss"]
        assert curve.min() < 0.95 * curve[0]


@pytest.mark.parametrize("dataset", ["cora", "citeseer", "pubmed", "minesweeper", "tolokers"])
def test_every_encoder_has_a_recipe(dataset):
    texts = [recipe_file(name).read_text() for name in recipe_names() if f"node/{dataset}/" in name]
    assert all(
        any(f"class_path: {name}\n" in text for text in texts)
        for name in BUILT_IN
        if name not in NOT_FOR_NODES
    )


@pytest.mark.parametrize("suite", suite_names())
def test_every_suite_names_real_recipes_and_options(suite):
    entries = suite_entries(suite, [], {})
    assert {name for entry in entries for name in values(entry.options, "config")} <= set(
        recipe_names()
    )
    assert all(isinstance(ZooCLI(entry.on_split(None)).model, zoo.Task) for entry in entries[::5])
