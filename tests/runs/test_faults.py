"""Files that a kill or a full disk has left unfinished."""

import errno
import os
from pathlib import Path

import optuna
import torch

import zoo
from tests.support import TOY, needs_data, results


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
