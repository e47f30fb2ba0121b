"""Every task, sampler and method, on the device that Lightning picks."""

from contextlib import contextmanager
from unittest.mock import patch

import pandas as pd
import pytest
from lightning import Callback
from lightning.pytorch.trainer.connectors.accelerator_connector import _AcceleratorConnector

import zoo
from tests.combinations import CELLS, outputs
from tests.support import Toy, trainer
from tests.test_combinations import METHODS, SERVES
from zoo.registry import parts, small_parts

# The cell, and changes to its task and to its data.
CASES = {cell: (cell, {}, {}) for cell in CELLS if cell != "Sampled nodes"}
CASES["Alignment"] = ("Alignment", {"encoder": {"class_path": "RGCN"}}, {})
CASES |= {
    f"{cell} by {sampler}": (cell, CASES[cell][1], {"sampler": sampler, "batch_size": None})
    for sampler in set(small_parts("sampler")) - {"whole"}
    for cell in ("Node values", "Links", "Typed links", "Alignment")
}
CASES = dict(sorted(CASES.items()))
VARIANTS = {
    "Exact neighbourhoods": ("Node classes", {}, {"batch_size": 8}),
    "Graph-Bert": ("Node classes", {"encoder": {"class_path": "GraphBert"}, "consistency": 1}, {}),
    "The paper's pretraining": ("Masked pretraining", {"objective": "paper"}, {}),
    "Graph-Bert on links": ("Links", {"encoder": {"class_path": "GraphBert"}}, {}),
    "Margins": (
        "Alignment",
        {"encoder": {"class_path": "DualAMN"}, "criterion": "margin", "scorer": "bilinear"},
        {},
    ),
}


def made(cell, options, changes):
    name, source, arguments = CELLS[cell]
    if "batch_size" in arguments:
        arguments = arguments | {"batch_size": 40}
    task = zoo.registry.create({"class_path": name, "init_args": options}, "task")
    return task, getattr(zoo, source)(**arguments | changes)


@contextmanager
def only_the_cpu():
    with (
        patch.object(_AcceleratorConnector, "_choose_auto_accelerator", lambda _: "cpu"),
        patch("zoo.inference.predictor.usual_device", lambda: "cpu"),
    ):
        yield


def assert_the_cpu_agrees(run, cell, data, tolerance):
    found = outputs(run.path, cell, vectors=run.task.encoder is not None)
    with only_the_cpu():
        expected = outputs(run.path, cell, vectors=run.task.encoder is not None)
        (scores,) = trainer().test(zoo.load(run.path), data, verbose=False)
    for name, table in expected.items():
        numbers = (each.select_dtypes("float") for each in (found[name], table))
        pd.testing.assert_frame_equal(*numbers, atol=2e-3, rtol=2e-3)
    for name, score in run.results["test"].items():
        # In 16 bits a near tie can fall either way, which moves a rank of so few examples far.
        if tolerance < 0.01 or name in ("loss", "mae", "rmse"):
            assert score == pytest.approx(scores[f"test/{name}"], rel=tolerance, abs=tolerance), (
                name
            )


def test_every_task_has_a_case():
    own = {name for name, cls in parts("task").items() if cls.__module__.startswith("zoo.")}
    assert own == {CELLS[cell][0] for cell, _, _ in CASES.values()}


class Waits(Callback):
    """Those of each step, from the end of the last one. The first epoch derives what lasts."""

    def __init__(self, counting_waits):
        self.counting_waits, self.steps = counting_waits, []

    def on_train_epoch_start(self, trainer, task):
        self.counting = self.counting_waits()
        self.waits = self.counting.__enter__()

    def on_train_batch_end(self, trainer, task, *_):
        self.counting.__exit__(None, None, None)
        self.steps += [self.waits] * bool(trainer.current_epoch)
        if not trainer.is_last_batch:
            self.on_train_epoch_start(trainer, task)


@pytest.mark.parametrize("case", CASES | VARIANTS)
def test_a_task_trains_with_few_waits_and_agrees_with_the_cpu(case, precision, counting_waits):
    cell, *settings = (CASES | VARIANTS)[case]
    (task, data), waits = made(cell, *settings), Waits(counting_waits)
    task.configure_callbacks = lambda: [waits]
    limits = {"max_epochs": 2, "limit_train_batches": 2, "check_val_every_n_epoch": 2}
    if cell == "Clusters":
        limits = {}
    run = zoo.fit(model=task, data=data, trainer={"precision": precision, **limits})
    assert "cpu" not in run.results["device"]
    assert waits.steps or not task.automatic_optimization
    assert all(len(step) <= 2 for step in waits.steps), waits.steps
    assert_the_cpu_agrees(run, cell, made(cell, *settings)[1], 2e-3 if "32" in precision else 0.05)


@pytest.mark.parametrize(("method", "cell"), [(m, c) for m in METHODS for c in sorted(SERVES[m])])
@pytest.mark.parametrize("precision", ["32-true"], indirect=True)
def test_a_method_agrees_with_the_cpu(method, cell, precision):
    changes = {"batch_size": None} if "batch_size" in CELLS[cell][2] else {}
    settings = (cell, {"method": {"class_path": method}}, changes)
    task, data = made(*settings)
    assert_the_cpu_agrees(zoo.fit(model=task, data=data), cell, made(*settings)[1], 2e-3)


@pytest.mark.parametrize("sampler", sorted(set(small_parts("sampler")) - {"whole"}))
def test_a_sweep_gives_the_vectors_of_the_whole_graph(sampler):
    run = zoo.fit(model="NodeClassification", data=Toy(sampler=sampler), trainer={"max_epochs": 1})
    swept, whole = (zoo.embed(run.path, sampler=each) for each in (sampler, "whole"))
    pd.testing.assert_frame_equal(swept, whole, atol=1e-3)


@pytest.mark.parametrize("objective", ["masked", "paper"])
def test_graph_bert_pretrains_in_fp16(objective):
    task, settings = zoo.GraphBertPretraining(objective=objective), {"precision": "16-mixed"}
    run = zoo.fit(model=task, data=Toy(), patience=None, trainer={"max_epochs": 20, **settings})
    losses = pd.read_csv(run.path / "metrics.csv")["train/loss"]
    assert losses[-3:].mean() < losses[0]


def test_the_quick_start_and_its_report_need_no_float64(precision):
    run = zoo.fit("node/digits/gcn", trainer={"max_epochs": 20, "precision": precision})
    assert run.results["test"]["accuracy"] > 0.8
    assert zoo.report(run.path)["scores"]


def test_large_targets_keep_their_digits(precision):
    nodes = CELLS["Node values"][2]["nodes"]
    task, data = made("Node values", {}, {"nodes": nodes.assign(rating=1e9 + nodes.amount)})
    run = zoo.fit(model=task, data=data, trainer={"max_epochs": 30, "precision": precision})
    # In 32 bits, numbers near 1e9 are 64 apart.
    assert run.results["test"]["mae"] < nodes.amount.std()
