"""Times the named tasks, or all of them, and updates their rows in the results."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.commands import from_python, pyg_scripts
from benchmarks.commands.inputs import TASKS
from benchmarks.speed.harness import KEEPS_MEMORY
from benchmarks.speed.page import machine, rewrite

EPOCHS, SCALES, THREADS = 5, (1, 25), 2
# Links are suggested for so many nodes.
ASKED = 1000
RESULTS = Path(__file__).with_name("results.json")
# Soft matching has no vectors, and pretraining no predictions.
ABSENT = {"alignment": "embed", "pretraining": "predict"}
COMMANDS = (
    "first fit",
    "fit",
    "test",
    "predict",
    "embed",
    "report",
    "inspect",
    "benchmark",
    "tune",
)
CALLS = ("import", "fit", "load", "predict", "embed", "report", "inspect", "process")


def timed(folder, *words, **settings):
    """The seconds and the output of a process that starts with no cached data."""
    with tempfile.TemporaryDirectory() as cache:
        settings |= KEEPS_MEMORY | {"ZOO_CACHE": cache, "OMP_NUM_THREADS": str(THREADS)}
        options = {"cwd": folder, "env": os.environ | settings, "capture_output": True}
        start, done = perf_counter(), subprocess.run([sys.executable, *words], **options)
        assert done.returncode == 0, done.stderr.decode()
        return round(perf_counter() - start, 2), done.stdout


def measure(make, scale, folder):
    name, (task, module, data) = make.__name__, TASKS[make]
    tables = make(np.random.default_rng(0), scale)
    for role, table in tables.items():
        table.to_csv(folder / f"{role}.csv", index=False)
    data, select = data | {role: f"{role}.csv" for role in tables}, "all"
    if task == "LinkPrediction":
        sources = table.iloc[:, 0].drop_duplicates()[:ASKED]
        sources.to_csv(folder / (select := "ids.csv"), index=False, header=False)
    source = [f"--data={module}", *(f"--data.{key}={value}" for key, value in data.items())]
    training = [f"--model={task}", *source, f"--trainer.max_epochs={EPOCHS}"]
    lines = {
        "fit": [*training, "--out=run"],
        "test": ["--ckpt_path=run"],
        "predict": ["--ckpt_path=run", "--output=out.parquet", f"--select={select}"],
        "embed": ["--ckpt_path=run", "--output=z.parquet"],
        "report": ["run"],
        "inspect": source,
        "benchmark": [*training, "--seeds=2"],
        "tune": [
            *training,
            "--trials=2",
            *["--space={model.encoder.steps: [4, 8]}"] * (name == "clusters"),
        ],
    }
    lines.pop(ABSENT.get(name), None)
    with tempfile.TemporaryDirectory() as kernels:
        first = timed(folder, "-m", "zoo", "fit", *training, NUMBA_CACHE_DIR=kernels)[0]
    found = {"rows": sum(map(len, tables.values())), "zoo": {"first fit": first}, "PyG": {}}
    for command, words in lines.items():
        found["zoo"][command] = timed(folder, "-m", "zoo", command, *words)[0]
        if name in pyg_scripts.SCRIPTS and command in ("fit", "predict", "embed"):
            found["PyG"][command] = timed(folder, pyg_scripts.__file__, name, command, str(EPOCHS))[
                0
            ]
    settings = [task, {"class_path": module, "init_args": data}, EPOCHS, list(lines), select]
    whole, printed = timed(folder, from_python.__file__, json.dumps(settings))
    calls = json.loads(printed.splitlines()[-1]) | {"process": whole}
    return found | {"Python": {call: round(x, 2) for call, x in calls.items()}}


def table(results, columns, own, peer=None):
    def cell(result, column):
        ours, theirs = (result.get(side, {}).get(column) for side in (own, peer))
        return "" if ours is None else f"{ours:.1f}" + (f" ({theirs:.1f})" if theirs else "")

    rows = [["Task", "Rows", *columns], ["---"] * (2 + len(columns))]
    for name, sizes in results.items():
        for result in sizes:
            cells = [cell(result, column) for column in columns]
            rows.append([name.replace("_", " "), f"{result['rows']:,}", *cells])
    return [f"| {' | '.join(row)} |" for row in rows]


def main():
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for make in (make for make in TASKS if make.__name__ in (sys.argv[1:] or [make.__name__])):
        results[make.__name__] = sizes = []
        for scale in SCALES:
            with tempfile.TemporaryDirectory() as folder:
                sizes.append(measure(make, scale, Path(folder)) | {"machine": machine(THREADS)})
            print(make.__name__, sizes[-1], flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    machines = dict.fromkeys(each["machine"] for sizes in results.values() for each in sizes)
    lines = [*table(results, COMMANDS, "zoo", "PyG"), "", *table(results, CALLS, "Python")]
    rewrite("commands.md", lines, machines)


if __name__ == "__main__":
    main()
