"""The part of a graph on which some nodes' outputs depend."""

import torch
from torch import Tensor

from zoo.graph.graph import Graph, is_supervision
from zoo.graph.structure import edge_attributes, incoming, looped_degree
from zoo.ops import SparseMatrix
from zoo.ops.dispatch import has_kernel
from zoo.ops.sampling import Sample, sample_neighbours


def neighbourhood(
    graph: Graph, targets: Tensor, hops: int, margin: bool = False, features: bool = True
) -> Graph:
    """The exact neighbourhood of distinct `targets`: they come first, then the nodes hop by hop.

    Args:
        graph: A whole graph.
        targets: The nodes whose outputs are wanted.
        hops: How many edges a message may cross to reach them.
        margin: Add every other edge that touches the neighbourhood, with its far end, so that a
            layer that counts degrees in `edge_index` finds those of the whole graph.
        features: Whether to copy `x`.
    """
    if has_kernel(targets) and not margin:
        sample = sample_neighbours(graph.derived(incoming)[0], targets, [None] * hops)
    else:
        sample = _gathered(graph, targets, hops, margin)
    batch = layered(graph, sample, features)
    # A margin shows every degree, under whatever weights a model gives the edges.
    return batch.replace(full_degree=None) if margin else batch


def layered(graph: Graph, sample: Sample, features: bool = True) -> Graph:
    batch = subgraph(graph, sample.nodes, sample.edge_index, sample.entries, features)
    batch.num_sampled_nodes, batch.num_sampled_edges = sample.node_counts, sample.edge_counts
    batch.target_index = torch.arange(sample.node_counts[0], device=sample.nodes.device)
    return batch


def subgraph(
    graph: Graph, nodes: Tensor, edge_index: Tensor, entries: Tensor, features: bool = True
) -> Graph:
    """These nodes, and the edges among them that are these entries of `incoming`.

    It has `origin`, each node's place in `graph`, and the whole graph's degrees.
    """
    attributes, count = {}, graph.num_nodes
    if any(name.startswith("edge_") and name != "edge_index" for name in graph.stored):
        attributes = edge_attributes(graph, graph.derived(incoming)[1][entries], index=False)
    for name, value in graph.stored.items():
        if name.startswith("edge_") or is_supervision(name) or (name == "x" and not features):
            continue
        if isinstance(value, Tensor) and value.shape[:1] == (count,):
            value = value.index_select(0, nodes)
        attributes[name] = value[nodes] if isinstance(value, SparseMatrix) else value
    attributes.setdefault("n_id", nodes)
    attributes |= {"num_nodes": len(nodes), "origin": nodes}
    attributes["full_degree"] = graph.derived(looped_degree).index_select(0, nodes)
    return Graph(edge_index=edge_index, **attributes)


def induced(graph: Graph, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """The edges among these distinct nodes, as `subgraph` takes them."""
    pattern = graph.derived(incoming)[0]
    entries, rowptr = pattern.entries_of(nodes)
    source = places_of(nodes, graph.num_nodes)[pattern.col[entries]]
    inside = (source >= 0).nonzero()[:, 0]
    target = torch.repeat_interleave(rowptr.diff())
    return torch.stack([source[inside], target[inside]]).long(), entries[inside]


def places_of(nodes: Tensor, count: int) -> Tensor:
    """For each of `count` nodes, its place among these, or -1."""
    places = torch.full((count,), -1, dtype=torch.int32, device=nodes.device)
    places[nodes] = torch.arange(len(nodes), dtype=torch.int32, device=nodes.device)
    return places


def _gathered(graph: Graph, targets: Tensor, hops: int, margin: bool) -> Sample:
    pattern = graph.derived(incoming)[0]
    position, rings, by_hop = places_of(targets, graph.num_nodes), [targets], []

    def add_new(ends: Tensor) -> None:
        nodes, start = ends[position[ends] < 0].unique().long(), sum(map(len, rings))
        position[nodes] = torch.arange(start, start + len(nodes), device=nodes.device).int()
        rings.append(nodes)

    for _ in range(hops):
        by_hop.append(pattern.entries_of(rings[-1])[0])
        add_new(pattern.col[by_hop[-1]])
    if margin:
        flipped, flipped_order = pattern.transposed
        inward = pattern.entries_of(rings[-1])[0]
        outward = flipped_order[flipped.entries_of(torch.cat(rings))[0]]
        by_hop.append(torch.cat([inward, outward[position[pattern.row[outward]] < 0]]))
        add_new(torch.cat([pattern.col[by_hop[-1]], pattern.row[by_hop[-1]]]))
    entries = torch.cat([targets[:0], *by_hop])
    edge_index = position[torch.stack([pattern.col[entries], pattern.row[entries]])].long()
    return Sample(
        torch.cat(rings), edge_index, entries, [*map(len, rings)], [*map(len, by_hop)], []
    )
