"""Cases on neighbour sampling."""

from functools import partial
from time import perf_counter

import torch

import zoo
from benchmarks.speed.elsewhere import elsewhere
from benchmarks.speed.harness import Case
from benchmarks.speed.nodes import zoo_epochs
from benchmarks.speed.pyg_sampling import BATCH, CLASSES, FANOUT, WIDTH

NODES, DEGREE, STEPS = 1_000_000, 20, 20


@zoo.register
class Million(zoo.OneGraph):
    """A random undirected graph with 64 features. One node each validates and tests."""

    def __init__(self, nodes: int = NODES, training: int = STEPS * BATCH, **kwargs):
        super().__init__(**kwargs)
        self.size = (nodes, training)

    def load(self):
        torch.manual_seed(0)
        nodes, training = self.size
        edges, node = torch.randint(nodes, (2, nodes * DEGREE // 2)), torch.arange(nodes)[:, None]
        graph = zoo.Graph(torch.randn(nodes, 64), torch.cat([edges, edges.flip(0)], 1))
        splits = {"train": node < training, "val": node == training, "test": node == training + 1}
        return zoo.Source(graph, torch.randint(CLASSES, (nodes,)), splits=splits)


def sampled(nodes=NODES, batch_size=BATCH):
    return Million(nodes, STEPS * batch_size, fanout=FANOUT, batch_size=batch_size)


def task():
    encoder = zoo.GraphSAGE(hidden_channels=WIDTH, num_layers=len(FANOUT))
    return zoo.NodeClassification(encoder=encoder)


def planned(data):
    task().attach(data)
    return data


def zoo_batches():
    data = planned(sampled())
    while True:
        start, edges = perf_counter(), 0
        for batch in data.train_dataloader():
            edges += batch.num_edges
        yield (perf_counter() - start) / (edges / 1e6)


def zoo_epoch(data=None, epochs=3):
    return zoo_epochs(epochs, model=task().spec, data=data or sampled())


def pyg(work):
    source = Million().source
    saved = {"y": source.labels, "train": torch.arange(STEPS * BATCH), **source.graph.stored}
    return elsewhere("pyg-lib", "pyg_sampling.passes", saved, work == "train")


CASES = {
    "sampling": Case(
        "A million sampled edges, in batches with their features; 1M nodes, 20M edges",
        {"zoo": zoo_batches, "PyG with pyg-lib": partial(pyg, "sample")},
    ),
    "sampled_epoch": Case(
        "Epoch of GraphSAGE on those batches, 3 layers of 128, 20 steps",
        {"zoo": zoo_epoch, "PyG with pyg-lib": partial(pyg, "train")},
        rounds=3,
    ),
}
