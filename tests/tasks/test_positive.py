"""Which of two classes `ap` is for."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import zoo
from tests.graph_sets import molecule_frame
from tests.links import fit, link_frame
from tests.support import Toy, results


def tables(rare, common):
    """Noise, of which a tenth is of the rare class."""
    random, node = np.random.default_rng(0), np.arange(400)
    nodes = pd.DataFrame({"id": node, "x": random.normal(size=400)})
    nodes["status"] = np.where(node % 10 == 0, rare, common)
    nodes["part"] = np.array(["train", "train", "val", "test"])[node // 100]
    nodes.to_csv("nodes.csv", index=False)
    pd.DataFrame(random.integers(400, size=(900, 2)), columns=["source", "target"]).to_csv(
        "edges.csv", index=False
    )
    return nodes


FIT = (
    "fit --model NodeClassification --data GraphTables --data.nodes nodes.csv --data.edges "
    "edges.csv --data.label status --data.split part --trainer.max_epochs 2 --out run"
)


@pytest.mark.parametrize(
    ("rare", "common", "option", "positive"),
    [
        ("fraud", "legit", "", "fraud"),
        ("spam", "ham", "", "spam"),
        ("1", "2", "", "1"),
        ("0", "1", "", "1"),
        ("-1", "1", "--data.unknown_labels []", "1"),
        ("No", "Yes", "", "Yes"),
        ("FALSE", "TRUE", "", "TRUE"),
        ("fraud", "legit", "--model.positive LEGIT", "legit"),
        ("0", "1", "--model.positive 0", "0"),
        ("no", "yes", "--config no.yaml", "no"),
    ],
)
def test_ap_is_for_the_class_that_is_named(zoo_command, tmp_path, rare, common, option, positive):
    (tmp_path / "no.yaml").write_text(
        "model: {class_path: NodeClassification, init_args: {positive: no}}"
    )
    tested = tables(rare, common)[300:]
    assert f"ap is for the class {positive}." in zoo_command(f"{FIT} {option}").out
    chances = zoo.predict("run")[f"probability_{positive}"][300:]
    expected = average_precision_score(tested.status == positive, chances)
    assert results("run")["positive"] == positive
    assert results("run")["test"]["ap"] == pytest.approx(expected, abs=1e-4)
    again = zoo_command("test --ckpt_path run").out
    assert f"{expected:.4f}" in again
    assert f"ap is for the class {positive}." in again


def test_the_class_stays_that_of_training_when_later_labels_have_another_majority(zoo_command):
    nodes = tables("fraud", "legit")
    zoo_command(FIT)
    nodes.assign(status=np.where(nodes.status == "fraud", "legit", "fraud")).to_csv(
        "nodes.csv", index=False
    )
    assert "the class fraud" in zoo_command("test --ckpt_path run").out


def test_edges_and_graphs_take_the_rarer_class_too():
    links = link_frame().assign(kind=lambda rows: np.where(rows.day % 5, "fine", "bad"))
    assert fit("EdgeClassification", zoo.GraphTables(links, label="kind")).task.positive == "bad"
    molecules = molecule_frame().assign(y=lambda rows: np.where(rows.oxygens, "inert", "active"))
    run = fit("GraphClassification", zoo.Smiles(molecules, label="y", split="random"))
    assert run.results["positive"] == "active"


@pytest.mark.parametrize(
    ("labels", "message"),
    [("binary", "no class .* 'x'"), ("class", "two classes"), ("multilabel", "two classes")],
)
def test_a_class_that_cannot_be_positive_is_refused(labels, message):
    with pytest.raises(zoo.UserError, match=message):
        fit(zoo.NodeClassification(positive="x"), Toy(labels=labels))
