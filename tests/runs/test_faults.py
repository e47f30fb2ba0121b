"""Kills, full disks, damaged files, and folders that cannot be written to."""

import errno
import json
import os
from pathlib import Path

import numba
import optuna
import pytest
import torch

import zoo
from tests.combinations import CELLS
from tests.support import TOY, assert_same_weights, needs_data, results, weights
from zoo.ops.dispatch import Kernel
from zoo.tasks.checkpoint import read_checkpoint, write_checkpoint


def test_a_run_that_was_stopped_before_its_first_save_starts_again(zoo_command, monkeypatch):
    zoo_command(f"fit {TOY} --out whole")
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", fill_disk)
        error = zoo_command(f"fit {TOY} --out a", 2).err
    assert "No space left on device: 'a/last.ckpt'" in error
    Path("a/.0123abcd.last.ckpt").write_text("half")
    assert "zoo fit --ckpt_path a" in zoo_command(f"fit {TOY} --out a", 2).err
    zoo_command("fit --ckpt_path a")
    assert results("a")["test"] == results("whole")["test"]


def fill_disk(*args, **kwargs):
    raise OSError(errno.ENOSPC, "full")


def test_a_benchmark_repeats_a_run_whose_checkpoint_is_cut_short(zoo_command):
    zoo_command(line := f"benchmark {TOY} --seeds 1")
    (folder,) = Path("board/runs").iterdir()
    expected = results(folder)["test"]
    (folder / "results.json").unlink()
    os.truncate(folder / "last.ckpt", 500)
    zoo_command(line)
    assert results(folder)["test"] == expected


def test_a_study_is_made_whole_or_not_at_all_and_its_damage_is_named(zoo_command, monkeypatch):
    line, create = f"tune {TOY} --trials 1", optuna.create_study
    with monkeypatch.context() as patch:
        patch.setattr(optuna, "create_study", lambda **k: (create(**k), k and fill_disk())[0])
        zoo_command(line, 2)
    assert not Path("study/study.db").exists()
    zoo_command(line)
    os.truncate("study/study.db", 5000)
    assert "study.db is damaged" in zoo_command(line, 2).err


@needs_data
def test_a_processed_dataset_that_is_cut_short_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    expected = zoo.Planetoid("Cora").source.identity
    (file,) = tmp_path.rglob("data.pt")
    os.truncate(file, 1000)
    assert zoo.Planetoid("Cora").source.identity == expected


def test_a_cache_that_cannot_be_made_is_named_and_does_not_stop_a_prediction(
    zoo_command, monkeypatch
):
    zoo_command(f"fit {TOY} --out a")
    monkeypatch.setenv("ZOO_CACHE", "a/config.yaml/cache")
    assert "Set ZOO_CACHE" in zoo_command(f"fit {TOY} --out b", 2).err
    assert "Wrote 60" in zoo_command("predict --ckpt_path a --output p.csv").out


def doubled(file=None):
    """Runs a new kernel, whose source is in the working folder or else in no file."""
    source, names = "def double(x):\n    x[0] *= 2", {"__name__": __name__}
    if file and not Path(file).exists():
        Path(file).write_text(source)
    exec(compile(source, str(Path(file or "absent.py").absolute()), "exec"), names)
    Kernel(names["double"])(x := torch.ones(1), work=0)
    return x.item()


def test_a_kernel_runs_whatever_has_become_of_its_cache(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert doubled() == doubled("kernel.py") == 2
    for pattern in ("*.nbc", "*.nbi"):
        (file,) = Path().rglob(pattern)
        os.truncate(file, size := file.stat().st_size // 2)
        assert doubled("kernel.py") == 2
        assert file.stat().st_size > size
    monkeypatch.setattr(os, "replace", fill_disk)
    assert doubled("other.py") == 2


def test_a_checkpoint_that_outgrows_its_disk_names_itself_and_spares_the_last_one():
    resource, path = pytest.importorskip("resource"), Path("last.ckpt")
    write_checkpoint({"epoch": 1}, path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large: 'last\.ckpt'"):
            write_checkpoint({"weights": torch.ones(100_000)}, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(Path().iterdir()) == [path]
    assert torch.load(path) == {"epoch": 1}


def test_a_checkpoint_with_a_damaged_byte_is_refused_or_unharmed(zoo_command):
    zoo_command(f"fit {TOY} --model.encoder.hidden_channels 4 --out a")
    whole, expected = Path("a/best.ckpt").read_bytes(), weights("a/best.ckpt")
    refused = 0
    for place in range(0, len(whole), 11):
        Path("b.ckpt").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert_same_weights(read_checkpoint("b.ckpt")["state_dict"], expected)
        except zoo.UserError:
            refused += 1
    assert refused > len(whole) / 11 / 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("def get_extra_state(self): return Path()", "more than tensors and builtins"),
        (
            "def start(self, g): self.late = torch.nn.Linear(1, 1); return g.x",
            "not load",
        ),
    ],
)
def test_a_run_whose_checkpoint_cannot_be_loaded_is_not_finished(zoo_command, fault, message):
    imports = "import torch\nfrom pathlib import Path\nfrom zoo import MLP, register\n"
    Path("odd.py").write_text(f"{imports}@register\nclass Odd(MLP):\n    {fault}\n")
    line = f"fit {TOY} --plugin odd.py --model.encoder Odd --out a"
    assert message in zoo_command(line, status=2).err
    assert not Path("a/results.json").exists()


def test_cut_results_are_named_and_written_again(zoo_command):
    line = f"benchmark {TOY} --seeds 1"
    zoo_command(line)
    (run,) = Path("board/runs").iterdir()
    expected = results(run)["test"]
    for mend in (line, f"fit --ckpt_path {run}"):
        os.truncate(run / "results.json", 50)
        assert f"zoo fit --ckpt_path {run}" in zoo_command(f"report {run}", status=2).err
        zoo_command(mend)
        assert results(run)["test"] == expected
    (run / "metrics.csv").write_text("id,prediction\na,b\n")
    assert "metrics.csv is damaged" in zoo_command(f"report {run}", status=2).err


@pytest.mark.parametrize(
    "cell", [cell for cell, (*_, options) in CELLS.items() if "label" in options]
)
def test_labels_that_are_all_blank_are_named(zoo_command, cell):
    task, source, options = CELLS[cell]
    options = dict(options)
    for name, table in options.items():
        if hasattr(table, "to_csv"):
            blank = {options["label"]: None} if options["label"] in table else {}
            table.assign(**blank).to_csv(f"{name}.csv", index=False)
            options[name] = f"{name}.csv"
    data = json.dumps({"class_path": source, "init_args": options})
    given = f"--model {task} --data '{data}'"
    refusal = zoo_command(f"fit {given}", status=2).err
    assert "Every label is blank" in refusal
    # These can be inspected without their labels.
    goes_on = source == "GraphSetTables" or cell == "Clusters"
    zoo_command(f"inspect {given}", status=0 if goes_on else 2)
