"""Cases on node classification."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch_geometric.utils import remove_self_loops, to_undirected

import zoo
from benchmarks.speed import peers
from benchmarks.speed.elsewhere import elsewhere
from benchmarks.speed.harness import Case, repeat
from benchmarks.speed.problems import served
from benchmarks.speed.pyg_script import cora_epoch
from benchmarks.speed.training import epoch
from zoo.files import data_folder
from zoo.runs.recipes import read_yaml, recipe_file

NODES, EDGES, WIDTH, CLASSES = 100_000, 1_400_000, 128, 40
FAMILIES = ("GCN", "GraphSAGE", "GAT")
CORA = "node/cora/gcn"
CORA_GCN = read_yaml(recipe_file(CORA))["model"]["init_args"]["encoder"]["init_args"]


@zoo.register
class Generated(zoo.OneGraph):
    """A random undirected graph with dense features, split 60/20/20.

    Args:
        hubs: Draw one end of each edge from a power law, so that a node has 1% of them.
    """

    def __init__(self, nodes: int = NODES, edges: int = EDGES, hubs: bool = False):
        super().__init__()
        self.size, self.hubs = (nodes, edges), hubs

    def load(self):
        torch.manual_seed(0)
        nodes, edges = self.size
        ends = torch.randint(nodes, (2, edges // 2))
        if self.hubs:
            ends[0] = torch.randperm(nodes)[(nodes * torch.rand(edges // 2) ** 3).long()]
        graph = zoo.Graph(torch.randn(nodes, WIDTH), to_undirected(remove_self_loops(ends)[0]))
        return zoo.Source(graph, torch.randint(min(CLASSES, nodes // 20), (nodes,)))


def zoo_epochs(epochs, **options):
    """Whole runs of `zoo.fit`: the Trainer, the callbacks and the checkpoints are all timed."""
    while True:
        with tempfile.TemporaryDirectory() as out:
            trainer = {"max_epochs": epochs, "enable_progress_bar": False}
            run = zoo.fit(out=out, patience=None, trainer=trainer, **options)
            yield run.results["fit_seconds"] / epochs


def zoo_deep(family, epochs=10, data=None):
    shape = {"num_layers": 3, "hidden_channels": WIDTH, "dropout": 0.5, "activation": "relu"}
    shape |= {"GCN": {"classic": False}, "GAT": {"classic": False, "heads": 4}}.get(family, {})
    encoder = {"model.encoder": {"class_path": family, "init_args": shape}}
    return zoo_epochs(epochs, model="NodeClassification", data=data or Generated(), **encoder)


def deep_inputs(data):
    """What a peer builds its model from; and the labels, with the nodes of two stages."""
    served(data, "nodes", "classes")
    graph, parts = data.problem.graph(), data.problem.examples.parts
    answers = (data.problem.examples.labels.values, parts["train"], parts["val"])
    return (graph.x, graph.edge_index, [WIDTH] * 4, CLASSES), answers


def pyg_deep(family, epochs=2, data=None):
    inputs, answers = deep_inputs(data or Generated())
    yield from repeat(epoch(*peers.with_pyg(family, *inputs), *answers), epochs)


def dgl_deep(family, epochs=2):
    inputs, answers = deep_inputs(Generated())
    return elsewhere("dgl", "dgl_peers.deep", family, *inputs, answers, epochs)


@contextmanager
def planetoid_copy(name):
    """PyG writes beside the raw files, so it gets its own."""
    with tempfile.TemporaryDirectory() as root:
        raw = data_folder(None) / "Planetoid" / name / "raw"
        shutil.copytree(raw, Path(root) / name / "raw")
        yield root


def pyg_cora():
    with planetoid_copy("Cora") as root:
        yield from repeat(cora_epoch(root, CORA_GCN["hidden_channels"], CORA_GCN["dropout"]), 30)


def command(*words):
    subprocess.run([sys.executable, "-m", *map(str, words)], check=True, capture_output=True)


def zoo_ten_seeds():
    while True:
        with tempfile.TemporaryDirectory() as out:
            fixed = ["--patience=null", "--trainer.max_epochs=200", f"--out={out}"]
            yield next(
                repeat(partial(command, "zoo", "benchmark", "-c", CORA, "--seeds=10", *fixed))
            )


def pyg_ten_runs():
    with planetoid_copy("Cora") as root:
        shape = (CORA_GCN["hidden_channels"], CORA_GCN["dropout"])
        script = partial(command, "benchmarks.speed.pyg_script", root, 200, *shape)
        yield from (10 * seconds for seconds in repeat(script, 10))


def zoo_help():
    return repeat(partial(command, "zoo", "--help"), 5)


CASES = {
    "cora": Case(
        "Epoch of `node/cora/gcn`",
        {"zoo": partial(zoo_epochs, 200, config=CORA), "PyG": pyg_cora},
    ),
    **{
        family.lower(): Case(
            f"Epoch of {family}, 3 layers of 128, 100k nodes, 1.4M edges",
            {
                "zoo": partial(zoo_deep, family),
                "PyG": partial(pyg_deep, family),
                "DGL": partial(dgl_deep, family),
            },
            rounds=3,
            memory=family == "GAT",
        )
        for family in FAMILIES
    },
    "seeds": Case(
        "`zoo benchmark --config node/cora/gcn --seeds 10`, 200 epochs, as a whole process",
        {"zoo": zoo_ten_seeds, "ten runs of the PyG script": pyg_ten_runs},
        rounds=1,
        warm_up=False,
    ),
    "help": Case("`zoo --help`", {"zoo": zoo_help}),
}
