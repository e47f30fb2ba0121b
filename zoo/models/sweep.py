"""Exact outputs for a large graph, computed a part at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo.graph import Graph, neighbourhood
from zoo.graph.structure import incoming
from zoo.ops import send
from zoo.ops.mapped import scratch_rows

# About so many nodes and edges make a part.
PART = 1 << 18


def swept(
    compute: Callable[[Graph], Tensor],
    graph: Graph,
    nodes: Tensor,
    hops: int,
    device: torch.device,
    *,
    margin: bool = False,
    features: bool = True,
    in_place: bool = False,
) -> Tensor:
    """`compute` on the neighbourhoods of these nodes, which are moved to `device` in turn.

    Args:
        in_place: Give a row for every node of the graph, with zeros for those not asked for.
    """
    out, done = None, 0
    for part in _parts(graph, nodes, hops):
        rows = compute(send(neighbourhood(graph, part, hops, margin, features), device))
        rows = rows[: len(part)]
        if out is None:
            count = graph.num_nodes if in_place else len(nodes)
            out = scratch_rows(count, rows.size(1), nodes.device)
        out[part if in_place else slice(done, done + len(part))] = rows.to(out)
        done += len(part)
    assert out is not None
    return out


def reach(graph: Graph, nodes: Tensor, hops: int) -> Tensor:
    """The nodes from which these are at most so many hops away, in order."""
    pattern = graph.derived(incoming)[0]
    marked = torch.zeros(graph.num_nodes, dtype=torch.bool, device=nodes.device)
    marked[nodes] = True
    for _ in range(hops if len(nodes) < graph.num_nodes else 0):
        for part in _parts(graph, marked.nonzero()[:, 0], 1):
            marked[pattern[part].col] = True
    return marked.nonzero()[:, 0]


def _parts(graph: Graph, nodes: Tensor, hops: int) -> list[Tensor]:
    rowptr = graph.derived(incoming)[0].rowptr
    growth = min((1 + graph.num_edges / graph.num_nodes) ** max(hops - 1, 0), PART)
    costs = (1 + (rowptr[nodes + 1] - rowptr[nodes]) * min(hops, 1)).cumsum(0)
    # Once a neighbourhood is most of the graph, smaller parts would only repeat it.
    size = max(PART / growth, int(costs[-1]) / (1 + 8 * graph.num_edges / PART))
    counts = (costs // int(size + 1)).unique_consecutive(return_counts=True)[1]
    return list(nodes.split(counts.tolist()))
