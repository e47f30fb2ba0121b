"""What only a process of its own shows."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT


def test_a_run_prints_its_scores_and_nothing_else():
    line = "-m zoo fit --config node/digits/gcn --model.encoder GAT --trainer.max_epochs 1"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    starts = [line.split()[0] for line in done.stdout.splitlines()]
    assert starts == ["val", "accuracy", "macro_f1", "loss", "1"]


@pytest.fixture
def make():
    """Asks `make` what it would do, in a checkout that wants this interpreter's version."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, ".")
    Path(".python-version").write_text("{}.{}\n".format(*sys.version_info))
    settings = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return lambda: subprocess.run(["make", "-n"], capture_output=True, text=True, env=settings)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not on the PATH")
def test_make_keeps_its_own_environment_and_rebuilds_anothers(make):
    venv.create(".venv", symlinks=True)
    Path(".venv/installed").touch()
    assert "pip install" not in make().stdout
    (other := Path(".venv/bin/python")).unlink()
    other.write_text("#!/bin/sh\necho /usr 3.11.2\n")
    other.chmod(0o755)
    assert "venv --clear" in make().stdout
    assert "pip install" in make().stdout
    Path(".python-version").write_text("2.99\n")
    assert "uv python install 2.99" in make().stderr
