from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from tests.graph_sets import signal_frames
from tests.support import TOY, results

FIT = (
    "fit --model NodeClassification --data GraphTables --data.nodes n.csv --data.edges e.csv "
    "--data.label kind --trainer.max_epochs 20 --out run"
)
NEW = "--data.nodes new_n.csv --data.edges new_e.csv"


def read(path):
    return pd.read_csv(path, dtype={"id": str}, keep_default_na=False)


@pytest.fixture(autouse=True)
def frames(_sandbox):
    """300 nodes in three rings. The files for training lack the last three."""
    node, random = np.arange(300), np.random.default_rng(0)
    ids = np.array(["007", "NA", "张伟", "=1+1", "@bob", *(f"u{i}" for i in node[5:])])
    nodes = pd.DataFrame({"id": ids, "kind": np.array(["ant", "bee", "猫"])[node % 3]})
    nodes["size"] = (node % 3 + random.normal(0, 0.3, 300)).round(2)
    nodes["colour"] = random.choice(["red", "blue"], 300)
    nodes["value"] = 5000 + 1000 * (node % 3)
    nodes.loc[10:19, "kind"] = None
    edges = pd.DataFrame({"who": ids[:-3], "whom": ids[3:]})
    nodes[:-3].to_csv("n.csv", index=False)
    edges[:-3].to_csv("e.csv", index=False)
    nodes.drop(columns="kind").to_csv("new_n.csv", index=False)
    edges.to_csv("new_e.csv", index=False)
    return nodes, edges


def test_predictions_have_the_users_ids_order_and_class_names(zoo_command, frames):
    zoo_command(FIT)
    zoo_command("predict --ckpt_path run --output p.parquet")
    table, nodes = pd.read_parquet("p.parquet"), frames[0][:-3]
    chances = ["probability_ant", "probability_bee", "probability_猫"]
    assert list(table.columns) == ["id", "prediction", *chances]
    assert table.id.tolist() == nodes.id.tolist()
    assert table.prediction.tolist() == ["ant", "bee", "猫"] * 99
    assert table[chances].sum(axis=1).to_numpy() == pytest.approx(1)
    pd.testing.assert_frame_equal(zoo.predict("run"), table)
    assert (
        "1 cells would run as formulas" in zoo_command("predict --ckpt_path run --output p.csv").err
    )
    assert read("p.csv").id[:5].tolist() == ["007", "NA", "张伟", "'=1+1", "@bob"]
    zoo_command("predict --ckpt_path run --output p.csv --select unlabelled")
    assert read("p.csv").id.tolist() == nodes.id[10:20].tolist()


def test_new_nodes_need_no_training_files_and_only_their_neighbourhood(zoo_command, monkeypatch):
    zoo_command(f"{FIT} --data.structure degree")
    Path("n.csv").unlink()
    Path("e.csv").unlink()
    zoo_command(f"predict --ckpt_path run {NEW} --output all.csv")
    sizes, step = [], zoo.Task.predict_step
    spy = lambda task, batch, index: sizes.append(batch.num_nodes) or step(task, batch, index)
    monkeypatch.setattr(zoo.Task, "predict_step", spy)
    zoo_command(f"predict --ckpt_path run {NEW} --select new --output new.csv")
    assert read("new.csv").prediction.tolist() == ["ant", "bee", "猫"]
    pd.testing.assert_frame_equal(read("new.csv"), read("all.csv")[-3:].reset_index(drop=True))
    assert sizes[0] < 15
    Path("ids.txt").write_text("id\nu299\n007\n")
    zoo_command(f"predict --ckpt_path run {NEW} --select ids.txt --output some.csv")
    assert read("some.csv").id.tolist() == ["007", "u299"]


def test_column_order_and_unseen_categories_make_no_difference(zoo_command, frames):
    zoo_command(f"{FIT} --data.directed true --data.reverse_edges false")
    nodes, edges = frames
    blank = nodes.assign(colour=[*nodes.colour[:-1], None])
    unseen = nodes.assign(colour=[*nodes.colour[:-1], "green"], extra=1)
    pd.testing.assert_frame_equal(
        zoo.predict("run", nodes=unseen.iloc[:, ::-1], edges=edges.iloc[:, ::-1]),
        zoo.predict("run", nodes=blank, edges=edges),
    )
    zoo_command(f"predict --ckpt_path run --data GraphTables {NEW} --output p.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("p.parquet"), zoo.predict("run", nodes=nodes, edges=edges)
    )
    with pytest.raises(zoo.UserError, match="called 'size'"):
        zoo.predict("run", nodes=nodes.drop(columns="size"), edges=edges)


@pytest.mark.parametrize(
    ("option", "remedy"),
    [
        ("--model.encoder GraphSAGE --model.encoder.id_embeddings true", "id_embeddings false"),
        ("--model.method LabelPropagation", "such as GraphSAGE"),
        ("--data.structure spectral", "[degree, pagerank]"),
    ],
)
def test_a_model_that_cannot_embed_unseen_nodes_names_the_remedy(zoo_command, option, remedy):
    zoo_command(f"{FIT} {option}")
    zoo_command("predict --ckpt_path run --output p.csv")
    assert remedy in zoo_command(f"predict --ckpt_path run {NEW} --output p.csv", status=2).err
    assert len(read("p.csv")) == 297


def test_values_are_in_the_users_units_and_several_labels_are_listed(zoo_command, frames):
    zoo_command(f"{FIT} --model NodeRegression --data.label value --trainer.max_epochs 60")
    assert zoo.predict("run").prediction.to_numpy() == pytest.approx(frames[0].value[:-3], abs=400)
    nodes = frames[0].assign(small=lambda t: t.value < 6500, large=lambda t: t.value > 5500)
    data = zoo.GraphTables(frames[1], nodes, label=["small", "large"])
    run = zoo.fit(model="NodeClassification", data=data, patience=30, **{"model.monitor": "loss"})
    table = zoo.predict(run.path, ["u6", "u7", "u8"], nodes=nodes, edges=frames[1])
    assert table.prediction.tolist() == ["small", "small|large", "large"]


def test_only_the_labelled_type_is_predicted_but_all_are_embedded(zoo_command):
    Path("shops.csv").write_text("user,shop\nu5,u5\nu6,s2\n")
    zoo_command(f"{FIT} --data.nodes '{{user: n.csv}}' --data.edges '{{user:at:shop: shops.csv}}'")
    assert zoo.predict("run").node_type.value_counts().to_dict() == {"user": 297}
    assert zoo.embed("run").node_type.value_counts().to_dict() == {"user": 297, "shop": 2}


def test_edited_tables_cannot_put_trained_nodes_in_the_test_set(zoo_command, frames):
    zoo_command(FIT)
    nodes, _ = frames
    nodes.assign(part=[None] * 299 + ["test"]).to_csv("new_n.csv", index=False)
    assert "were in the" in zoo_command(f"test --ckpt_path run {NEW}", status=2).err
    assert "1.0000" in zoo_command(f"test --ckpt_path run {NEW} --data.split part").out


def test_a_label_that_an_earlier_run_read_as_a_feature_is_refused(zoo_command):
    zoo_command(FIT)
    line = f"{FIT} --model NodeRegression --data.label value --model.pretrained run --out b"
    assert "value is the label" in zoo_command(line, status=2).err


def test_new_means_new_to_the_fine_tuned_run(zoo_command, frames):
    nodes = frames[0].assign(part=["train", "val", "test", "train"] * 75)
    nodes[:-3].to_csv("n.csv", index=False)
    zoo_command(f"{FIT} --data.split part")
    nodes[:-1].to_csv("more_n.csv", index=False)
    frames[1][:-1].to_csv("more_e.csv", index=False)
    more = "--data.nodes more_n.csv --data.edges more_e.csv"
    zoo_command(f"fit --config run/config.yaml {more} --model.pretrained run --out b")
    assert zoo.predict("b", "new", nodes="new_n.csv", edges="new_e.csv").id.tolist() == ["u299"]


def test_embeddings_in_every_format(zoo_command):
    zoo_command(FIT)
    expected = zoo.embed("run")
    vectors = expected.drop(columns="id").to_numpy()
    for suffix in ("parquet", "csv", "npy", "npz"):
        zoo_command(f"embed --ckpt_path run --output z.{suffix} --float16")
    stored = [pd.read_parquet("z.parquet").iloc[:, 1:], read("z.csv").iloc[:, 1:], np.load("z.npy")]
    for found in (*stored, np.load("z.npz")["vectors"]):
        assert np.asarray(found) == pytest.approx(vectors, abs=1e-2, rel=1e-2)
    assert stored[0].z0.dtype == stored[2].dtype == np.float16
    assert np.load("z.npz")["id"].tolist() == expected.id.tolist()
    assert read("z.ids.csv").id[:3].tolist() == expected.id[:3].tolist()


def test_with_no_run_node2vec_serves(zoo_command):
    zoo_command("embed --data GraphTables --data.edges e.csv --output z.parquet --width 16 --q 0.5")
    table = pd.read_parquet("z.parquet").set_index("id")
    assert table.shape == (297, 16)
    nearest = (table - table.loc["u150"]).pow(2).sum(axis=1).nsmallest(3).index
    assert all(abs(int(name[1:]) - 150) in (0, 3, 6) for name in nearest)


def test_a_dataset_with_no_ids_gets_its_node_numbers(zoo_command):
    zoo_command(f"fit {TOY} --out run")
    table = zoo.predict("run")[45:]
    right = table.prediction.astype(int) == table.id.astype(int) % 3
    assert right.mean() == results("run")["test"]["accuracy"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --ckpt_path run --output n.csv", "one of the inputs"),
        (f"predict --ckpt_path run {NEW} --output n.csv", "one of the inputs"),
        ("predict --ckpt_path run --output run/../run/metrics.csv", "a record of the runs"),
        ("embed --ckpt_path run --output run/metrics.csv", "a record of the runs"),
        ("embed --ckpt_path run --output z.npy --select z.ids.csv", "one of the inputs"),
        ("predict --ckpt_path run --output=~/z.ids.csv --select=~/z.ids.csv", "one of the inputs"),
        (f"predict --ckpt_path run --output new_e.csv {NEW.replace(' new', ' ~/new')}", "inputs"),
        ("predict --ckpt_path run --output p.xlsx", "ends in .csv or .parquet"),
        ("predict --ckpt_path run --output p.csv --select new", "leaves nothing"),
        ("predict --ckpt_path run --output p.csv --select unlabeled", "Did you mean unlabelled"),
        ("predict --ckpt_path run --output p.csv --data.nodes new_n.csv", "need --data.edges too"),
        ("predict --output p.csv", "needs --ckpt_path"),
        ("embed --output z.csv", "Give --ckpt_path RUN"),
    ],
)
def test_mistakes_write_nothing(zoo_command, line, message, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("z.ids.csv").write_text("u5\n")
    zoo_command(f"{FIT} --trainer.max_epochs 1")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert message in zoo_command(line, status=2).err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_table_that_is_found_in_the_data_folder_is_not_written_over(zoo_command, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", "data")
    Path("data").mkdir()
    readings, roads = signal_frames()
    readings.to_csv("data/speed.csv", index=False)
    roads.to_csv("roads.csv", index=False)
    data = "--data SignalTables --data.values '{speed: speed.csv}' --data.edges roads.csv"
    zoo_command(f"fit --model Forecasting --model.method LastValue {data} --out run")
    assert "inputs" in zoo_command("predict --ckpt_path run --output data/speed.csv", status=2).err
    assert len(pd.read_csv("data/speed.csv")) == len(readings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u5\nu6\n", ["u5", "u6"]),
        ("NA\nu6\n", ["NA", "u6"]),
        ("Account\nu5\n", ["u5"]),
        ("id\nu5\n", ["u5"]),
        ("u5,u7\nu6,u8\n", ["u5", "u6"]),
        ("referrer,account\nu5,u7\nu6,u8\n", ["u7", "u8"]),
        ("id;ACCOUNT\nu5;u7\n", ["u7"]),
        ("To review\n\nreferrer,account\nu5,u7\n", ["u7"]),
        (",account\n0,u7\n", ["u7"]),
        ("bob\nu6\n", "not in the graph: bob"),
        ("referrer,payee\nu5,u7\n", "call its column of ids account"),
    ],
)
def test_a_file_of_ids_loses_none_and_is_read_by_the_ids_name(zoo_command, text, expected):
    Path("n.csv").write_text(Path("n.csv").read_text().replace("id,", "account,", 1))
    zoo_command(f"{FIT} --model.method MeanLabel")
    Path("ids.csv").write_text(text)
    if isinstance(expected, list):
        assert zoo.predict("run", "ids.csv").id.tolist() == expected
    else:
        with pytest.raises(zoo.UserError, match=expected):
            zoo.predict("run", "ids.csv")


@pytest.mark.parametrize("precision", ["bf16-true", "64-true"])
def test_predictions_take_a_true_precision(zoo_command, precision):
    zoo_command("fit --config node/digits/gcn --trainer.max_epochs 20 --out a")
    zoo_command(f"predict --ckpt_path a --output p.csv --trainer.precision {precision}")
    found = pd.read_csv("p.csv", dtype=str).prediction
    assert (found == zoo.predict("a").prediction).mean() > 0.95
