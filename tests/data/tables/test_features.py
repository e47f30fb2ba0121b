import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch

import zoo

COUNT = 40
IDS = [f"n{i:02}" for i in range(COUNT)]
RING = pd.DataFrame({"a": IDS, "b": np.roll(IDS, 1)})
NUMBERS = np.random.default_rng(0).normal(size=COUNT)


@pytest.fixture
def encoded(tables):
    def encode(values, name="x", **options):
        nodes = pd.DataFrame({"id": IDS, name: values})
        return tables(nodes=nodes, edges=RING, structure=[], **options).problem.graph().x

    return encode


def test_numbers_are_standardised_and_a_blank_is_filled_and_marked(encoded):
    x = encoded([np.nan, *(5 + 3 * NUMBERS[1:])])
    assert x[:, 1].tolist() == [1] + [0] * 39
    assert (x[1:, 0].mean(), x[1:, 0].std(correction=0)) == pytest.approx((0, 1), abs=1e-5)
    assert x[0, 0] == x[1:, 0].median()


def test_a_heavy_tail_does_not_flatten_the_rest(encoded, caplog):
    x = encoded([1e9, *np.exp(NUMBERS[1:])])
    assert x[1:].std() > 0.15
    assert "log scale" in caplog.text


def test_categories_dates_and_text(encoded):
    assert encoded(["b", "a", "a", None] * 10)[:4].tolist() == [[0, 1], [1, 0], [1, 0], [0, 0]]
    assert encoded([3, 7] * 20, kinds={"x": "category"}).shape == (COUNT, 2)
    assert encoded([10, 20, 30, 40] * 10, name="StoreId").shape == (COUNT, 4)
    days = encoded(pd.date_range("2024-01-01", periods=COUNT))
    assert (days[:, 0].diff() > 0).all()
    torch.testing.assert_close(days[:7, 1:3], days[7:14, 1:3])
    texts = encoded([f"{('red wine', '绿茶')[i % 2]} number{i}" for i in range(COUNT)])
    torch.testing.assert_close((texts @ texts.T)[0, :3], torch.tensor([1.0, 0.0, 1.0]))


def test_what_names_a_row_or_gives_the_answer_is_never_a_feature(tables, caplog):
    nodes = pd.DataFrame(
        {
            "id": IDS,
            "line": range(1, COUNT + 1),
            "account_id": np.arange(COUNT) * 7919,
            "email": [f"{name}@example.org" for name in IDS],
            "income": np.arange(COUNT) * 1013,
            "kind": ["a", "b"] * 20,
            "part": ["train", "val", "test", "train"] * 10,
        }
    )
    for chosen in (None, ["id", "kind", "part", "Income"]):
        data = tables(
            "classes", nodes=nodes, edges=RING, label="kind", split="part", features=chosen
        )
        assert [state["name"] for state in data.problem.fitted["columns"][""]["nodes "]] == [
            "income"
        ]
    assert "line, account_id, email: left out, it only identifies a row" in caplog.text


def test_features_from_a_second_table_a_matrix_or_a_map(tables):
    expected = np.array([[0, 1, 1], [1, 0, 0], [0, 1, 0]], np.float32)
    rows = expected[[2, 0, 1]]
    np.save("x.npy", rows)
    scipy.sparse.save_npz("x.npz", scipy.sparse.csr_array(rows))
    scipy.io.mmwrite("x.mtx", scipy.sparse.coo_array(rows))
    vectors = pd.DataFrame({"id": [*"abc"], "v": list(expected)})
    table, active = "id,p,q,r\nb,1,0,0\nc,0,1,0\na,0,1,1\n", '{"b": [0],\n"a": [2, 1, 1], "c": [1]}'
    for features in ("x.npy", "x.npz", "x.mtx", table, active, vectors):
        data = tables(
            nodes="id,y\nc,u\na,v\nb,u\n", edges="a,b\nb,c\n", label="y", features=features
        )
        assert data.problem.graph().x.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ('{"a": [0.5],\n"b": [1]}', "1 ids have something other"),
        ('{"a": [0],\n"a": [1]}', "more than one row: a"),
        ('{"a":\n', "cannot be read"),
        ("x.npy", "x.npy has 3 rows and nodes.csv has 2"),
    ],
)
def test_a_bad_feature_file(tables, features, message):
    np.save("x.npy", np.eye(3))
    with pytest.raises(zoo.UserError, match=message):
        tables(nodes="id,y\na,u\nb,u\n", edges="a,b\n", label="y", features=features)


def test_each_node_type_has_its_own_columns(tables):
    data = tables(
        nodes={
            "user": pd.DataFrame({"id": [1, 2], "paid": [1, 0], "kind": ["a", "b"]}),
            "item": pd.DataFrame({"id": [1, 2], "new": [0, 1]}),
        },
        edges={
            "user:buys:item": pd.DataFrame({"u": [1], "i": [2]}),
            "item:in:category": pd.DataFrame({"i": [1], "c": ["toys"]}),
        },
        label="kind",
    )
    graph = data.problem.graph()
    assert (data.source.node_ids.text.to_pylist(), graph.node_type.tolist()) == (
        ["toys", "1", "2", "1", "2"],
        [0, 1, 1, 2, 2],
    )
    expected = [[1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 1], [0, 0, 0, 0, 1]]
    assert graph.x.tolist() == expected
    edges = zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True)
    assert sorted(edges) == [(0, 1, 1), (1, 0, 0), (2, 3, 3), (3, 2, 2)]
    assert data.source.read_labels("classes").values.tolist() == [-1, -1, -1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["10", "9", "NA", ""], {}, (["9", "10"], [1, 0, -1, -1])),
        (["EU", "NA", "EU", ""], {"unknown_labels": []}, (["EU", "NA"], [0, 1, 0, -1])),
        (["0", "1", "-1", "0"], {"unknown_labels": -1}, (["0", "1"], [0, 1, -1, 0])),
        (["EU", "NA", "EU", ""], {}, "could be a class"),
        (["spam", "Spam", "ham", ""], {}, "both 'Spam' and 'spam'"),
        (["é", "e\u0301.", "ham", ""], {}, "Spell each class one way"),
        (NUMBERS, {}, "regression"),
    ],
)
def test_labels(tables, labels, options, expected):
    nodes = pd.DataFrame({"id": IDS[: len(labels)], "y": labels})
    source = tables(nodes=nodes, edges=RING, label="y", structure=[], **options).source
    if isinstance(expected, str):
        with pytest.raises(zoo.UserError, match=expected):
            source.read_labels("classes")
    else:
        found = source.read_labels("classes")
        assert (list(found.names), found.values[:4].tolist()) == expected
