"""Many graphs in one, from which batches are cut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import UserError
from zoo.graph import Graph
from zoo.ops import SparseMatrix, take_runs


@dataclass(frozen=True)
class Packed:
    """Each graph's nodes are next to each other, and the edges are in the order of their targets.

    Attributes:
        graph: All of them.
        borders: `[2, graphs + 1]`: where each one's nodes start, and where its edges do.
    """

    graph: Graph
    borders: Tensor

    @staticmethod
    def of(graph: Graph) -> "Packed":
        """From one with `ptr`, whose edges are in that order."""
        edges = torch.searchsorted(graph.edge_index[1].contiguous(), graph.ptr)
        bare = graph.replace(batch=None, ptr=None).contiguous()
        return Packed(bare, torch.stack([graph.ptr, edges]))

    def __len__(self) -> int:
        return self.borders.size(1) - 1

    def __getitem__(self, graphs: Tensor) -> Graph:
        """These graphs as one, with `batch` and `ptr` as PyG has them."""
        starts = self.borders[:, graphs]
        counts = self.borders[:, graphs + 1] - starts
        ptrs = F.pad(counts.cumsum(1), (1, 0))
        (nodes, edges), sizes = zip(starts, ptrs, strict=True), ptrs[:, -1].tolist()
        batch = torch.from_numpy(np.repeat(np.arange(len(graphs)), counts[0].numpy()))
        attributes = {"batch": batch, "ptr": nodes[1], "num_nodes": sizes[0]}
        for name, value in self.graph.stored.items():
            if name == "edge_index":
                attributes[name], shift = value.new_empty(2, sizes[1]), nodes[1][:-1] - nodes[0]
                for ends, out in zip(value, attributes[name], strict=True):
                    take_runs(ends, *edges, out, shift)
            elif isinstance(value, Tensor):
                per_edge = name.startswith("edge_")
                out = value.new_empty(sizes[per_edge], *value.shape[1:])
                attributes[name] = take_runs(value, *(edges if per_edge else nodes), out)
            elif isinstance(value, SparseMatrix):
                attributes[name] = value[(nodes[0] - nodes[1][:-1])[batch] + torch.arange(sizes[0])]
        return Graph(**attributes)

    def prepare_each(self, prepare: Callable[[Graph], dict[str, Tensor]]) -> dict[str, Tensor]:
        """What `prepare` makes of each graph alone, one after another."""
        found = [prepare(self[graph]) for graph in self.borders[0].diff().nonzero()]
        if len({tuple((name, x.shape[1:]) for name, x in each.items()) for each in found}) > 1:
            raise UserError("prepare must give every graph the same names and widths. Pad them.")
        return {name: torch.cat([each[name] for each in found]) for name in found[0]}
