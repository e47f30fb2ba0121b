"""Two processes on gloo, on this machine."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.graph_sets import molecule_frame, signal_frames
from tests.support import ROOT, TOY, results

ON_CPU = "--trainer.accelerator cpu --trainer.max_epochs 2"
WATCH = """
import json, os, lightning, tests.support

class Watch(lightning.Callback):
    def on_train_batch_start(self, trainer, task, batch, index):
        if "target_index" in batch:
            units = batch.n_id[batch.target_index]
        else:
            units = batch.y.view(len(batch.y), -1).double().sqrt().sum(1)
        self.write(trainer, {"epoch": trainer.current_epoch, "units": units.tolist()})

    def on_train_end(self, trainer, task):
        self.write(trainer, sum(p.sum().item() for p in task.parameters()))

    def write(self, trainer, value):
        with open(f"rank{trainer.global_rank}", "a") as file:
            print(json.dumps(value), file=file)
"""
FIT = f"-m zoo fit --plugin watch.py --trainer.callbacks zoo_plugin_watch.Watch {ON_CPU} --out a"


def start(line):
    Path("watch.py").write_text(WATCH)
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    settings = {"PYTHONPATH": paths, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *line.split()]
    return subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def check(zoo_command, *processes):
    for process in processes:
        errors = process.communicate(timeout=240)[1]
        assert process.returncode == 0, errors
    first, second = ([*map(json.loads, Path(f"rank{n}").read_text().splitlines())] for n in (0, 1))
    assert first.pop() == second.pop()
    assert len(first) == len(second)
    units = [unit for step in first + second if step["epoch"] == 1 for unit in step["units"]]
    assert len(units) == len(set(units)) > 0
    assert len(list(Path("a").iterdir())) == 5
    assert not list(Path().glob("*.ckpt"))
    found = results("a")
    assert found["processes"] == 2
    shared = Path("a/metrics.csv").read_text().splitlines()
    at_best = dict(zip(*(shared[n].split(",") for n in (0, 1 + found["best_epoch"])), strict=True))
    assert float(at_best["val/loss"]) == pytest.approx(found["val"]["loss"], 1e-5)
    assert f"{found['test']['loss']:.4f}" in zoo_command("test --ckpt_path a").out


@pytest.mark.parametrize(
    "options",
    [
        "--model GraphBertPretraining --data Toy --data.batch_size 8",
        "--model GraphRegression --data Smiles --data.path m.csv --data.label y --data.batch_size 1"
        " --data.split random",
        "--model Forecasting --data SignalTables --data.values v.csv --data.edges e.csv"
        " --data.horizon 1 --data.batch_size 4",
    ],
    ids=["graph_bert", "graphs", "signals"],
)
def test_two_processes_share_the_training(zoo_command, options):
    molecules = molecule_frame(40)
    molecules.assign(y=molecules.index / 7).to_csv("m.csv", index=False)
    for name, frame in zip(("v.csv", "e.csv"), signal_frames(120), strict=True):
        frame.to_csv(name, index=False)
    check(zoo_command, start(f"{FIT} --trainer.devices 2 {options}"))


def test_two_torchrun_nodes_share_a_sampled_graph(zoo_command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port}"
    options = (
        "--model NodeClassification --data Toy --data.sampled_evaluation true --trainer.num_nodes 2"
    )
    check(zoo_command, *[start(f"{launch} --node-rank {n} {FIT} {options}") for n in (0, 1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "repeat the same work"), ("--model.method LabelPropagation", "no steps")],
)
def test_what_processes_cannot_share_is_refused(zoo_command, options, message):
    assert message in zoo_command(f"fit {TOY} {ON_CPU} --trainer.devices 2 {options}", 2).err
