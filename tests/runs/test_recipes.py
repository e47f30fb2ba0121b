import pytest
import yaml

import zoo
from tests.graph_sets import molecule_frame, signal_frames
from tests.links import link_tables
from tests.models.test_contract import BUILT_IN
from tests.pairs import pair_frames
from tests.support import Toy
from zoo.runs.arguments import values
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.many.suite import suite_entries
from zoo.runs.recipes import recipe_file, recipe_names, suite_names

PAIR = zoo.GraphPair(**pair_frames(60, 200)).load()
MOLECULES = molecule_frame().assign(y=lambda rows: rows.oxygens // 2)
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


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_runs_on_tiny_data(name, monkeypatch):
    assert_no_key_repeats(yaml.compose(recipe_file(name).read_text()))
    for source in (zoo.Planetoid, zoo.Heterophilous, zoo.Digits):
        monkeypatch.setattr(source, "load", lambda _: Toy().load())
    monkeypatch.setattr(zoo.Triples, "load", lambda _: link_tables("typed").load())
    for source in (zoo.TUDataset, zoo.MoleculeNet):
        monkeypatch.setattr(source, "load", lambda _: zoo.Smiles(MOLECULES, label="y").load())
    monkeypatch.setattr(zoo.GraphPair, "load", lambda _: PAIR)
    signals = zoo.SignalTables(*signal_frames(100)).source
    monkeypatch.setattr(zoo.SignalTables, "source", signals)
    results = zoo.fit(name, trainer={"max_epochs": 2}).results
    assert results["val"][results["monitor"].removeprefix("val/")] >= 0
    # A range of degrees may be empty in one part.
    assert {
        name for name in results["test"].keys() ^ results["val"] if "degree" not in name
    } == set()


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
