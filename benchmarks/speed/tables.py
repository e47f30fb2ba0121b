"""Cases on reading a user's tables."""

import multiprocessing
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import torch
from torch_geometric.utils import to_undirected

import zoo
from benchmarks.speed.harness import Case, repeat
from benchmarks.speed.problems import served

NODES, EDGES = 1_000_000, 10_000_000
FILE = Path(tempfile.gettempdir()) / "zoo-ten-million-edges.csv"


def write_edges():
    random = np.random.default_rng(0)
    ids = pa.array([f"account-{number:x}" for number in random.choice(1 << 32, NODES, False)])
    ends = {end: ids.take(random.integers(NODES, size=EDGES)) for end in ("source", "target")}
    pyarrow.csv.write_csv(pa.table(ends), FILE, pyarrow.csv.WriteOptions(quoting_style="none"))


def zoo_read(from_cache, **options):
    def read():
        served(zoo.GraphTables(FILE, **options), "nodes")

    while True:
        with tempfile.TemporaryDirectory() as os.environ["ZOO_CACHE"]:
            if from_cache:
                # In another process, which keeps its memory out of the figure.
                (filling := multiprocessing.get_context("fork").Process(target=read)).start()
                filling.join()
            yield next(repeat(read))


def pandas_read():
    def read():
        frame = pd.read_csv(FILE, dtype=str, keep_default_na=False, engine="pyarrow")
        codes, _ = pd.factorize(pd.concat([frame.source, frame.target]))
        to_undirected(torch.from_numpy(codes).view(2, -1))

    return repeat(read)


CASES = {
    "read": Case(
        "10M edges with 1M text ids, from CSV to an undirected graph",
        {
            "zoo": partial(zoo_read, False, structure=[]),
            "zoo with default features": partial(zoo_read, False),
            "zoo and those from the cache": partial(zoo_read, True),
            "pandas and PyG": pandas_read,
        },
        memory=True,
        rounds=1,
        warm_up=False,
        prepare=write_edges,
    ),
}
