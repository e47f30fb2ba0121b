"""Draws the neighbours of some nodes, hop by hop. On the CPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel
from zoo.ops.intrinsics import draw_below, replace_least
from zoo.ops.sparse import Pattern

# Floyd's way takes time in the square of the count drawn, and the other in the degree.
_FLOYD_UP_TO = 48


class Sample(NamedTuple):
    """The seeds and then the nodes hop by hop, with the edges in the order of their targets.

    Attributes:
        edge_index: By the places in `nodes`.
        entries: Each edge's place in the pattern.
        shares: For each hop, the share of its edges that each node of the hop before has drawn.
    """

    nodes: Tensor
    edge_index: Tensor
    entries: Tensor
    node_counts: list[int]
    edge_counts: list[int]
    shares: list[Tensor]


def sample_neighbours(
    pattern: Pattern,
    seeds: Tensor,
    fanouts: Sequence[int | None],
    seed: int = 0,
    weights: Tensor | None = None,
) -> Sample:
    """At each hop, up to its fan-out of each new node's entries, without replacement.

    Args:
        seeds: Distinct rows.
        fanouts: None takes all.
        weights: Of the entries, to draw in proportion to.
    """
    # One more than a node's place, so that fresh zeros mean none.
    places = torch.from_numpy(np.zeros(pattern.shape[1], np.int32))
    places[seeds] = torch.arange(1, len(seeds) + 1, dtype=torch.int32)
    rings, total, drawn, shares = [seeds], len(seeds), [], []
    weights = torch.zeros(0) if weights is None else weights
    for hop, fanout in enumerate(fanouts):
        ring = rings[-1]
        starts = pattern.rowptr.index_select(0, ring)
        degrees = pattern.rowptr[1:].index_select(0, ring) - starts
        counts = degrees if fanout is None else degrees.clamp(max=fanout)
        entries, targets = torch.empty(2, int(counts.sum()), dtype=torch.long)
        state = seed + (hop << 48)
        _draw(starts, degrees, counts, total - len(ring), weights, state, entries, targets, work=0)
        sources, new = torch.empty(2, len(entries), dtype=torch.long)
        _number(pattern.col.index_select(0, entries), places, total, sources, new, work=0)
        rings.append(new[: max(int(sources.max()) + 1 - total, 0) if len(new) else 0])
        total += len(rings[-1])
        drawn.append((sources, targets, entries))
        shares.append(counts / degrees.clamp(min=1))
    edge_counts = [len(each[0]) for each in drawn]
    joined = torch.empty(3, sum(edge_counts), dtype=torch.long)
    for out, parts in zip(joined, zip(*drawn, strict=True), strict=False):
        torch.cat(parts, out=out)
    return Sample(torch.cat(rings), joined[:2], joined[2], [*map(len, rings)], edge_counts, shares)


@Kernel
def _draw(
    starts: Array,
    degrees: Array,
    counts: Array,
    first: int,
    weights: Array,
    state: int,
    entries: Array,
    targets: Array,
) -> None:
    at = np.int64(0)
    for i in range(len(starts)):
        start, degree, count = np.int64(starts[i]), np.int64(degrees[i]), np.int64(counts[i])
        if count == degree:
            for n in range(count):
                entries[at + n] = start + n
        elif len(weights):
            # The first to ring among exponential clocks (Efraimidis and Spirakis).
            heap = np.empty(count + 1)
            heap[:count], heap[count] = -np.inf, np.inf
            for n in range(degree):
                draw, state = draw_below(1 << 31, state)
                early = np.log((draw + 0.5) / (1 << 31)) / max(weights[start + n], 1e-30)
                if early > heap[0]:
                    replace_least(heap, entries[at : at + count], early, start + n)
        elif count <= _FLOYD_UP_TO:
            for n in range(count):
                draw, state = draw_below(degree - count + n + 1, state)
                is_taken = False
                for before in range(n):
                    is_taken |= entries[at + before] == start + draw
                entries[at + n] = start + (degree - count + n if is_taken else draw)
        else:
            taken = 0
            for n in range(degree):
                draw, state = draw_below(degree - n, state)
                if draw < count - taken:
                    entries[at + taken] = start + n
                    taken += 1
        for n in range(count):
            targets[at + n] = first + i
        at += count


@Kernel
def _number(ends: Array, places: Array, total: int, sources: Array, new: Array) -> None:
    """With no branch, so that the loads of `places` overlap."""
    count = 0
    for e in range(len(ends)):
        place = np.int64(places[ends[e]])
        is_new, new[count] = place == 0, ends[e]
        count += is_new
        place += is_new * (total + count)
        places[ends[e]], sources[e] = place, place - 1
