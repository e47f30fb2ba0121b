"""Generated tables for each task, at a scale of 1 or more. No default was tuned on them."""

import numpy as np
import pandas as pd


def _hubs(random, nodes, count):
    """Ends whose degrees follow a power law."""
    return (nodes * random.random(count) ** 3).astype(int)


def _edges(random, nodes, count, groups):
    source, target = random.integers(nodes, size=count), _hubs(random, nodes, count)
    target = np.where(
        random.random(count) < 0.7, target - target % groups + source % groups, target
    )
    return pd.DataFrame({"source": source, "target": target})


def _dense(random, rows, width):
    return pd.DataFrame(random.normal(size=(rows, width)).round(3)).add_prefix("x")


def nodes(random, scale):
    """Dense columns, a column of words, hubs and 50 classes."""
    count = 4_000 * scale
    table = _dense(random, count, 32)
    words = random.integers(100, size=(count, 6)) * 50 + np.arange(count)[:, None] % 50
    table.insert(0, "id", np.arange(count))
    table = table.assign(text=[" ".join(f"w{n}" for n in row) for row in words])
    table["label"] = "c" + (table.id % 50).astype(str)
    return {"nodes": table, "edges": _edges(random, count, 10 * count, 50)}


def links(random, scale):
    table = _dense(random, count := int(2_000 * scale), 32)
    table.insert(0, "id", np.arange(count))
    return {"nodes": table, "edges": _edges(random, count, 5 * count, 20)}


def edges(random, scale):
    """A rating on nine edges in ten."""
    tables = links(random, scale)
    table = tables["edges"].drop_duplicates()
    rating = (table.source % 5).where(random.random(len(table)) < 0.9)
    return tables | {"edges": table.assign(rating=rating)}


def clusters(random, scale):
    tables = links(random, scale)
    return tables | {"nodes": tables["nodes"].assign(label=lambda table: table.id % 20)}


def pretraining(random, scale):
    return links(random, scale / 2.5)


def _triples(random, count):
    table = _edges(random, count, 5 * count, 10)
    table.insert(1, "relation", [f"r{n}" for n in _hubs(random, 500, len(table))])
    return table.rename(columns={"source": "head", "target": "tail"})


def typed_links(random, scale):
    """500 relations, most of them rare."""
    return {"train": _triples(random, 200 * scale)}


def graphs(random, scale):
    """Tiny graphs: rings of five nodes with a chord."""
    count = 1_000 * scale
    graph, node = np.arange(count).repeat(5), np.tile(np.arange(5), count)
    table = pd.DataFrame({"graph": graph, "node": node}).join(_dense(random, len(node), 4))
    return {
        "graphs": pd.DataFrame({"graph": np.arange(count), "label": table.x0[::5].to_numpy() > 0}),
        "nodes": table,
        "edges": pd.DataFrame(
            {"graph": graph, "source": node, "target": (node + 1 + (node == 0)) % 5}
        ),
    }


def signals(random, scale):
    count = 20 * scale
    values = _dense(random, 600, count).cumsum().round(2)
    return {"values": values, "edges": "x" + _edges(random, count, 6 * count, 1).astype(str)}


def alignment(random, scale):
    whole = _triples(random, 2_000 * scale)
    left, right = (
        mark + whole.sample(frac=0.9, random_state=n).astype(str) for n, mark in enumerate("lr")
    )
    both = set(left["head"].str[1:]) & set(right["head"].str[1:])
    known = pd.Series(sorted(both)).sample(frac=0.3, random_state=0)
    return {
        "left": left,
        "right": right,
        "pairs": pd.DataFrame({"left": "l" + known, "right": "r" + known}),
    }


# The task, the data module and its options.
TASKS = {
    nodes: ("NodeClassification", "GraphTables", {"label": "label"}),
    clusters: ("NodeClustering", "GraphTables", {"label": "label"}),
    links: ("LinkPrediction", "GraphTables", {}),
    typed_links: ("LinkPrediction", "Triples", {}),
    edges: ("EdgeRegression", "GraphTables", {"label": "rating"}),
    graphs: ("GraphClassification", "GraphSetTables", {"label": "label"}),
    signals: ("Forecasting", "SignalTables", {}),
    alignment: ("Alignment", "GraphPair", {}),
    pretraining: ("GraphBertPretraining", "GraphTables", {}),
}
