"""What a loss on known pairs is given. A pair's score is its row of `left` times one of `z`."""

import torch
from torch import Tensor

from zoo import ops
from zoo.graph import Graph


def distance_factors(z: Tensor) -> tuple[Tensor, Tensor]:
    """Rows whose products are minus the squared distances."""
    square = z.square().sum(1, keepdim=True)
    one = torch.ones_like(square)
    return torch.cat([2 * z, -square, -one], 1), torch.cat([z, one, square], 1)


def draw_negatives(graph: Graph, rows: int, side: int, count: int, degree_share: float) -> Tensor:
    """One graph's nodes among the first rows: some by degree, and the others uniformly."""
    graph = graph.on_host()
    nodes, ends = (graph.node_type[:rows] == side).nonzero()[:, 0], graph.edge_index[1]
    ends = ends[(graph.node_type[ends] == side) & (ends < rows)]
    uniform, by_degree = (
        pool[torch.randint(len(pool), (count,))] for pool in (nodes, ends if len(ends) else nodes)
    )
    return torch.where(torch.rand(count) < degree_share, by_degree, uniform)


def contrasted(
    graph: Graph, left: Tensor, z: Tensor, pairs: Tensor, negatives: int, degree_share: float
) -> tuple[Tensor, Tensor]:
    """The pairs' scores, and rounds of negatives: each end is replaced so many times."""
    repeated, rounds = pairs.repeat(1, negatives), []
    for side in (0, 1):
        others = repeated.clone()
        drawn = draw_negatives(graph, len(z), side, repeated.size(1), degree_share)
        others[side] = ops.send(drawn, z.device)
        # One that is the pair itself is no rival.
        rounds.append(
            ops.pair_dots(left, z, others).masked_fill(others[side] == repeated[side], -1e4)
        )
    return ops.pair_dots(left, z, pairs), torch.cat(rounds).view(2 * negatives, -1)
