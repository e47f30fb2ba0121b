"""Batches of pairs. Each is a graph, with the pairs and their answers as attributes."""

import math

import torch
from torch import Tensor

from zoo.data.links import pair_keys
from zoo.graph import Graph, keep_edges

# Every step encodes the whole graph, so an epoch has few, and yet each removes a small share.
_STEPS = 4
_MOST_PAIRS = 1 << 16


def usual_size(count: int, periods: int = 1) -> int:
    return min(math.ceil(count / math.ceil(_STEPS / periods)), _MOST_PAIRS)


def without_links(graph: Graph, pairs: Tensor) -> Graph:
    """The graph without the links between these pairs, in either direction.

    Its other edges stay: if only true pairs lost theirs, the gap would give them away.
    """
    distinct, pair_of_edge = graph.derived(_edge_pairs)
    keys = pair_keys(pairs, graph.num_nodes)
    place = torch.searchsorted(distinct, keys).clamp_(max=len(distinct) - 1)
    removed = torch.zeros_like(distinct, dtype=torch.bool)
    removed[place.masked_fill_(distinct[place] != keys, len(distinct) - 1)] = True
    return keep_edges(graph, ~(removed[pair_of_edge] & graph.edge_link))


def _edge_pairs(graph: Graph) -> tuple[Tensor, Tensor]:
    """The distinct pairs and then a key that is none's, and the place of each edge's pair."""
    distinct, place = pair_keys(graph.edge_index, graph.num_nodes).unique(return_inverse=True)
    return torch.cat([distinct, distinct.new_tensor([graph.num_nodes**2])]), place
