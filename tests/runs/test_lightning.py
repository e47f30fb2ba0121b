"""Lightning's own options and callbacks take effect, or are refused."""

import json

import pandas as pd
import pytest
import torch
from lightning.pytorch import callbacks
from lightning.pytorch.loggers import CSVLogger

import zoo
from tests.combinations import CELLS
from tests.support import TOY, Toy, assert_same_weights, results, trainer, weights


def fit(*given, epochs=12, model="NodeClassification", data="Toy", **options):
    settings = {"max_epochs": epochs, "callbacks": [*given]}
    return zoo.fit(model=model, data=data, trainer=settings, **options)


def curves(run):
    return pd.read_csv(run.path / "metrics.csv")


def made(cell, **options):
    task, data, arguments = CELLS[cell]
    return getattr(zoo, task)(**options), getattr(zoo, data)(**arguments)


def rescored(run, data):
    (scores,) = trainer().validate(zoo.load(run.path), data, verbose=False)
    return scores[f"val/{run.results['monitor'][4:]}"], scores["val/loss"]


MONITOR = "--trainer.callbacks+ LearningRateMonitor"


def test_an_optimizer_and_a_scheduler_are_used_saved_and_resumed(zoo_command):
    line = (
        f"fit {TOY} --optimizer SGD --optimizer.lr 0.5 --optimizer.momentum 0.9 {MONITOR} "
        "--lr_scheduler StepLR --lr_scheduler.step_size 1 --lr_scheduler.gamma 0.5"
    )
    zoo_command(f"{line} --out a")
    assert pd.read_csv("a/metrics.csv")["lr-SGD"].tolist() == [0.5, 0.25, 0.125]
    zoo_command("fit --config a/config.yaml --out b --trainer.max_epochs 5")
    zoo_command("fit --ckpt_path a --out c --trainer.max_epochs 5")
    assert_same_weights(weights("b/last.ckpt"), weights("c/last.ckpt"))
    zoo_command("test --ckpt_path a")


def test_a_scheduler_alone_follows_any_score(zoo_command):
    plateau = "--lr_scheduler.monitor val/macro_f1 --lr_scheduler.patience 0 --model.lr 0.001"
    line = f"fit {TOY} {MONITOR} --lr_scheduler lightning.pytorch.cli.ReduceLROnPlateau {plateau}"
    zoo_command(f"{line} --trainer.max_epochs 8 --out a")
    assert pd.read_csv("a/metrics.csv")["lr-Adam"].min() < 0.001


def test_a_study_leaves_a_given_optimizer_alone(zoo_command):
    zoo_command(f"tune {TOY} --optimizer SGD --optimizer.lr 0.1 --trials 2 --out study")
    trials = pd.read_csv("study/trials.csv")
    assert not [name for name in trials if name.endswith("lr")]
    zoo_command(f"fit --config study/best.yaml {MONITOR} --out a")
    assert pd.read_csv("a/metrics.csv")["lr-SGD"].tolist() == pytest.approx([0.1] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--optimizer SGD --model.lr 0.3", "takes the place of --model.lr"),
        ("--lr_scheduler ExponentialLR --lr_scheduler.gamma 0.5 --model.warmup 0.2", "warmup"),
        ("--optimizer SGD --model.method MeanLabel", "no gradient steps"),
        ("--trainer.callbacks+ WeightAveraging --model.method MeanLabel", "no gradient steps"),
        ("--trainer.callbacks+ BatchSizeFinder", "estimates their memory"),
        ("--trainer.callbacks+ LearningRateFinder", "the run has 3 steps"),
        ("--trainer.callbacks+ DeviceStatsMonitor", "logger=False"),
        ("--trainer.callbacks+ EarlyStopping --trainer.callbacks.monitor val_loss", "val/loss"),
    ],
)
def test_what_would_do_nothing_is_refused(zoo_command, options, message):
    assert message in zoo_command(f"fit {TOY} {options}", status=2).err


@pytest.mark.parametrize("cell", ["Node values", "Links", "Graph values"])
def test_a_run_keeps_the_average_that_it_scored(cell):
    task, data = made(cell)
    run = fit(callbacks.EMAWeightAveraging(decay=0.9), model=task, data=data, epochs=6)
    best = curves(run).iloc[run.results["best_epoch"]]
    expected = (best[run.results["monitor"]], best["val/loss"])
    assert rescored(run, made(cell)[1]) == pytest.approx(expected, rel=1e-4)
    assert run.results["val"]["loss"] == pytest.approx(best["val/loss"], rel=1e-4)
    task, data = made(cell)
    assert not curves(fit(model=task, data=data, epochs=6))["val/loss"].equals(
        curves(run)["val/loss"]
    )


@pytest.mark.parametrize("norm", ["layer", "batch"])
def test_a_run_keeps_the_stochastic_average(norm):
    averaging = callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=0.5)
    run = fit(averaging, **{"model.encoder.norm": norm})
    average = averaging._average_model.head.weight
    assert average.abs().sum() > 0
    assert torch.equal(zoo.load(run.path).head.weight, average)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_the_found_learning_rate_is_the_one_that_trains(schedule):
    finder = callbacks.LearningRateFinder(min_lr=1e-4, num_training_steps=30)
    run = fit(finder, callbacks.LearningRateMonitor(), epochs=40, **{"model.schedule": schedule})
    found = finder.optimal_lr.suggestion()
    assert curves(run)["lr-Adam"][:2].tolist() == pytest.approx([found] * 2, rel=0.01)
    assert run.task.hparams.lr == found != 0.01
    assert len(curves(run)) == 40


def test_early_stopping_of_the_users_takes_the_place_of_ours(monkeypatch):
    monkeypatch.setattr(zoo.NodeClassification, "patience", 1)
    run = fit(callbacks.EarlyStopping("val/macro_f1", patience=7, mode="max"), epochs=200)
    scores = curves(run)["val/macro_f1"]
    assert len(scores) == scores.idxmax() + 8


def test_a_run_with_objects_asks_for_them_when_it_resumes():
    run = fit(callbacks.LearningRateMonitor(), epochs=2)
    with pytest.raises(zoo.UserError, match="callbacks from Python"):
        zoo.fit(ckpt_path=run.path, out="b")
    settings = {"max_epochs": 3, "callbacks": [callbacks.LearningRateMonitor()]}
    assert curves(zoo.fit(ckpt_path=run.path, out="b", trainer=settings))["lr-Adam"].count() == 3


def test_hparams_reach_loggers_and_checkpoints(tmp_path):
    task, data = zoo.LinkPrediction(num_negatives=3), Toy(features=9)
    assert (task.hparams.num_negatives, data.hparams["features"]) == (3, 9)
    (fitter := trainer(1, logger=CSVLogger("logs"), log_every_n_steps=1)).fit(task, data)
    assert "scorer: ncn" in next(tmp_path.glob("logs/**/hparams.yaml")).read_text()
    fitter.save_checkpoint("a.ckpt")
    assert torch.load("a.ckpt", weights_only=True)["hyper_parameters"]["lr"] == 0.005
    loaded = zoo.LinkPrediction.load_from_checkpoint("a.ckpt", map_location="cpu")
    assert json.dumps(loaded.hparams) == json.dumps(task.hparams)
    with pytest.raises(zoo.UserError, match="lr is fixed"):
        zoo.LinkPrediction.load_from_checkpoint("a.ckpt", lr=1)


@pytest.mark.parametrize("cell", CELLS)
def test_a_bare_trainer_fits_tests_and_predicts_or_says_why_not(cell):
    task, data = made(cell)
    steps = task.automatic_optimization
    fitter = trainer(1, callbacks=[callbacks.EMAWeightAveraging()] * steps)
    fitter.fit(task, data)
    assert fitter.test(task, data, verbose=False)[0]
    if task.units in ("links", "matches", "edges"):
        with pytest.raises(zoo.UserError, match=r"zoo\.predict|Every edge has a label"):
            fitter.predict(task, data)
    else:
        assert torch.cat(fitter.predict(task, data)).isfinite().all()


def test_a_bare_trainer_predicts_what_the_command_does():
    (fitter := trainer()).fit(task := zoo.NodeClassification(), Toy())
    table = zoo.predict(task).filter(like="probability")
    torch.testing.assert_close(
        torch.cat(fitter.predict(task, Toy())), torch.tensor(table.to_numpy())
    )


@pytest.mark.parametrize("cell", ["Node classes", "Links", "Graph values"])
def test_a_compiled_task_trains_to_the_same_scores(cell):
    graphs, scores = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    for compiles in (False, True):
        task, data = made(cell, encoder=zoo.GAT())
        torch.compiler.reset()
        task = torch.compile(task, backend=backend) if compiles else task
        scores.append(results(fit(model=task, data=data, epochs=2).path)["test"])
    assert graphs
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)
