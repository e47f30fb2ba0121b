"""Small graphs, and helpers that several test files use."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from hypothesis import strategies as st
from lightning import Trainer

import zoo
from zoo import registry
from zoo.data import Question
from zoo.graph import Needs

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("ZOO_DATA", ROOT / "no-data")).absolute()
needs_data = pytest.mark.skipif(not (DATA / "Planetoid").is_dir(), reason="ZOO_DATA is not set")

TOY = "--model NodeClassification --data Toy --trainer.max_epochs 3"


@st.composite
def graphs(draw, weighted=None, features=6):
    """Directed multigraphs: isolated nodes, self-loops, parallel edges and no edges all occur."""
    nodes = draw(st.integers(1, 12))
    node = st.integers(0, nodes - 1)
    edges = torch.tensor(draw(st.lists(st.tuples(node, node), max_size=30)), dtype=torch.long)
    edge_index = edges.view(-1, 2).T.contiguous()
    torch.manual_seed(draw(st.integers(0, 1000)))
    graph = zoo.Graph(torch.randn(nodes, features), edge_index)
    if draw(st.booleans()) if weighted is None else weighted:
        # Parallel edges weigh the same: of parallel self-loops, PyG keeps whichever comes last.
        graph.edge_weight = (torch.rand(nodes, nodes) + 0.2)[edge_index[0], edge_index[1]]
    return graph


@zoo.register
class Toy(zoo.OneGraph):
    """Three communities whose features hint at them. The last 15 nodes are the test set."""

    def __init__(
        self,
        labels: str = "class",
        features: int = 24,
        weighted: bool = False,
        wrong_test_labels: bool = False,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.label_kind, self.features = labels, features
        self.weighted, self.wrong_test_labels = weighted, wrong_test_labels

    def load(self):
        generator = torch.Generator().manual_seed(0)
        node = torch.arange(60)
        group = node % 3
        chance = torch.where(group[:, None] == group, 0.1, 0.004)
        edge_index = (torch.rand(60, 60, generator=generator) < chance).nonzero().T
        hints = torch.where(group[:, None] == torch.arange(self.features) % 3, 0.25, 0.04)
        x = (torch.rand(hints.shape, generator=generator) < hints).float()
        weight = torch.rand(edge_index.size(1), generator=generator) + 0.5
        graph = zoo.Graph(x, edge_index, edge_weight=weight if self.weighted else None)
        if self.wrong_test_labels:
            group = torch.where(node >= 45, (group + 1) % 3, group)
        labels = {
            "class": group,
            "binary": (group == 0).long(),
            "multilabel": torch.stack([group == 0, group != 1], 1).float(),
            "value": 1000 + 50.0 * group,
            "values": torch.stack([1000 + 50.0 * group, -1e-3 * group], 1),
        }[self.label_kind]
        masks = {"train": node < 30, "val": (node >= 30) & (node < 45), "test": node >= 45}
        return zoo.Source(graph, labels, splits={k: mask[:, None] for k, mask in masks.items()})


def trainer(epochs=3, **settings):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(max_epochs=epochs, enable_model_summary=False, devices=1, **quiet | settings)


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def assert_same_weights(first, second):
    assert first.keys() == second.keys()
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def python(*words, **options):
    """Runs a fresh interpreter and returns what it printed."""
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def forget_plugins(folder):
    """As a new process would: the plug-ins, and whatever else was imported from this folder."""
    loaded = {name: getattr(it, "__dict__", {}) for name, it in sys.modules.copy().items()}
    own = {
        name
        for name, module in loaded.items()
        if "zoo_plugin_" in f"{name} {module.get('__name__')}"
        or str(module.get("__file__")).startswith(str(folder))
    }
    for name in own:
        del sys.modules[name]
    for name, cls in registry.parts().items():
        if cls.__module__ in own:
            del registry._PARTS[name]
    for key, cls in registry._SMALL_PARTS.copy().items():
        if cls.__module__ in own:
            del registry._SMALL_PARTS[key]


def named_edges(data, *attributes, graph=None):
    """A data module's edges under the user's ids, each with its values of these attributes."""
    graph, ids = graph or data.problem.graph(), data.source.node_ids.text.to_pylist()
    ends = ([ids[node] for node in graph.n_id[end].tolist()] for end in graph.edge_index)
    return sorted(zip(*ends, *(graph[name].tolist() for name in attributes), strict=True))


def served(data, units, target=None, needs=None, split=True):
    """The problem that a task with these needs would pose, which the data module then serves."""
    data.serve(data.prepare(Question(units, target, split=split)), needs or Needs())
    return data.problem
