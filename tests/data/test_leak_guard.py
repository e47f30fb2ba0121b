"""Weights are not scored on what they were trained on, however the labels are respelt."""

import numpy as np
import pandas as pd
import pytest

import zoo
from tests.graph_sets import molecule_frame
from tests.links import fit, link_frame

RANDOM = np.random.default_rng(0)
NODES = pd.DataFrame({"id": [f"n{n}" for n in range(300)], "x": RANDOM.normal(size=300)})
CLASSES, VALUES = RANDOM.integers(4, size=300), RANDOM.normal(size=300)
EDGES = link_frame(300, 900)[["a", "b"]]


def on_nodes(labels, split_index, **options):
    data = zoo.GraphTables(EDGES, NODES.assign(y=labels), label="y", split_index=split_index)
    task = zoo.NodeRegression if labels.dtype == float else zoo.NodeClassification
    return fit(task(**options), data, 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CLASSES, np.array([*"dbca"])[CLASSES]),
        (CLASSES, (CLASSES + 1) % 4),
        (CLASSES, CLASSES // 2),
        (CLASSES // 2, CLASSES),
        (CLASSES, np.where(np.arange(300) % 20, CLASSES + 5, 5)),
        (CLASSES, CLASSES * 1.5),
        (VALUES, 32 - 1.8 * VALUES),
        (VALUES, np.exp(VALUES)),
        (VALUES, VALUES > 0.3),
    ],
    ids=["named", "permuted", "merged", "divided", "mended", "numbers", "units", "log", "cut"],
)
def test_the_same_labels_in_another_form(before, after):
    with pytest.raises(zoo.UserError, match="were in the"):
        on_nodes(after, 1, pretrained=on_nodes(before, 0).path)


@pytest.mark.parametrize("labels", [CLASSES, VALUES])
def test_unrelated_labels_under_the_same_ids_are_no_leak(labels):
    later = on_nodes(labels[::-1], 1, pretrained=on_nodes(labels, 0).path)
    assert len(later.task.lineage) == 2


def test_renamed_classes_of_molecules_in_another_table():
    rows = molecule_frame()
    first = fit("GraphClassification", zoo.Smiles(rows, label="oxygens", split="random"), 1)
    renamed = rows[1:].assign(oxygens=lambda rows: rows.oxygens.map(dict(enumerate("wxyz"))))
    data = zoo.Smiles(renamed, label="oxygens", split="random", split_index=1)
    with pytest.raises(zoo.UserError, match="were in the"):
        fit(zoo.GraphClassification(pretrained=first.path), data, 1)


@pytest.mark.parametrize(
    ("task", "label"), [(zoo.LinkPrediction, None), (zoo.EdgeRegression, "rating")]
)
def test_renamed_relations(task, label):
    def tables(rows, index):
        return zoo.GraphTables(rows, relation="kind", label=label, split_index=index)

    rows = link_frame()
    first = fit(task(encoder=zoo.GCN()), tables(rows, 0), 1)
    renamed = rows.assign(kind=rows.kind + " well")
    fit(task(pretrained=first.path), tables(renamed, 0), 1)
    with pytest.raises(zoo.UserError, match="were in the"):
        fit(task(pretrained=first.path), tables(renamed, 1), 1)
