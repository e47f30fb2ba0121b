"""Tables of links for tests."""

import numpy as np
import pandas as pd

import zoo
from tests.support import served
from zoo.graph import Needs, PairNeeds

KINDS = ["plain", "directed", "timed", "bipartite", "typed"]


def link_frame(nodes=60, rows=400, groups=3, seed=0):
    """Links within groups, or with one group, at random. A rating follows its target's number."""
    random = np.random.default_rng(seed)
    source = random.integers(nodes, size=rows)
    target = random.integers(nodes // groups, size=rows) * groups + source % groups
    return pd.DataFrame(
        {
            "a": [f"n{node}" for node in source],
            "b": [f"n{node}" for node in target],
            "kind": random.choice(["Likes", "Knows"], rows),
            "day": np.arange(rows),
            "amount": random.normal(size=rows),
            "rating": 10.0 * (target % 2) + random.normal(size=rows),
        }
    )


def link_tables(kind, frame=None, **options):
    frame = link_frame() if frame is None else frame
    own = {
        "directed": {"directed": True},
        "timed": {"time": "day"},
        "typed": {"relation": "kind", "directed": True},
    }
    edges = {"user:buys:item": frame} if kind == "bipartite" else frame
    return zoo.GraphTables(edges, **own.get(kind, {}) | options)


def bound(data, units="links", target=None, **needs):
    served(data, units, target)
    data.serve(data.problem, Needs(pairs=PairNeeds(**needs)))
    return data


def pair_set(graph, pairs, ordered=False):
    """Pairs of a graph's nodes, under their numbers in the whole graph."""
    listed = graph.n_id[pairs].T.tolist()
    return {tuple(pair if ordered else sorted(pair)) for pair in listed}


def fit(task, data, epochs=3, **options):
    return zoo.fit(model=task, data=data, trainer={"max_epochs": epochs}, **options)
