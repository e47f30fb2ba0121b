"""Finds the nodes around a node, and how far apart they are. On the CPU; -1 pads a list."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, in_parts
from zoo.ops.intrinsics import draw_below, first_from
from zoo.ops.sparse import Pattern

_RESTART = 0.15
# A node passes its share on while that is above so much for each of its edges.
_TOLERANCE = 7e-5
# So many nodes of a ring lead to the next, each by so many edges, or a hub would flood it.
_EXPANDED, _FOLLOWED = 32, 256


def most_intimate(pattern: Pattern, nodes: Tensor, k: int) -> Tensor:
    """The first `k` others by personalised PageRank ÷ √degree, in a symmetric pattern."""
    out = torch.full((len(nodes), k), -1)
    arrays = (pattern.rowptr, pattern.col, _TOLERANCE)
    in_parts(lambda part: _push(*arrays, nodes[part], out[part], work=0), len(out), "contexts")
    return out


def nearby(pattern: Pattern, nodes: Tensor, keys: Tensor, hops: int, k: int) -> Tensor:
    """`k` random nodes of each ring, which take turns. `keys` seeds each node's draws."""
    out = torch.full((len(nodes), k, hops), -1)
    arrays = (pattern.rowptr, pattern.col)
    in_parts(
        lambda part: _rings(*arrays, nodes[part], keys[part], out[part], work=0),
        len(out),
        "contexts",
    )
    return out.flatten(1)


def merged(nodes: Tensor, pools: list[Tensor], quotas: list[int]) -> Tensor:
    """Each pool's quota of new nodes for each row, and then any that are left, in that order."""
    out = torch.full((len(nodes), sum(quotas)), -1)
    ends = torch.tensor([0, *(pool.size(1) for pool in pools)]).cumsum(0)
    _merge(nodes, torch.cat(pools, 1), ends, torch.tensor(quotas), out, work=0)
    return out


def distances_among(outgoing: Pattern, lists: Tensor, cap: int) -> Tensor:
    """`[rows, from, to]`: the fewest edges between each two nodes of a list, or else `cap`."""
    out = torch.full((*lists.shape, lists.size(1)), cap, dtype=torch.uint8)
    places = (lists.flatten() >= 0).nonzero()[:, 0]
    sources, member = lists.flatten()[places].unique(return_inverse=True)
    listed = Pattern.sort(member, places, (len(sources), lists.numel()))[0]

    def search(part: slice) -> None:
        starts = listed.rowptr[part.start : part.stop + 1]
        arrays = (outgoing.rowptr, outgoing.col, sources[part], starts, listed.col, lists)
        _flood(*arrays, cap, out.flatten(0, 1), work=0)

    in_parts(search, len(sources), "distances")
    return out


def distances_within(outgoing: Pattern, lists: Tensor, cap: int) -> Tensor:
    """The same by paths that stay within the list. The pattern's rows must be in order."""
    out = torch.empty((*lists.shape, lists.size(1)), dtype=torch.uint8)
    _close(outgoing.rowptr, outgoing.col, lists, cap, out, work=out.numel())
    return out


@Kernel
def _push(rowptr: Array, col: Array, tolerance: float, nodes: Array, out: Array) -> None:
    """Andersen, Chung and Lang's. A node's rank is in proportion to all that has reached it."""
    count, k = len(rowptr) - 1, out.shape[1]
    passed, over = np.zeros(count, np.float32), np.zeros(count, np.float32)
    is_seen, seen = np.zeros(count, np.bool_), np.empty(count + 1, np.uint32)
    now, later = np.empty(count + 1, np.uint32), np.empty(count + 1, np.uint32)
    best = np.empty(k, np.float32)
    for i in range(len(nodes)):
        start = now[0] = seen[0] = nodes[i]
        waiting, reached, is_seen[start] = int(rowptr[start + 1] > rowptr[start]), 1, True
        # `over` is what a node holds beyond its threshold, so a change of sign queues it once.
        over[start] = max(1 - tolerance * (rowptr[start + 1] - rowptr[start]), tolerance)
        while waiting:
            queued = 0
            for node in now[:waiting]:
                degree = rowptr[node + 1] - rowptr[node]
                held = over[node] + np.float32(tolerance * degree)
                passed[node] += held
                over[node] = -tolerance * degree
                share = np.float32((1 - _RESTART) * held / degree)
                for other in col[rowptr[node] : rowptr[node + 1]]:
                    if not is_seen[other]:
                        is_seen[other], seen[reached] = True, other
                        over[other] = -tolerance * (rowptr[other + 1] - rowptr[other])
                        reached += 1
                    before = over[other]
                    over[other], later[queued] = before + share, other
                    queued += (before < 0) & (before + share >= 0)
            now, later, waiting = later, now, queued
        best[:] = 0
        for node in seen[1:reached]:
            degree = rowptr[node + 1] - rowptr[node]
            score, place = (passed[node] + over[node] + tolerance * degree) / np.sqrt(degree), k
            while place and best[place - 1] < score:
                place -= 1
                if place + 1 < k:
                    best[place + 1], out[i, place + 1] = best[place], out[i, place]
            if place < k:
                best[place], out[i, place] = score, node
        for node in seen[:reached]:
            is_seen[node], passed[node] = False, 0


@Kernel
def _rings(rowptr: Array, col: Array, nodes: Array, keys: Array, out: Array) -> None:
    count, k = len(rowptr) - 1, out.shape[1]
    seen_by, found = np.zeros(count, np.int32), np.empty(count, np.int64)
    for i in range(len(nodes)):
        found[0], seen_by[nodes[i]], first, last, state = nodes[i], i + 1, 0, 1, keys[i]
        for hop in range(out.shape[2]):
            ring, first = found[first : min(last, first + _EXPANDED)], last
            for node in ring:
                start: Any = np.int64(rowptr[node])
                degree: Any = np.int64(rowptr[node + 1]) - start
                offset, state = draw_below(degree, state)
                for step in range(min(degree, _FOLLOWED) if hop else degree):
                    other = col[start + (offset + step) % degree]
                    if seen_by[other] != i + 1:
                        seen_by[other], found[last] = i + 1, other
                        last += 1
            for place in range(first, min(last, first + max(k, _EXPANDED))):
                offset, state = draw_below(last - place, state)
                found[place], found[place + offset] = found[place + offset], found[place]
                if place - first < k:
                    out[i, place - first, hop] = found[place]


@Kernel
def _merge(nodes: Array, pools: Array, ends: Array, quotas: Array, out: Array) -> None:
    for i in range(len(out)):
        row, filled = out[i], 0
        for turn in range(2 * len(quotas)):
            pool = turn % len(quotas)
            goal = filled + quotas[pool] if turn < len(quotas) else len(row)
            for node in pools[i, ends[pool] : ends[pool + 1]]:
                if filled < goal and node >= 0 and node != nodes[i] and node not in row[:filled]:
                    row[filled] = node
                    filled += 1


@Kernel
def _flood(
    rowptr: Array,
    col: Array,
    sources: Array,
    starts: Array,
    places: Array,
    lists: Array,
    cap: int,
    out: Array,
) -> None:
    """Searches from 64 sources at once, each a bit of a word."""
    count, length = len(rowptr) - 1, lists.shape[1]
    reached, arriving = np.zeros(count, np.uint64), np.zeros(count, np.uint64)
    front, touched = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    fresh, heard = np.empty(count, np.uint64), np.empty(count + 1, np.int64)
    for first in range(0, len(sources), 64):
        group, total = sources[first : first + 64], 0
        for bit, node in enumerate(group):
            heard[bit], arriving[node] = node, np.uint64(1) << np.uint64(bit)
        told = len(group)
        for steps in range(cap):
            width = 0
            for node in heard[:told]:
                new = np.uint64(arriving[node] & ~reached[node])
                if new != 0:
                    if reached[node] == 0:
                        touched[total] = node
                        total += 1
                    reached[node] |= new
                    front[width], fresh[width] = node, new
                    width += 1
                arriving[node] = 0
            pending, told = False, 0
            for bit in range(len(group)):
                flag = np.uint64(1) << np.uint64(bit)
                for place in places[starts[first + bit] : starts[first + bit + 1]]:
                    for j in range(length):
                        other = lists[place // length, j]
                        if out[place, j] == cap and other >= 0:
                            if reached[other] & flag != 0:
                                out[place, j] = steps
                            else:
                                pending = True
            if not (pending and width and steps + 1 < cap):
                break
            for n in range(width):
                for end in col[rowptr[front[n]] : rowptr[front[n] + 1]]:
                    heard[told] = end
                    told += arriving[end] == 0
                    arriving[end] |= fresh[n]
        reached[touched[:total]] = 0


@Kernel
def _close(rowptr: Array, col: Array, lists: Array, cap: int, out: Array) -> None:
    """Floyd and Warshall's, on each list."""
    length = lists.shape[1]
    for i in prange(len(lists)):
        own, steps = lists[i], out[i]
        steps[:] = cap
        for a in range(length):
            if own[a] >= 0:
                start, end = rowptr[own[a]], rowptr[own[a] + 1]
                for b in range(length):
                    place = first_from(col, start, end, own[b])
                    if place < end and col[place] == own[b]:
                        steps[a, b] = 1
                steps[a, a] = 0
        for via in range(length):
            for a in range(length):
                for b in range(length):
                    steps[a, b] = min(steps[a, b], steps[a, via] + steps[via, b])
