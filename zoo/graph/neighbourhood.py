"""The part of a graph on which some nodes' outputs depend."""

import torch
from torch import Tensor

from zoo.graph.graph import Graph
from zoo.graph.structure import edge_attributes, incoming, looped_degree
from zoo.ops import SparseMatrix


def neighbourhood(graph: Graph, targets: Tensor, hops: int, margin: bool = False) -> Graph:
    """The exact neighbourhood of distinct `targets`: they come first, then the nodes hop by hop.

    Args:
        graph: A whole graph.
        targets: The nodes whose outputs are wanted.
        hops: How many edges a message may cross to reach them.
        margin: Add every other edge that touches the neighbourhood, with its far end, so that a
            layer that counts degrees in `edge_index` finds those of the whole graph.
    """
    pattern, order = graph.derived(incoming)
    position = torch.full((graph.num_nodes,), -1, device=targets.device)
    rings: list[Tensor] = []

    def add_ring(nodes: Tensor) -> None:
        start = sum(map(len, rings))
        position[nodes] = torch.arange(start, start + len(nodes), device=nodes.device)
        rings.append(nodes)

    def add_new(ends: Tensor) -> None:
        add_ring(ends[position[ends] < 0].unique().long())

    add_ring(targets)
    edges_by_hop = []
    for _ in range(hops):
        entries = pattern.entries_of(rings[-1])[0]
        edges_by_hop.append(order[entries])
        add_new(pattern.col[entries])
    if margin:
        flipped, flipped_order = pattern.transposed
        inward = pattern.entries_of(rings[-1])[0]
        outward = flipped_order[flipped.entries_of(torch.cat(rings))[0]]
        outward = outward[position[pattern.row[outward]] < 0]
        edges_by_hop.append(order[torch.cat([inward, outward])])
        add_new(graph.edge_index[:, edges_by_hop[-1]].flatten())

    nodes = torch.cat(rings)
    attributes = edge_attributes(graph, torch.cat([order[:0], *edges_by_hop]))
    attributes["edge_index"] = position[attributes["edge_index"]]
    for name, value in graph.stored.items():
        if name not in attributes:
            per_node = (
                isinstance(value, Tensor | SparseMatrix) and value.shape[:1] == position.shape
            )
            attributes[name] = value[nodes] if per_node else value
    attributes.setdefault("n_id", nodes)
    attributes |= {
        "num_nodes": len(nodes),
        "num_sampled_nodes": [len(ring) for ring in rings],
        "num_sampled_edges": [len(edges) for edges in edges_by_hop],
        "full_degree": graph.derived(looped_degree)[nodes],
        "target_index": torch.arange(len(targets), device=targets.device),
    }
    return Graph(**attributes)
