"""Trains on a generated graph with the defaults, and predicts for every node.

Arguments: a folder for its files, and the count of nodes. Each node has 10 edges, mostly within its
class, and 64 features that hint at the class; 1% are labelled. Memory is the process's anonymous
pages, read from /proc, so mapped files are left out.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import zoo

CLASSES, FEATURES, EPOCHS, PART = 8, 64, 10, 500_000


@zoo.register
class Mapped(zoo.OneGraph):
    def __init__(self, folder: Path, **kwargs):
        super().__init__(**kwargs)
        self.folder = folder

    def load(self):
        x, edges = (
            torch.from_numpy(np.load(self.folder / f"{n}.npy", "c")) for n in ("x", "edges")
        )
        node = torch.arange(len(x))
        return zoo.Source(
            zoo.Graph(x, edges), torch.where(node < len(x) // 100, node % CLASSES, -1)
        )


def generate(folder, nodes):
    random, create = np.random.default_rng(0), np.lib.format.open_memmap
    x = create(folder / "x.npy", "w+", np.float32, (nodes, FEATURES))
    edges = create(folder / "edges.npy", "w+", np.int64, (2, 10 * nodes))
    hints = 0.15 * random.normal(size=(CLASSES, FEATURES))
    for start in range(0, nodes, PART):
        own = np.arange(start, min(start + PART, nodes))
        x[own] = hints[own % CLASSES] + random.standard_normal((len(own), FEATURES), np.float32)
        source = own.repeat(5)
        target = random.integers(nodes, size=len(source))
        target = np.where(
            random.random(len(source)) < 0.7, target - target % CLASSES + source % CLASSES, target
        )
        edges[:, 10 * start : 10 * (start + len(own))] = [
            np.r_[source, target],
            np.r_[target, source],
        ]


def timed(folder, *words):
    command = [sys.executable, "-m", "zoo", *map(str, words), "--plugin", __file__]
    process = subprocess.Popen(command, env=os.environ | {"ZOO_CACHE": str(folder / "cache")})
    start, peak = time.perf_counter(), 0
    while process.poll() is None:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, int(found[1]) if found else 0)
        time.sleep(0.01)
    assert process.returncode == 0
    print(f"zoo {words[0]}: {time.perf_counter() - start:.0f} s, {peak * 1024 / 1e9:.1f} GB")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    generate(folder, int(sys.argv[2]))
    run, output = folder / "run", folder / "predictions.parquet"
    data = ["--data=Mapped", f"--data.folder={folder}", f"--trainer.max_epochs={EPOCHS}"]
    timed(folder, "fit", "--model=NodeClassification", *data, f"--out={run}")
    timed(folder, "predict", f"--ckpt_path={run}", f"--output={output}")
    found = pd.read_parquet(output, columns=["id", "prediction"]).astype(int)
    print(
        f"{len(found):,} predictions, accuracy "
        f"{(found.id % CLASSES == found.prediction).mean():.4f}"
    )
