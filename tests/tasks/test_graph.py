import pandas as pd
import pytest
import torch

import zoo
from tests.graph_sets import Shapes, molecule_frame
from tests.links import fit
from tests.models.test_contract import BUILT_IN
from tests.support import ROOT, Toy, assert_same_weights, results, trainer, weights
from zoo.data.samplers.packed import Packed
from zoo.plugins import load_plugin
from zoo.registry import create, small_parts

INDUCTIVE = [name for name in BUILT_IN if create({"class_path": name}).inductive]


@pytest.mark.parametrize(
    ("encoder", "options", "readout"),
    [
        *((name, {}, "sum") for name in INDUCTIVE),
        *(
            ("GINE", {"virtual_node": True, "norm": "batch"}, name)
            for name in small_parts("readout")
        ),
        ("TAG", {}, "mean"),
    ],
    ids=str,
)
def test_a_graphs_prediction_does_not_depend_on_its_batch(encoder, options, readout):
    load_plugin(ROOT / "examples" / "tag" / "zoo_tag.py")
    encoder, data = create({"class_path": encoder, "init_args": options}), Shapes()
    task, fitter = (
        zoo.GraphClassification(encoder=encoder, readout=readout),
        trainer(2, precision="bf16-mixed"),
    )
    fitter.fit(task, data)
    fitter.save_checkpoint("a.ckpt")
    together = task.eval()(Packed.of(data.problem.graph())[torch.arange(6)])
    loaded = zoo.load("a.ckpt")
    alone = torch.cat(
        [loaded(Packed.of(data.problem.graph())[torch.tensor([number])]) for number in range(6)]
    )
    assert together.std(0).min() > 0
    torch.testing.assert_close(alone, together, atol=1e-4, rtol=1e-3)


def test_rings_are_told_from_paths():
    data = Shapes(batch_size=16, test_size=0.3, structure="degree")
    task = zoo.GraphClassification(lr=0.01, monitor="loss")
    assert fit(task, data, 40).results["test"]["accuracy"] > 0.9


def test_several_labels_may_be_missing():
    data = Shapes("multilabel", batch_size=16, test_size=0.3, structure="degree")
    task = zoo.GraphClassification(lr=0.01, readout="sum", monitor="loss")
    assert fit(task, data, 50).results["test"]["auroc"] > 0.9


def test_several_targets_are_reported_in_their_own_units():
    # With random features, so few graphs are learnt by heart.
    data = Shapes("values", noise=0, batch_size=8, test_size=0.3, structure="degree")
    task = zoo.GraphRegression(encoder=zoo.GIN(dropout=0), lr=0.01, readout="sum", head_dropout=0)
    run = fit(task, data, 80)
    assert run.results["test"]["r2"] > 0.7
    found = zoo.predict(run.path)
    assert found.prediction_0.mean() == pytest.approx(1270, abs=30)
    assert found.prediction_1.mean() == pytest.approx(-5e-4, abs=2e-4)


def test_other_test_graphs_and_answers_give_the_same_weights():
    data = Shapes("values")
    fit("GraphRegression", data, out="a")
    fit(
        "GraphRegression",
        Shapes("values", wrong=data.problem.examples.parts["test"].tolist()),
        out="b",
    )
    first, second = weights("a/last.ckpt"), weights("b/last.ckpt")
    assert first.pop("objective._extra_state") == second.pop("objective._extra_state")
    assert_same_weights(first, second)
    assert results("a")["test"] != results("b")["test"]


def test_the_mean_is_that_of_all_training_batches():
    data = Shapes("values", batch_size=7)
    run = fit(zoo.GraphRegression(method=zoo.MeanLabel()), data)
    expected = data.problem.examples.labels.values[data.problem.examples.parts["train"], 0].mean()
    assert zoo.predict(run.path).prediction.tolist() == pytest.approx([float(expected)] * 80)


def test_weights_are_not_scored_on_graphs_that_they_were_trained_on():
    fit("GraphClassification", Shapes(), 1, out="a")
    with pytest.raises(zoo.UserError, match="graphs were in the train set"):
        fit(zoo.GraphClassification(pretrained="a"), Shapes(split_index=1))


def test_new_molecules_keep_their_rows_and_get_their_nearest_known_ones(zoo_command):
    molecule_frame().to_csv("known.csv", index=False)
    data = "--data Smiles --data.path known.csv --data.label oxygens --data.id name"
    zoo_command(
        f"fit --model GraphRegression {data} --data.batch_size 8 --trainer.max_epochs 20 --out run"
    )
    new = {"structure": ["OCC1CCC1", "C1CC", "C1CC1CCOCOCO"], "name": ["a", "b", "c"]}
    pd.DataFrame(new).to_csv("new.csv", index=False)
    given = "--ckpt_path run --data.path new.csv --nearest 2"
    assert "row 3" in zoo_command(f"predict {given} --output p.csv").err
    found = pd.read_csv("p.csv")
    assert found.id.tolist() == ["a", "b", "c"]
    assert found.prediction.isna().tolist() == [False, True, False]
    assert found.prediction[2] > found.prediction[0] + 0.5
    assert (found.nearest_1[0], found.nearest_1_label[0]) == ("m001", 1)
    assert found.nearest_1_similarity[0] == pytest.approx(1, abs=1e-3)
    zoo_command(f"embed {given} --output z.parquet")
    assert pd.read_parquet("z.parquet").id.tolist() == ["a", "c"]
    assert zoo.predict("run", ["m007"]).id.tolist() == ["m007"]


@pytest.mark.parametrize(
    ("task", "data", "message"),
    [
        (zoo.GraphClassification, Toy, "is one graph"),
        (zoo.NodeClassification, Shapes, "is many graphs"),
        (lambda: zoo.GraphClassification(encoder=zoo.LightGCN()), Shapes, "nodes of its own"),
        (zoo.GraphClassification, lambda: Shapes(split="scaffold"), "Only molecules"),
        (zoo.GraphRegression, lambda: zoo.Smiles(molecule_frame()), "--data.label"),
        (
            zoo.GraphRegression,
            lambda: zoo.Smiles(molecule_frame(), smiles="name"),
            "See --data.smiles",
        ),
    ],
)
def test_a_mismatch_is_refused(task, data, message):
    with pytest.raises(zoo.UserError, match=message):
        fit(task(), data())


class Placed(zoo.Encoder):
    """Gives each node the size of its graph, and its own number in it."""

    out_channels = 2

    def __init__(self, ragged: bool = False):
        super().__init__()
        self.ragged = ragged

    def prepare(self, graph):
        count = graph.num_nodes
        place = torch.stack([torch.full((count,), count), torch.arange(count)], 1)
        return {"place": torch.eye(count) if self.ragged else place}


def test_prepare_gets_each_graph_of_a_set_alone():
    data, task = Shapes(), zoo.GraphClassification(encoder=Placed())
    task.attach(data)
    for batch in data.train_dataloader():
        sizes = batch.ptr.diff().tolist()
        assert batch.place.tolist() == [[size, n] for size in sizes for n in range(size)]
    with pytest.raises(zoo.UserError, match="same names and widths"):
        trainer().fit(zoo.GraphClassification(encoder=Placed(ragged=True)), data)
