"""A graph that needs no download."""

from typing import Any

import torch
from torch_geometric.utils import to_undirected

from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.tensors import Source
from zoo.graph import Graph
from zoo.options import Size
from zoo.registry import register


@register
class Digits(OneGraph):
    """scikit-learn's 1,797 handwritten digits, each linked to those that look most like it.

    Args:
        neighbours: How many nearest images each is linked to.
    """

    def __init__(self, *, neighbours: Size = 5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.neighbours = neighbours

    def load(self) -> Source:
        from sklearn.datasets import load_digits

        pixels, digits = map(torch.from_numpy, load_digits(return_X_y=True))
        # Exact distances and a stable sort: ties fall the same way on every machine.
        distance = (pixels.square().sum(1) - 2 * pixels @ pixels.T).fill_diagonal_(torch.inf)
        nearest = distance.argsort(dim=1, stable=True)[:, : self.neighbours]
        images = torch.arange(len(pixels))[:, None].expand_as(nearest)
        edges = to_undirected(torch.stack([nearest.flatten(), images.flatten()]))
        return Source(Graph(pixels.float() / 16, edges), digits)
