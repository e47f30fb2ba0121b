import csv
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from lightning import Callback

import zoo
from tests.support import TOY, Toy, assert_same_weights, needs_data, results, trainer, weights


def curve(run, column):
    with (Path(run) / "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file)]


def test_a_run_keeps_its_best_epoch_and_tests_it_once(zoo_command, monkeypatch):
    tested = []
    monkeypatch.setattr(zoo.Task, "on_test_start", lambda task: tested.append(task))
    printed = zoo_command(f"fit {TOY} --trainer.max_epochs 300 --patience 7 --out a").out
    files = {"config.yaml", "best.ckpt", "last.ckpt", "metrics.csv", "results.json"}
    assert {path.name for path in Path("a").iterdir()} == files
    found, accuracy = results("a"), curve("a", "val/accuracy")
    assert len(tested) == 1
    assert found["val"]["accuracy"] == max(accuracy)
    assert found["epochs"] == len(accuracy) == found["best_epoch"] + 1 + 7
    assert accuracy[found["best_epoch"]] == max(accuracy)
    # Each layer has a convolution, a skip, a bias and a norm; then comes the head.
    assert found["parameters"] == (2 * 24 + 3) * 64 + (2 * 64 + 3) * 64 + 65 * 3
    assert f"{found['test']['accuracy']:.4f}" in printed
    assert f"{found['test']['loss']:.4f}" in zoo_command("test --ckpt_path a").out
    assert f"{found['val']['loss']:.4f}" in zoo_command("validate --ckpt_path a/best.ckpt").out
    (stock,) = trainer().test(zoo.NodeClassification(), Toy(), ckpt_path="a/best.ckpt")
    assert stock["test/loss"] == pytest.approx(found["test"]["loss"])


def test_an_error_is_selected_by_its_minimum(zoo_command):
    zoo_command(f"fit {TOY} --model NodeRegression --data.labels value --out a")
    assert results("a")["val"]["rmse"] == min(curve("a", "val/rmse"))


def test_the_saved_config_and_python_repeat_a_run_and_another_seed_does_not(zoo_command):
    zoo_command(f"fit {TOY} --model.encoder GAT --seed_everything 3 --out a")
    zoo_command("fit --config a/config.yaml --out b")
    assert_same_weights(weights("a/last.ckpt"), weights("b/last.ckpt"))
    task = zoo.NodeClassification(encoder=zoo.GAT())
    run = zoo.fit(model=task, data=Toy(), seed_everything=3, trainer={"max_epochs": 3})
    assert run.task is task
    assert run.results["test"] == results("a")["test"] == results(run.path)["test"]
    assert zoo.fit("a/config.yaml", seed_everything=4).results["test"] != run.results["test"]


def test_a_run_never_overwrites_another(zoo_command):
    zoo_command(f"fit {TOY}")
    zoo_command(f"fit {TOY}")
    assert sorted(path.name for path in Path("runs").iterdir()) == ["toy-gcn-1", "toy-gcn-2"]
    assert "not empty" in zoo_command(f"fit {TOY} --out runs/toy-gcn-1", status=2).err
    assert "has finished" in zoo_command("fit --ckpt_path runs/toy-gcn-1", status=2).err


class Interrupt(Callback):
    armed = False

    def on_train_epoch_start(self, trainer, task):
        if Interrupt.armed and trainer.current_epoch == 20:
            raise KeyboardInterrupt


@pytest.mark.parametrize("extra", ["--model.schedule cosine", "--data.batch_size 8"])
def test_a_resumed_run_equals_one_that_was_not_stopped(zoo_command, monkeypatch, extra):
    line = f"fit {TOY} --trainer.max_epochs 30 --trainer.callbacks Interrupt {extra}"
    line += " --data.labels_per_class 1"
    zoo_command(f"{line} --out whole")
    with monkeypatch.context() as patch:
        patch.setattr(Interrupt, "armed", True)
        patch.setattr("zoo.runs.callbacks._TIME_BETWEEN_SAVES", 0)
        patch.setattr(signal, "signal", lambda *_: None)
        assert "--ckpt_path cut" in zoo_command(f"{line} --out cut", status=130).err
    assert len(curve("cut", "epoch")) == 20
    zoo_command("fit --ckpt_path cut")
    assert results("whole")["best_epoch"] < 20
    for name in ("best.ckpt", "last.ckpt"):
        assert_same_weights(weights(f"whole/{name}"), weights(f"cut/{name}"))
    assert Path("cut/metrics.csv").read_text() == Path("whole/metrics.csv").read_text()


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_a_killed_process_leaves_a_run_that_resumes(zoo_command, sign, status):
    line = "fit --config node/digits/gcn --patience null --trainer.max_epochs 100000 --out a"
    with subprocess.Popen([sys.executable, "-m", "zoo", *line.split()]) as process:
        while not Path("a/metrics.csv").exists() and process.poll() is None:
            time.sleep(0.05)
        assert "Another process" in zoo_command("fit --ckpt_path a", status=2).err
        process.send_signal(sign)
    assert process.returncode == status
    before = curve("a", "val/accuracy")
    zoo_command(f"fit --ckpt_path a --trainer.max_epochs {len(before) + 300} --patience 3")
    after = curve("a", "val/accuracy")
    assert after[: len(before)] == before
    assert results("a")["val"]["accuracy"] == max(after)


def test_a_checkpoint_imports_nothing_that_it_names(zoo_command, monkeypatch, tmp_path):
    zoo_command(f"fit {TOY} --out a")
    Path("marker.py").write_text("class Net: pass")
    monkeypatch.syspath_prepend(tmp_path)
    for encoder in ("marker.Net", {"class_path": "marker.Net"}):
        checkpoint = torch.load("a/last.ckpt", weights_only=True)
        checkpoint["hyper_parameters"] = {"_class_path": "marker.Net"}
        checkpoint["zoo"]["task"]["init_args"]["encoder"] = encoder
        torch.save(checkpoint, "foreign.ckpt")
        for command in ("test", "fit"):
            assert "marker.Net" in zoo_command(f"{command} --ckpt_path foreign.ckpt", status=2).err
        with pytest.raises(zoo.UserError):
            zoo.NodeClassification.load_from_checkpoint("foreign.ckpt")
    assert "marker" not in sys.modules


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("test", "needs --ckpt_path"),
        ("test --ckpt_path b", "no checkpoint at b"),
        ("test --ckpt_path cut.ckpt", "cut short"),
        ("test --ckpt_path a --model.lr 0.5", "model.lr differs"),
        ("test --ckpt_path a --data.split random", "were in the train set"),
        ("fit --ckpt_path a/best.ckpt", "weights only"),
    ],
)
def test_misuse_of_a_checkpoint(zoo_command, line, message):
    zoo_command(f"fit {TOY} --out a")
    Path("cut.ckpt").write_bytes(Path("a/best.ckpt").read_bytes()[:999])
    assert message in zoo_command(line, status=2).err


@pytest.mark.parametrize(
    "options",
    [
        "--trainer.precision bf16-mixed --trainer.accelerator cpu --trainer.gradient_clip_val 1",
        "--trainer.fast_dev_run true",
        "--trainer.enable_checkpointing false --trainer.enable_progress_bar false",
        "--trainer.check_val_every_n_epoch 2",
        "--trainer.check_val_every_n_epoch 9",
        "--trainer.logger true --trainer.num_sanity_val_steps 2",
        "--trainer.callbacks EarlyStopping --trainer.callbacks.monitor val/loss",
        "--trainer.callbacks ModelCheckpoint",
        "--trainer.callbacks TQDMProgressBar",
        "--model.method LabelPropagation",
    ],
)
def test_trainer_options(zoo_command, options):
    zoo_command(f"fit {TOY} {options} --out a")
    assert 0 < results("a")["test"]["accuracy"] <= 1


def test_wandb_gets_the_config_the_curves_and_the_results(zoo_command):
    for out in ("a", "b"):
        zoo_command(f"fit {TOY} --wandb project --out {out}")
    first, second = (next(Path(out).glob("wandb/offline-run-*/*.wandb")) for out in ("a", "b"))
    assert first.name != second.name
    for word in (b"hidden_channels", b"train/loss", b"val/accuracy", b"test/macro_f1"):
        assert word in second.read_bytes()


@needs_data
def test_the_cora_recipe_learns():
    assert zoo.fit("node/cora/gcn").results["val"]["accuracy"] > 0.79


def test_a_run_is_scored_with_the_trainer_options_that_trained_it(zoo_command):
    callbacks = "--trainer.callbacks+=ModelCheckpoint --trainer.callbacks+=TQDMProgressBar"
    zoo_command(f"fit {TOY} {callbacks} --out a")
    shown = zoo_command("test --ckpt_path a --config a/config.yaml").out
    assert f"{results('a')['test']['loss']:.4f}" in shown
