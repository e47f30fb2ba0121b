"""The graph, what is known of it, and the structure derived from it."""

from zoo.graph.graph import Graph, batchwise, hosted, structural
from zoo.graph.info import GraphInfo, LabelKind, Needs, PairNeeds
from zoo.graph.neighbourhood import neighbourhood
from zoo.graph.structure import (
    adjacency,
    join_edges,
    keep_edges,
    looped_adjacency,
    mean_adjacency,
    normalized_adjacency,
    simple_pattern,
    undirected_adjacency,
)

__all__ = [
    "Graph",
    "GraphInfo",
    "LabelKind",
    "Needs",
    "PairNeeds",
    "adjacency",
    "batchwise",
    "hosted",
    "join_edges",
    "keep_edges",
    "looped_adjacency",
    "mean_adjacency",
    "neighbourhood",
    "normalized_adjacency",
    "simple_pattern",
    "structural",
    "undirected_adjacency",
]
