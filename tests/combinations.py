"""A small dataset for each task and shape. As a script, it rewrites the generated docs."""

import torch

import zoo
from tests.graph_sets import signal_frames
from tests.links import link_frame
from tests.pairs import pair_frames
from tests.support import ROOT, trainer
from zoo.cli.catalogue import reference
from zoo.registry import create, parts

LINKS, (READINGS, ROADS) = link_frame(30, 150), signal_frames(80, 4)
NODES = LINKS.groupby("a", as_index=False)[["amount", "rating"]].mean().round(3)
NODES = NODES.assign(group=NODES.a.str[1:].astype(int) % 3)
SET = {
    "graphs": LINKS[:30].assign(graph=range(30))[["graph", "kind", "rating"]],
    "edges": LINKS.assign(graph=LINKS.index % 30)[["graph", "a", "b"]],
}
TABLES = {
    "nodes": NODES,
    "edges": LINKS[["a", "b"]],
    "features": ["amount"],
    "unknown_nodes": "add",
}
SIGNALS = {"values": READINGS, "edges": ROADS, "window": 4}
DAYS = READINGS.assign(busy=READINGS.s0 > 100)

# The column's title: the task, the data module and its arguments.
CELLS = {
    "Node classes": ("NodeClassification", "GraphTables", TABLES | {"label": "group"}),
    "Node values": ("NodeRegression", "GraphTables", TABLES | {"label": "rating"}),
    "Sampled nodes": (
        "NodeClassification",
        "GraphTables",
        TABLES | {"label": "group", "sampler": "neighbour"},
    ),
    "Clusters": ("NodeClustering", "GraphTables", TABLES | {"label": "group"}),
    "Links": ("LinkPrediction", "GraphTables", TABLES | {"batch_size": 999}),
    "Typed links": (
        "LinkPrediction",
        "GraphTables",
        {"edges": LINKS, "relation": "kind", "batch_size": 999},
    ),
    "Edge classes": (
        "EdgeClassification",
        "GraphTables",
        {"edges": LINKS, "label": "kind", "batch_size": 999},
    ),
    "Edge values": (
        "EdgeRegression",
        "GraphTables",
        {"edges": LINKS, "label": "rating", "batch_size": 999},
    ),
    "Graph classes": (
        "GraphClassification",
        "GraphSetTables",
        SET | {"label": "kind", "val_size": 0.2},
    ),
    "Graph values": ("GraphRegression", "GraphSetTables", SET | {"label": "rating"}),
    "Window classes": (
        "GraphClassification",
        "SignalTables",
        SIGNALS | {"values": DAYS, "label": "busy", "val_size": 0.3},
    ),
    "Forecasts": ("Forecasting", "SignalTables", SIGNALS),
    "Alignment": (
        "Alignment",
        "GraphPair",
        pair_frames(30, 120) | {"names": True, "batch_size": 999},
    ),
    "Edge pretraining": ("EdgePretraining", "GraphTables", TABLES | {"batch_size": 999}),
    "Masked pretraining": ("GraphBertPretraining", "GraphTables", TABLES),
}
SHAPES = {
    "One graph": "Node classes",
    "Many graphs": "Graph classes",
    "Signals": "Window classes",
    "Two graphs": "Alignment",
}
ENCODERS = [name for name, cls in parts("encoder").items() if cls.__module__.startswith("zoo.")]
_NO_NEIGHBOURS = "The neighbour sampler cannot serve this model and task."
# Stated by hand: each refusal, with its cells and its encoders. Every other cell must work.
REFUSED = {
    "This task trains GraphBert. Other encoders have EdgePretraining.": (
        ["Masked pretraining"],
        set(ENCODERS) - {"GraphBert"},
    ),
    f"{_NO_NEIGHBOURS} Use cluster or saint.": (
        ["Sampled nodes"],
        ["DualAMN", "PyGConv", "STDiffusion", "TGCN"],
    ),
    "Each graph has nodes of its own, so none can have a learned vector.": (
        ["Graph classes", "Graph values"],
        ["DualAMN", "Embeddings", "LightGCN", "STDiffusion"],
    ),
    f"{_NO_NEIGHBOURS} Leave out --data.sampler.": (["Sampled nodes"], ["GraphBert"]),
    "SGC has no weights to train in this task.": (["Alignment"], ["SGC"]),
}
PAGE = ROOT / "docs" / "combinations.md"


def outputs(checkpoint, cell, vectors=True):
    """Its vectors and, unless it is pretraining with nothing to predict, its predictions."""
    task, _, arguments = CELLS[cell]
    pairs = {"pairs": LINKS[:5]} if task in ("EdgeClassification", "EdgeRegression") else {}
    found = {"vectors": zoo.embed(checkpoint, **arguments)} if vectors else {}
    if task != "GraphBertPretraining":
        found["predictions"] = zoo.predict(checkpoint, **arguments | pairs)
    return found


def outcome(encoder, cell, precision):
    """None if it trains, reloads, predicts and embeds; or why it is refused before training."""
    name, source, arguments = CELLS[cell]
    data, fitter = getattr(zoo, source)(**arguments), trainer(1, precision=precision)
    try:
        task = getattr(zoo, name)(encoder=create({"class_path": encoder}))
        task.attach(data)
    except zoo.UserError as error:
        return str(error)
    fitter.fit(task, data)
    fitter.save_checkpoint("a.ckpt")
    torch.load("a.ckpt", weights_only=True)
    found = outputs("a.ckpt", cell)
    assert all(len(table) for table in found.values())
    vectors, before = (
        torch.tensor(t.filter(regex=r"^z\d").to_numpy())
        for t in (found["vectors"], zoo.embed(task, **arguments))
    )
    assert vectors.isfinite().all()
    torch.testing.assert_close(vectors, before, atol=1e-4, rtol=1e-3)
    return None


def refusal(encoder, cell):
    return next(
        (why for why, (cells, names) in REFUSED.items() if cell in cells and encoder in names), None
    )


def table():
    marks = {None: "✓"} | {reason: str(n) for n, reason in enumerate(REFUSED, 1)}
    rows = [["Encoder", *CELLS], ["---"] * (1 + len(CELLS))]
    rows += [[name, *(marks[refusal(name, cell)] for cell in CELLS)] for name in ENCODERS]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", *(f"{marks[reason]}. {reason}" for reason in REFUSED)])


if __name__ == "__main__":
    (ROOT / "docs" / "reference.md").write_text(reference())
    PAGE.write_text(f"{PAGE.read_text().partition('| Encoder |')[0]}{table()}\n")
