"""Cases on neighbour sampling."""

from functools import partial
from time import perf_counter

import torch

import zoo
from benchmarks.speed.elsewhere import elsewhere
from benchmarks.speed.harness import Case
from benchmarks.speed.nodes import zoo_epochs
from benchmarks.speed.pyg_sampling import BATCH, CLASSES, FANOUT, WIDTH

NODES, EDGES, TRAINING = 1_000_000, 20_000_000, 20 * BATCH


@zoo.register
class Million(zoo.OneGraph):
    """A random undirected graph with 64 features. One node each validates and tests."""

    def load(self):
        torch.manual_seed(0)
        edges, node = torch.randint(NODES, (2, EDGES // 2)), torch.arange(NODES)[:, None]
        graph = zoo.Graph(torch.randn(NODES, 64), torch.cat([edges, edges.flip(0)], 1))
        splits = {"train": node < TRAINING, "val": node == TRAINING, "test": node == TRAINING + 1}
        return zoo.Source(graph, torch.randint(CLASSES, (NODES,)), splits=splits)


def sampled():
    encoder = zoo.GraphSAGE(hidden_channels=WIDTH, num_layers=len(FANOUT))
    return zoo.NodeClassification(encoder=encoder), Million(fanout=FANOUT, batch_size=BATCH)


def zoo_batches():
    task, data = sampled()
    task.attach(data)
    data.plan(task.needs())
    while True:
        start, edges = perf_counter(), 0
        for batch in data.train_dataloader():
            edges += batch.num_edges
        yield (perf_counter() - start) / (edges / 1e6)


def zoo_epoch():
    task, data = sampled()
    return zoo_epochs(3, model=task.spec, data=data)


def pyg(work):
    source = Million().source
    saved = {"y": source.labels, "train": torch.arange(TRAINING), **source.graph.stored}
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
