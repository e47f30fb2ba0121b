"""Losses that pull known pairs together. A pair's score is its row of `left` times one of `z`."""

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.graph import Graph

_HARDEST, _SHARPNESS, _SAMPLE = 16, 30, 1024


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


def margin_loss(
    graph: Graph,
    left: Tensor,
    z: Tensor,
    pairs: Tensor,
    margin: float,
    negatives: int,
    degree_share: float,
) -> Tensor:
    """Each end of each pair is replaced `negatives` times."""
    true, repeated, losses = (
        ops.pair_dots(left, z, pairs).repeat(negatives),
        pairs.repeat(1, negatives),
        [],
    )
    for side in (0, 1):
        others = repeated.clone()
        drawn = draw_negatives(graph, len(z), side, len(true), degree_share)
        others[side] = ops.send(drawn, z.device)
        gaps = margin - true + ops.pair_dots(left, z, others)
        losses.append((gaps.relu() * (others[side] != repeated[side])).mean())
    return (losses[0] + losses[1]) / 2


def hard_softmax_loss(left: Tensor, z: Tensor, pairs: Tensor, margin: float) -> Tensor:
    """Dual-AMN's: a sharp softmax over the nodes of both graphs, in units of their scores' spread.

    Only the hardest few have any weight in it, so only they are given a gradient.
    """
    anchors, partners = torch.cat([pairs, pairs.flip(0)], 1)
    with torch.no_grad():
        hardest = ops.nearest(left[anchors], z, _HARDEST + 2)[1]
        sample = z[torch.randint(len(z), (_SAMPLE,), device=z.device)]
        spread = (left[anchors] @ sample.T).float().std(1, keepdim=True).clamp(min=1e-4)
    others = torch.cat([partners[:, None], hardest], 1)
    scores = ops.pair_dots(
        left, z, torch.stack([anchors.repeat_interleave(others.size(1)), others.flatten()])
    ).view_as(others)
    own = (hardest == anchors[:, None]) | (hardest == partners[:, None])
    gaps = (margin + scores[:, 1:] - scores[:, :1]).masked_fill(own, -torch.inf)
    return (F.pad(gaps, (1, 0)) * (_SHARPNESS / spread)).logsumexp(1).mean() / _SHARPNESS
