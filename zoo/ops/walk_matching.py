"""The loops of soft matching, which walk from a node of one graph to nodes of the other.

`edges` is `(rowptr, neighbour, relation, weight)` with each row in the order of its neighbours, and
`soft` is `(rowptr, partner, belief)`. They prepare no gradient and run on the CPU.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel

# Each block of nodes has scratch arrays of its own. The kernel's threads take 256 turns at a time.
_BLOCKS, _TURNS = 16, 256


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
    _walk(nodes, *edges, *soft, likeness, scale, hub, scores, found, work=1000 * len(nodes))
    return scores, found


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
                    f = first + np.searchsorted(neighbour[first:last], partner[t])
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
    for turn in prange(_BLOCKS * _TURNS):
        if turn % _TURNS:
            continue
        total, reached = np.zeros(len(scale), np.float32), np.empty(len(scale), np.int64)
        for i in range(turn // _TURNS, len(nodes), _BLOCKS):
            u, count = nodes[i], 0
            for through_hubs in (False, True):
                for e in range(rowptr[u], rowptr[u + 1]):
                    alike = likeness[relation[e]]
                    for t in range(starts[neighbour[e]], starts[neighbour[e] + 1]):
                        first, last = np.int64(rowptr[partner[t]]), np.int64(rowptr[partner[t] + 1])
                        share = belief[t] * weight[e]
                        if through_hubs and last - first > hub:
                            for v in reached[:count]:
                                f = first + np.searchsorted(neighbour[first:last], v)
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
            values = np.empty(count, np.float32)
            for n in range(count):
                values[n], total[reached[n]] = total[reached[n]] * scale[reached[n]] * scale[u], 0
            # Those that tie with the first one left out go too, so that no id decides.
            k, kept = scores.shape[1], 0
            bar = np.partition(values, count - k - 1)[count - k - 1] if count > k else 0
            for n in range(count):
                if values[n] > bar:
                    scores[i, kept], found[i, kept] = values[n], reached[n]
                    kept += 1
