"""Small sets of graphs, and small signals."""

from typing import Any

import numpy as np
import pandas as pd
import torch

import zoo

SMILES = [
    "C",
    "CCO",
    "c1ccccc1O",
    "CC(=O)N",
    "C1CC1",
    "[Na+].[Cl-]",
    "c1ccncc1",
    "C1CCOC1",
    "C/C=C/C",
]


@zoo.register
class Shapes(zoo.GraphSet):
    """Rings and paths. The first graph has one node, and the second no edges."""

    def __init__(
        self,
        labels: str = "class",
        wrong: list[int] | None = None,
        noise: float = 0.1,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.label_kind, self.wrong = labels, wrong or []
        self.noise = noise

    def load(self):
        generator = torch.Generator().manual_seed(0)
        sizes = torch.cat([torch.tensor([1, 4]), torch.randint(3, 9, (78,), generator=generator)])
        ring, edges = (torch.arange(80) % 2 == 1) & (torch.arange(80) > 1), []
        for start, size, closed in list(zip(sizes.cumsum(0) - sizes, sizes, ring, strict=True))[2:]:
            nodes = torch.arange(start, start + size)
            edges.append(torch.stack([nodes, nodes.roll(1)])[:, int(~closed) :])
        edge_index = torch.cat([*edges, *(each.flip(0) for each in edges)], 1)
        x = torch.randn(int(sizes.sum()), 2, generator=generator) * self.noise + 50
        edge_attr = torch.rand(edge_index.size(1), 2, generator=generator) * (self.noise > 0)
        several = torch.stack([ring, sizes > 5], 1).float()
        several[::7, 1] = torch.nan
        labels = {
            "class": ring.long(),
            "multilabel": several,
            "values": torch.stack([1000 + 50.0 * sizes, -1e-3 * ring], 1),
        }[self.label_kind]
        if labels.dim() == 2:
            # Nothing could be learnt of the two odd graphs from the others.
            labels[:2] = torch.nan
        labels[self.wrong] = 7 - labels[self.wrong]
        x[torch.isin(torch.repeat_interleave(sizes), torch.tensor(self.wrong))] *= 100
        return zoo.TensorSet(zoo.Graph(x, edge_index, edge_attr), sizes, labels)


def molecule_frame(count=90):
    """Chains on several ring systems. The label counts the oxygens."""
    rings = ["C1CC1", "C1CCC1", "c1ccccc1", "c1ccncc1", *(f"C1{'C' * n}N1" for n in range(2, 16))]
    smiles = [
        rings[n % len(rings)] + "C" * (n // len(rings)) + "CO" * (n % 4) for n in range(count)
    ]
    names = [f"m{n:03}" for n in range(count)]
    return pd.DataFrame({"name": names, "structure": smiles, "oxygens": np.arange(count) % 4})


def signal_frames(steps=240, nodes=5):
    """Waves of 24 hours, in which each node of a ring repeats the noise of the one before it."""
    random, names = np.random.default_rng(0), [f"s{node}" for node in range(nodes)]
    noise = random.normal(size=(steps + nodes, 1))
    lagged = np.hstack([noise[nodes - node : steps + nodes - node] for node in range(nodes)])
    values = 100 + 10 * np.arange(nodes) + 5 * np.sin(np.arange(steps) / 24 * 2 * np.pi)[:, None]
    frame = pd.DataFrame((values + 2 * lagged).round(2), columns=names)
    frame.insert(0, "when", pd.date_range("2024-03-01", periods=steps, freq="h"))
    return frame, pd.DataFrame({"from": names[:-1], "to": names[1:]})
