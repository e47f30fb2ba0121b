"""Prints a table of seconds. Its arguments name the tasks to time; by default, all."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.commands import pyg_scripts
from benchmarks.commands.inputs import TASKS

EPOCHS, SCALES = 5, (1, 25)


def seconds(folder, *words):
    start, settings = perf_counter(), os.environ | {"ZOO_CACHE": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, *words], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return f"{perf_counter() - start:.1f}"


def prepare(make, scale, folder):
    """Writes the tables, and returns the options and the count of rows."""
    tables = make(np.random.default_rng(0), scale)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    files = [f"--data.{name}={name}.csv" for name in tables]
    return [*TASKS[make].split(), *files], sum(map(len, tables.values()))


def row(make, scale, folder):
    options, rows = prepare(make, scale, folder)
    name, select = make.__name__, []
    if name.endswith("links"):
        first = pd.read_csv(folder / ("edges.csv" if name == "links" else "train.csv")).iloc[
            :100, 0
        ]
        first.drop_duplicates().to_csv(folder / "ids.csv", index=False, header=False)
        select = ["--select=ids.csv"]

    def zoo(*words):
        return seconds(folder, "-m", "zoo", *words)

    return [
        name.replace("_", " "),
        f"{rows:,}",
        zoo("fit", *options, f"--trainer.max_epochs={EPOCHS}", "--out=run"),
        seconds(folder, pyg_scripts.__file__, name, str(EPOCHS))
        if name in pyg_scripts.SCRIPTS
        else "",
        zoo("predict", "--ckpt_path=run", "--output=out.parquet", *select),
        zoo("embed", "--ckpt_path=run", "--output=z.parquet") if name != "alignment" else "",
        zoo("report", "run"),
        zoo("inspect", *options),
    ]


if __name__ == "__main__":
    print("| Task | Rows | `fit` | PyG script | `predict` | `embed` | `report` | `inspect` |")
    print("|---" * 8 + "|")
    for make in TASKS:
        for scale in SCALES if make.__name__ in (sys.argv[1:] or [make.__name__]) else ():
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {' | '.join(row(make, scale, Path(folder)))} |", flush=True)
