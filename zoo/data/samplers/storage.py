"""Keeps a large graph's structure in a mapped file, which threads and processes share."""

from typing import Any

from zoo.data.cache import cached
from zoo.graph import Graph, structural
from zoo.graph.structure import incoming, looped_degree
from zoo.ops import Pattern


def map_structure(graph: Graph) -> Graph:
    """The graph, which from now on finds its rows of edges and its degrees in the cache."""
    graph.derived(_mapped)
    return graph


@structural
def _mapped(graph: Graph) -> None:
    def compute() -> dict[str, Any]:
        pattern, order = incoming(graph)
        tensors = {"rowptr": pattern.rowptr, "col": pattern.col, "order": order}
        return tensors | {"degree": looped_degree(graph)}

    kept = cached(compute, "structure", graph.edge_index, graph.edge_weight, graph.num_nodes)
    pattern = Pattern(kept["rowptr"], kept["col"], graph.num_nodes)
    graph.remember(incoming, (pattern, kept["order"]))
    graph.remember(looped_degree, kept["degree"])
