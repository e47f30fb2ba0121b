"""What Windows refuses, and Linux lets pass."""

import os
from pathlib import Path

import psutil
import pytest

from tests.support import python


def test_no_file_is_renamed_while_it_is_open(zoo_command, monkeypatch):
    renamed, replace = set(), Path.replace

    def as_windows(source, target):
        held = {Path(file.path) for file in psutil.Process().open_files()}
        assert not held & {source.resolve(), target.resolve()}, target
        renamed.add(target.suffix)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_windows)
    quick = "--config node/digits/gcn --trainer.max_epochs 1"
    zoo_command(f"fit {quick} --out run")
    zoo_command("fit --ckpt_path run --trainer.max_epochs 2 --out more")
    zoo_command(f"tune {quick} --trials 1 --out study")
    zoo_command("report run")
    for suffix in (".csv", ".parquet", ".npy", ".npz"):
        zoo_command(f"embed --ckpt_path run --output vectors{suffix}")
    assert renamed >= {".csv", ".parquet", ".npy", ".npz", ".db", ".ckpt", ".html", ".json"}


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_console_can_be_printed_to(encoding):
    settings = {"env": os.environ | {"PYTHONIOENCODING": encoding}, "encoding": encoding}
    assert r"Veli\u010dkovi\u0107" in python("-m", "zoo", "describe", "GAT", **settings)
