"""Many graphs in one, from which batches are cut."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from zoo.graph import Graph
from zoo.graph.structure import edge_attributes
from zoo.ops import Pattern, SparseMatrix


@dataclass(frozen=True)
class Packed:
    """Each graph's nodes are next to each other, and the edges are in the order of their targets.

    Attributes:
        graph: All of them.
        nodes: A row for each graph, with an entry for each of its nodes.
        edges: The same for its edges.
    """

    graph: Graph
    nodes: Pattern
    edges: Pattern

    @staticmethod
    def of(graph: Graph, sizes: Tensor) -> "Packed":
        """From a graph whose nodes are those of graphs of these sizes, one graph after another."""
        target, order = graph.edge_index[1].sort(stable=True)
        none = torch.zeros(0, dtype=torch.int32)
        nodes = Pattern.of_counts(sizes, none, 0)
        edges = Pattern(torch.searchsorted(target, nodes.rowptr.long()).int(), none, 0)
        return Packed(graph.replace(**edge_attributes(graph, order)), nodes, edges)

    def __len__(self) -> int:
        return self.nodes.shape[0]

    def __getitem__(self, graphs: Tensor) -> Graph:
        """These graphs as one, with `batch` and `ptr` as PyG has them."""
        nodes, ptr, batch = self.nodes.spans(graphs)
        edges, _, owner = self.edges.spans(graphs)
        shift = (ptr[:-1] - self.nodes.rowptr[graphs]).long().index_select(0, owner)
        attributes = {"batch": batch, "ptr": ptr.long(), "num_nodes": len(nodes)}
        for name, value in self.graph.stored.items():
            if name == "edge_index":
                attributes[name] = (
                    torch.stack([end.index_select(0, edges) for end in value]) + shift
                )
            elif isinstance(value, Tensor):
                attributes[name] = value.index_select(0, edges if name[:5] == "edge_" else nodes)
            elif isinstance(value, SparseMatrix):
                attributes[name] = value[nodes]
        return Graph(**attributes)


class GraphBatches:
    """Some of the graphs, in batches of about equal size. Training's are new each epoch."""

    def __init__(
        self, packed: Packed, graphs: Tensor, labels: Tensor | None, size: int, training: bool
    ) -> None:
        self.packed, self.graphs, self.labels = packed, graphs, labels
        self.size, self.training = size, training

    def __len__(self) -> int:
        return math.ceil(len(self.graphs) / self.size)

    def __iter__(self) -> Iterator[Graph]:
        graphs = self.graphs[torch.randperm(len(self.graphs))] if self.training else self.graphs
        for chunk in graphs.tensor_split(len(self)):
            batch = self.packed[chunk]
            batch["y"] = None if self.labels is None else self.labels[chunk]
            yield batch
