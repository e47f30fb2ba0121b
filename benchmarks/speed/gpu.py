"""Times PyG, zoo's PyTorch forms and zoo's Triton forms on a GPU, and writes docs/devices.md.

The data is generated, so nothing has to be downloaded.
"""

import argparse
import gc
import json
import os
import statistics
from functools import cache, partial
from itertools import islice
from pathlib import Path

import torch
from torch.nn import functional as F
from torch_geometric.nn import FastRGCNConv, GraphSAGE

import zoo
from benchmarks.speed import graphs, nodes, relations, sampling
from benchmarks.speed.harness import Case, device, repeat
from benchmarks.speed.page import machine, rewrite, shown
from benchmarks.speed.pyg_rgcn import pyg_layer
from benchmarks.speed.pyg_sampling import CLASSES, FANOUT, WIDTH

RESULTS = Path(__file__).with_name("gpu_results.json")
ROUNDS = 3
FORMS = {"zoo, PyTorch forms": "0", "zoo, Triton forms": "1"}


@zoo.register
class Rings(zoo.GraphSet):
    """Rings of 10 to 50 nodes of 37 types, about as large as NCI1's molecules."""

    def __init__(self, count: int = 4000, **kwargs):
        super().__init__(**kwargs)
        self.count = count

    def load(self):
        torch.manual_seed(0)
        sizes = torch.randint(10, 51, (self.count,))
        node, ends = torch.arange(sizes.sum()), sizes.cumsum(0)
        ring = torch.stack([node, (node + 1).index_put((ends - 1,), ends - sizes)])
        x = F.one_hot(torch.randint(37, node.shape), 37).float()
        graph = zoo.Graph(x, torch.cat([ring, ring.flip(0)], 1))
        return zoo.TensorSet(graph, sizes, torch.randint(2, (self.count,)))


def pyg_sampled(data):
    """PyG cannot sample without pyg-lib, so it gets zoo's sampler and its threads."""
    loader = sampling.planned(data).train_dataloader()
    loader.workers, loader.device = 4, device()
    model = GraphSAGE(data.problem.info.num_node_features, WIDTH, len(FANOUT), dropout=0.5).to(
        device()
    )
    head = torch.nn.Linear(WIDTH, CLASSES).to(device())
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], fused=True)

    def epoch():
        for batch in loader:
            x, edges, y = zoo.ops.send((batch.x, batch.edge_index, batch.y), device())
            counts = {
                "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
                "num_sampled_edges_per_hop": batch.num_sampled_edges,
            }
            h = model(x, edges, **counts)[: len(y)]
            optimizer.zero_grad()
            F.cross_entropy(head(F.dropout(h.relu())), y).backward()
            optimizer.step()

    return repeat(epoch, 2)


def cases(share: float) -> dict[str, Case]:
    """With this share of the full sizes, and of the epochs."""

    def some(count, least=1):
        return max(int(count * share), least)

    def deep(family, title, count, edges, hubs, epochs):
        data = cache(partial(nodes.Generated, some(count), some(edges), hubs))
        contenders = {
            "zoo": lambda: nodes.zoo_deep(family, some(epochs), data()),
            "PyG": lambda: nodes.pyg_deep(family, some(10), data()),
        }
        return Case(f"Epoch of {family}, {title}", contenders)

    def relational(title, count, edges, kinds, **others):
        graph = partial(relations.generated, some(count, 20), some(edges), some(kinds, 3))
        contenders = {
            "zoo": partial(relations.zoo_layer, graph, some(10)),
            "PyG": partial(relations.pyg_loop, graph),
        }
        for name, conv in others.items():
            contenders[name] = lambda conv=conv: repeat(pyg_layer(*graph(), device(), conv))
        return Case(f"R-GCN layer, forward and backward, {title}", contenders)

    million = cache(partial(sampling.sampled, some(sampling.NODES), some(sampling.BATCH, 4)))
    rings = partial(Rings, some(4000, 40), **graphs.BATCHES)
    small = ("100k nodes, 1.4M edges", 100_000, 1_400_000, False, 200)
    large = ("500k nodes, 10M edges, with hubs", 500_000, 10_000_000, True, 100)
    return {
        **{family.lower(): deep(family, *small) for family in nodes.FAMILIES},
        **{f"{family.lower()}_hubs": deep(family, *large) for family in nodes.FAMILIES},
        "rgcn": relational(
            "15k nodes, 150k edges, 500 relations", 15_000, 150_000, 500, FastRGCNConv=FastRGCNConv
        ),
        "rgcn_large": relational("200k nodes, 3M edges, 40 relations", 200_000, 3_000_000, 40),
        "sampled": Case(
            "Epoch of GraphSAGE in 20 sampled batches, 1M nodes, 20M edges",
            {
                "zoo": lambda: sampling.zoo_epoch(million(), some(5)),
                "PyG": lambda: pyg_sampled(million()),
            },
        ),
        "graphs": Case(
            "Epoch of GIN on 4,000 small graphs, in batches of 128",
            {
                "zoo": partial(graphs.zoo_graphs, rings, "GIN", some(15)),
                "PyG": partial(graphs.pyg_graphs, rings, "GIN"),
            },
        ),
    }


def measure(contender) -> dict[str, float]:
    """The first round is cold, so the median is the slower of the warm ones."""
    backend = torch.get_device_module(device())
    gc.collect()
    before = backend.memory_allocated()
    backend.reset_peak_memory_stats()
    seconds = statistics.median(islice(contender(), ROUNDS))
    return {"seconds": seconds, "megabytes": (backend.max_memory_allocated() - before) / 1e6}


def measure_case(case: Case) -> dict[str, dict[str, float]]:
    measured = {}
    for name, setting in FORMS.items():
        os.environ["ZOO_TRITON"] = setting
        measured[name] = measure(case.contenders["zoo"])
    return measured | {name: measure(case.contenders[name]) for name in case.peers}


def row(case: Case, measured: dict[str, dict[str, float]]) -> str:
    best = min(case.peers, key=lambda name: measured[name]["seconds"])
    cells = [
        ", ".join(shown("", value, unit) for unit, value in measured[name].items())
        for name in (best, *FORMS)
    ]
    ratios = [f"{measured[best]['seconds'] / measured[name]['seconds']:.1f}×" for name in FORMS]
    return f"| {case.work} | {' | '.join(cells)} | {', '.join(ratios)} |"


def main(arguments=None, share=1.0):
    every = cases(share)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(every))
    names = parser.parse_args(arguments).cases or [*every]
    if device().type == "cpu":
        parser.error("there is no GPU here")
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in names:
        results[name] = {"machine": machine(), "measured": measure_case(every[name])}
        print(row(every[name], results[name]["measured"]), flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        table = [f"| Work | PyG | {' | '.join(FORMS)} | PyG ÷ each |", "|---|---|---|---|---|"]
        table += [row(every[n], results[n]["measured"]) for n in every if n in results]
        rewrite("devices.md", table, dict.fromkeys(each["machine"] for each in results.values()))


if __name__ == "__main__":
    main()
