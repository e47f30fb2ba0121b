"""A healthy graph in tables, whose ids and one of whose classes hold markup."""

import numpy as np
import pandas as pd

import zoo

MARKUP = "<img src=x onerror=alert(1)>$x^$"


def communities(count=900):
    random, node = np.random.default_rng(0), np.arange(count)
    ids = np.array([f"<b>{n}" for n in node])
    x = random.normal(size=(count, 6)) + 0.7 * (node[:, None] % 3 == np.arange(6) % 3)
    nodes = pd.DataFrame({"id": ids, "kind": np.array(["cat", "_dog", MARKUP])[node % 3]})
    source, target = node.repeat(4), random.integers(count, size=4 * count)
    target = np.where(random.random(len(source)) < 0.8, target - target % 3 + source % 3, target)
    edges = pd.DataFrame({"a": ids[source], "b": ids[target]})
    return nodes.join(pd.DataFrame(x).add_prefix("x")), edges


def tables(nodes, edges):
    nodes.to_csv("n.csv", index=False)
    edges.to_csv("e.csv", index=False)
    return zoo.GraphTables(
        "e.csv", "n.csv", label="kind", weight="weight" if "weight" in edges else None
    )


def named(found):
    return {finding["name"] for finding in found["findings"]}
