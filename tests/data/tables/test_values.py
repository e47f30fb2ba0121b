"""A cell means what its writer meant, in training and again in prediction."""

import numpy as np
import pandas as pd
import pytest
import torch

import zoo

EDGES = pd.DataFrame({"source": range(30), "target": np.roll(range(30), 1)})


def nodes(**columns):
    cycled = {name: [cells[n % len(cells)] for n in range(30)] for name, cells in columns.items()}
    return pd.DataFrame({"id": range(30), **cycled})


def bound(tables, target=None, options=None, separator=",", **columns):
    text = nodes(**columns).to_csv(index=False, sep=separator)
    return tables(target, nodes=text, edges=EDGES, structure=[], **options or {})


def labels(tables, cells, target="classes", **options):
    data = bound(tables, options={"label": "y"} | options, y=cells)
    found = data.source.read_labels(target)
    first = [data.source.node_ids.text.to_pylist().index(str(n)) for n in range(len(cells))]
    return found.values[first].tolist(), found.names


@pytest.mark.parametrize("word", ["unknown", "?", "Unlabeled"])
def test_a_word_among_numbered_classes_is_no_label(tables, word):
    assert labels(tables, ["1", word, "2"]) == ([0, -1, 1], ("1", "2"))


@pytest.mark.parametrize("cells", [["cat", "unknown", "dog"], ["0", "-1", "1"]])
def test_a_label_that_could_be_a_class_or_none_needs_the_option(tables, cells):
    with pytest.raises(zoo.UserError, match="unknown_labels"):
        labels(tables, cells)
    assert labels(tables, cells, unknown_labels=[cells[1]])[0] == [0, -1, 1]
    assert len(labels(tables, cells, unknown_labels=[])[1]) == 3


def test_two_forms_of_an_accent_are_one_class(tables):
    assert labels(tables, ["caf\u00e9", "bar", "cafe\u0301"])[0] == [1, 0, 1]


def test_minus_one_is_a_class_of_two(tables):
    assert labels(tables, [1, -1]) == ([1, 0], ("-1", "1"))


@pytest.mark.parametrize(
    "cells", [["a|b", "b", "c|a"], ["a; b", "b", "c;a", "a"], ["['a', 'b']", "['b']", "['c', 'a']"]]
)
def test_a_list_of_labels_in_a_cell(tables, cells):
    values, names = labels(tables, cells)
    assert (values[:3], names) == ([[1, 1, 0], [0, 1, 0], [1, 0, 1]], ("a", "b", "c"))


def test_a_class_may_have_a_comma_in_its_name(tables):
    assert labels(tables, ["Arts, crafts", "Law"])[1] == ("Arts, crafts", "Law")


def test_labels_spread_over_ragged_columns_are_refused(tables):
    text = "".join(f"{n} {n % 3}{f' {(n + 1) % 3}' * (n % 2)}\n" for n in range(30))
    with pytest.raises(zoo.UserError, match="several labels"):
        tables(nodes=text, edges=EDGES, label=1)


def test_a_bound_counts_as_its_limit(tables, caplog):
    assert labels(tables, ["<0.5", "2", ">= 9"], "values")[0] == [[0.5], [2], [9]]
    assert "20 values of y are bounds" in caplog.text


def test_masks_are_the_split_and_no_features(tables):
    masks = {"train_mask": [1, 0, 0], "val_mask": [0, 1, 0], "test_mask": [False, False, True]}
    data = bound(tables, "classes", {"label": "y"}, y="ab", x=[1.5, 2], **masks)
    ids = torch.tensor([*map(int, data.source.node_ids.text.to_pylist())])
    assert [(ids[part] % 3).tolist() for part in data.problem.examples.parts.values()] == [
        [number] * 10 for number in range(3)
    ]
    assert data.problem.graph().x.size(1) == 1


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (["20240131", "20230704", "20221225"], ["2024-01-31", "2023-07-04", "2022-12-25"]),
        (["2024年1月31日", "2023年7月4日"], ["2024-01-31", "2023-07-04"]),
        (["1.5万", "３００元", "¥2亿"], [15000, 300, 2e8]),
        (["[0.5, 1]", "[2, -3.5]", "[1e-1, 0]"], None),
        (["0.5 1.0", "2.0 -3.5", "0.1 0.0"], None),
    ],
)
def test_features_in_other_spellings(tables, written, plain):
    columns = {"x": plain} if plain else {"x": [0.5, 2, 0.1], "z": [1, -3.5, 0]}
    torch.testing.assert_close(
        bound(tables, x=written).problem.graph().x, bound(tables, **columns).problem.graph().x
    )


def test_a_key_of_another_table_is_no_number(tables):
    assert bound(tables, store_id=[12, 40, 700]).problem.graph().x.unique().tolist() == [0, 1]


def test_a_full_stop_between_semicolons_may_group_digits(tables):
    with pytest.raises(zoo.UserError, match=r"--data.decimal"):
        bound(tables, separator=";", x=["5.161", "179"])


def test_a_total_in_chinese_is_no_node(tables):
    with pytest.raises(zoo.UserError, match="looks like no node"):
        tables(nodes="id,x,y\na,1,p\nb,2,q\n合计,3,\n", edges="from,to\na,b\n")


@pytest.mark.parametrize("start", [45_000, 1_700_000_000_000])
def test_dates_are_not_compared_with_plain_numbers(tables, start):
    with pytest.raises(zoo.UserError, match="cannot be compared"):
        tables(nodes=nodes(t=["2024-01-31"]), edges=EDGES.assign(t=start + EDGES.source), time="t")


class TestSavedAgain:
    NODES = nodes(
        store_id=[12, 40, 7],
        zip=["03003", "10115"],
        vip=[True, False, False, True, True],
        opened=["2024-01-31", "2021-06-15", "2019-03-01"],
        y="ab",
    )

    @pytest.fixture
    def predict(self):
        self.NODES.to_csv("nodes.csv", index=False)
        data = zoo.GraphTables(EDGES, "nodes.csv", label="y")
        run = zoo.fit(model="NodeClassification", data=data, trainer={"max_epochs": 2})

        def again(**columns):
            self.NODES.assign(**columns).to_csv("again.csv", index=False)
            return zoo.predict(run.path, nodes="again.csv", edges=EDGES)

        return again

    def test_respelt_cells_give_the_same_predictions(self, predict):
        frame = self.NODES
        floats = {name: frame[name].astype(float) for name in ("id", "store_id")}
        found = predict(**floats, zip=frame.zip.astype(int), vip=frame.vip.astype(int))
        pd.testing.assert_frame_equal(found, predict())
        assert not predict(store_id=12).equals(found)

    def test_serial_dates_are_refused_by_their_column(self, predict):
        with pytest.raises(zoo.UserError, match=r"column opened: .* plain numbers"):
            predict(opened=44076)


def test_ids_that_have_lost_their_zeros_are_refused():
    frame, edges = nodes(y="ab", x=[1.5, 2, 3]), EDGES.map("{:03}".format)
    data = zoo.GraphTables(edges, frame.assign(id=edges.source), label="y")
    run = zoo.fit(model="NodeClassification", data=data, trainer={"max_epochs": 1})
    with pytest.raises(zoo.UserError, match="lost their leading zeros"):
        zoo.predict(run.path, nodes=frame, edges=EDGES)
