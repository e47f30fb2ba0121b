"""Kills, full disks, damaged files, and folders that cannot be written to."""

import errno
import os
import tempfile
from pathlib import Path

import numba
import optuna
import pytest
import torch

import zoo
from tests.support import TOY, needs_data, results
from zoo.ops.dispatch import Kernel
from zoo.tasks.checkpoint import write_checkpoint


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


def test_a_full_temporary_folder_is_not_blamed_on_the_table(monkeypatch):
    Path("edges.csv").write_text("from,to\na,b\n")
    monkeypatch.setattr(tempfile, "mkdtemp", fill_disk)
    with pytest.raises(zoo.UserError, match="Set TMPDIR"):
        zoo.GraphTables("edges.csv").load()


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
