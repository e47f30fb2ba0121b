"""The loops of soft matching, which walk from a node of one graph to nodes of the other.

`edges` is `(rowptr, neighbour, relation, weight)` with each row in the order of its neighbours, and
`soft` is `(rowptr, partner, belief)`. They prepare no gradient and run on the CPU.
"""

import numpy as np
import torch
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, in_parts
from zoo.ops.intrinsics import first_from, replace_least
from zoo.ops.sparse import Pattern, SparseMatrix


def count_relation_pairs(
    edges: tuple[Tensor, ...], soft: tuple[Tensor, ...], counts: Tensor
) -> None:
    """Where matched nodes have matched neighbours, count the relations of those two edges."""
    _count(*edges, *soft, counts, work=0)


def walk_scores(
    nodes: Tensor,
    edges: tuple[Tensor, ...],
    soft: tuple[Tensor, ...],
    likeness: Tensor,
    scale: Tensor,
    hub: int,
    k: int,
) -> tuple[Tensor, Tensor]:
    """For each of these u, the best `k` of the v that u → a → b → v reaches, as `[nodes, k]`.

    A walk counts its two edges' weights, the belief that a is b, and the likeness of its relations.
    The sum is multiplied by `scale[u] * scale[v]`, and a v whose scale is 0 is left out. Through a
    b of more than `hub` edges, a walk only adds to a v that another has reached.
    """
    scores, found = torch.zeros(len(nodes), k), torch.zeros(len(nodes), k, dtype=torch.long)
    arrays = (*edges, *soft, likeness, scale, hub)
    in_parts(
        lambda part: _walk(nodes[part], *arrays, scores[part], found[part], work=0),
        len(nodes),
        "matching",
    )
    return scores, found


def overlaps(matrix: SparseMatrix, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """Of each left row of the matrix, the sum over the columns of its right row of the pattern.

    It is quick where equal left rows stand together.
    """
    out, row = torch.zeros(len(left)), torch.zeros(pattern.shape[1])
    own = (matrix.pattern.rowptr, matrix.pattern.col, matrix.values)
    _overlap(*own, pattern.rowptr, pattern.col, left, right, row, out, work=0)
    return out


@Kernel
def _overlap(
    starts: Array,
    columns: Array,
    values: Array,
    rowptr: Array,
    col: Array,
    left: Array,
    right: Array,
    row: Array,
    out: Array,
) -> None:
    for p in range(len(out)):
        entries = range(starts[left[p]], starts[left[p] + 1])
        if p == 0 or left[p] != left[p - 1]:
            for e in entries:
                row[columns[e]] = values[e]
        for f in range(rowptr[right[p]], rowptr[right[p] + 1]):
            out[p] += row[col[f]]
        if p + 1 < len(out) and left[p] != left[p + 1]:
            for e in entries:
                row[columns[e]] = 0


@Kernel
def _count(
    rowptr: Array,
    neighbour: Array,
    relation: Array,
    weight: Array,
    starts: Array,
    partner: Array,
    belief: Array,
    counts: Array,
) -> None:
    for u in range(len(starts) - 1):
        for s in range(starts[u], starts[u + 1]):
            first, last = np.int64(rowptr[partner[s]]), np.int64(rowptr[partner[s] + 1])
            for e in range(rowptr[u], rowptr[u + 1]):
                for t in range(starts[neighbour[e]], starts[neighbour[e] + 1]):
                    f = first_from(neighbour, first, last, partner[t])
                    while f < last and neighbour[f] == partner[t]:
                        counts[relation[e], relation[f]] += belief[s] * belief[t]
                        f += 1


@Kernel
def _walk(
    nodes: Array,
    rowptr: Array,
    neighbour: Array,
    relation: Array,
    weight: Array,
    back_relation: Array,
    back_weight: Array,
    starts: Array,
    partner: Array,
    belief: Array,
    likeness: Array,
    scale: Array,
    hub: int,
    scores: Array,
    found: Array,
) -> None:
    total, reached = np.zeros(len(scale), np.float32), np.empty(len(scale), np.int64)
    heap, places = (
        np.empty(scores.shape[1] + 2, np.float32),
        np.empty(scores.shape[1] + 1, np.int64),
    )
    for i in range(len(nodes)):
        u, count = nodes[i], 0
        for through_hubs in (False, True):
            for e in range(rowptr[u], rowptr[u + 1]):
                alike = likeness[relation[e]]
                for t in range(starts[neighbour[e]], starts[neighbour[e] + 1]):
                    first, last = np.int64(rowptr[partner[t]]), np.int64(rowptr[partner[t] + 1])
                    share = belief[t] * weight[e]
                    if through_hubs and last - first > hub:
                        for v in reached[:count]:
                            f = first_from(neighbour, first, last, v)
                            while f < last and neighbour[f] == v:
                                total[v] += share * back_weight[f] * alike[back_relation[f]]
                                f += 1
                    elif not through_hubs and last - first <= hub:
                        for f in range(first, last):
                            v = neighbour[f]
                            if scale[v] > 0:
                                if total[v] == 0:
                                    reached[count], total[v] = v, 1e-12
                                    count += 1
                                total[v] += share * back_weight[f] * alike[back_relation[f]]
        heap[:-1], heap[-1], kept = 0, np.inf, 0
        for v in reached[:count]:
            total[v] = total[v] * scale[v] * scale[u]
            if total[v] > heap[0]:
                replace_least(heap, places, total[v], v)
        # Those that tie with the first one left out go too, so that no id decides.
        for v in reached[:count]:
            if total[v] > heap[0]:
                scores[i, kept], found[i, kept] = total[v], v
                kept += 1
            total[v] = 0
