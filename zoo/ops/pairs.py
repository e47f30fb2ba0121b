"""What two nodes share. Patterns here are symmetric, with each row's columns in order."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel, in_parts
from zoo.ops.intrinsics import first_from
from zoo.ops.sparse import Pattern


def distinct(keys: Tensor) -> Tensor:
    """`keys.unique()`. NumPy's sort is vectorised, and several times as fast on the CPU."""
    ordered = torch.from_numpy(np.sort(keys.numpy())) if keys.is_cpu else keys.sort().values
    unique: Tensor = ordered.unique_consecutive()
    return unique


def contains(ordered: Tensor, keys: Tensor) -> Tensor:
    """`torch.isin(keys, ordered)`, without sorting `ordered` again."""
    if not len(ordered):
        return torch.zeros_like(keys, dtype=torch.bool)
    return ordered[torch.searchsorted(ordered, keys).clamp_(max=len(ordered) - 1)] == keys


def common_neighbours(pattern: Pattern, pairs: Tensor) -> Pattern:
    """A row for each of `[2, pairs]`, which lists the nodes that are next to both its ends."""
    nodes, degree = pattern.shape[1], pattern.rowptr.diff()
    # Looking the shorter list up in the longer one keeps a hub cheap.
    few, many = torch.where(degree[pairs[0]] <= degree[pairs[1]], pairs, pairs.flip(0)).int()
    if has_kernel(pairs):
        rowptr, none = pattern.rowptr.new_zeros(len(few) + 1), pattern.col[:0]
        arrays, work = (pattern.rowptr, pattern.col, few, many), 100 * len(few)
        _intersect(*arrays, rowptr, none, work=work)
        found = Pattern.of_counts(rowptr[1:], none, nodes)
        found.col = none.new_empty(int(found.rowptr[-1]))
        if len(found.col):
            _intersect(*arrays, found.rowptr, found.col, work=work)
        return found
    listed, keys = pattern[few], pattern.row.long() * nodes + pattern.col
    shared = contains(keys, many[listed.row].long() * nodes + listed.col)
    counts = listed.row[shared].bincount(minlength=len(few))
    return Pattern.of_counts(counts, listed.col[shared], nodes)


def distances(pattern: Pattern, pairs: Tensor, cap: int, direct: bool = True) -> Tensor:
    """How many edges part the ends of each pair, or `cap` if that is fewer. For the CPU.

    Args:
        direct: Whether the edge between the two ends is a path.
    """
    out = torch.empty(pairs.size(1), dtype=torch.int64)
    arrays = (pattern.rowptr, pattern.col)
    in_parts(lambda part: _meet(*arrays, pairs[:, part], cap, direct, out[part], work=0), len(out))
    return out


@Kernel
def _intersect(
    rowptr: Array, col: Array, few: Array, many: Array, starts: Array, shared: Array
) -> None:
    """Fills `shared` from `starts` on or, if it is empty, leaves the counts in `starts[1:]`."""
    for p in prange(len(few)):
        if len(shared) and starts[p] == starts[p + 1]:
            continue
        low, end, count = np.int64(rowptr[many[p]]), np.int64(rowptr[many[p] + 1]), 0
        for e in range(rowptr[few[p]], rowptr[few[p] + 1]):
            low = first_from(col, low, end, col[e])
            if low < end and col[low] == col[e]:
                if len(shared):
                    shared[starts[p] + count] = col[e]
                count += 1
        if not len(shared):
            starts[p + 1] = count


@Kernel
def _meet(rowptr: Array, col: Array, pairs: Array, cap: int, direct: bool, out: Array) -> None:
    """Searches from both ends, always widening the side that has fewer edges to follow."""
    nodes = len(rowptr) - 1
    reached, queues = np.full(nodes, -1), np.empty((2, nodes), np.int64)
    first, last, edges = np.empty(2, np.int64), np.empty(2, np.int64), np.empty(2, np.int64)
    for p in range(len(out)):
        for side in range(2):
            node = queues[side, 0] = pairs[side, p]
            reached[node], first[side], last[side] = 2 * p + side, 0, 1
            edges[side] = rowptr[node + 1] - rowptr[node]
        met, steps = pairs[0, p] == pairs[1, p], 0
        while not met and steps < cap - 1 and edges[0] and edges[1]:
            side, steps = int(edges[1] < edges[0]), steps + 1
            ring, first[side], edges[side] = queues[side, first[side] : last[side]], last[side], 0
            for node in ring:
                for other in col[rowptr[node] : rowptr[node + 1]]:
                    if not direct and node == pairs[side, p] and other == pairs[1 - side, p]:
                        continue
                    met |= reached[other] == 2 * p + 1 - side
                    if reached[other] < 2 * p:
                        reached[other], queues[side, last[side]] = 2 * p + side, other
                        last[side] += 1
                        edges[side] += rowptr[other + 1] - rowptr[other]
                if met:
                    break
        out[p] = steps if met else cap
