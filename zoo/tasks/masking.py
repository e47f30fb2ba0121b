"""Hides some of a graph's features and edges."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.graph import Graph, keep_edges
from zoo.ops import Features, SparseMatrix, distinct
from zoo.ops.intrinsics import GOLDEN


class Masked(NamedTuple):
    """A graph with some of it taken out, and what was. It is made on the host.

    Attributes:
        graph: What the encoder reads. Its contexts are made from it alone.
        features: The hidden values, of the stage's own nodes.
        entries: For dense features with single values hidden, which those are.
        asked: Which nodes have hidden values to recover.
        edges: The hidden edges in both directions, as `source * nodes + target`, in order.
        is_own: Which nodes are the stage's.
    """

    graph: Graph
    features: Features
    entries: Tensor | None
    asked: Tensor
    edges: Tensor
    is_own: Tensor


def mask(
    batch: Graph,
    prepare: Callable[[Graph], dict[str, Tensor]],
    generator: torch.Generator,
    *,
    rates: tuple[float, float],
    whole_nodes: bool,
    training: bool,
) -> Masked:
    """`rates` are of features and of edges. Outside training, all the stage's nodes are hidden."""
    x, count = batch.features, batch.num_nodes
    assert x is not None

    def drawn(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator) < rates[0]

    is_own = torch.zeros(count, dtype=torch.bool)
    is_own[batch.known_index] = True
    is_masked, entries = torch.zeros_like(is_own), None
    if whole_nodes:
        asked = is_masked = drawn(count) if training else drawn(count) | is_own
        hidden = is_masked[x.pattern.row] if isinstance(x, SparseMatrix) else is_masked[:, None]
    elif isinstance(x, SparseMatrix):
        hidden = drawn(len(x.values))
        asked = is_masked.index_fill(0, x.pattern.row[hidden].long(), True)
    else:
        entries = hidden = drawn(*x.shape)
        asked = hidden.any(1)
    # A hash of its two ends decides, so an edge goes with its reverse and its repeats.
    codes = torch.randint(1 << 62, (count,), generator=generator)[batch.edge_index]
    luck = ((codes[0] + codes[1]) * GOLDEN >> 20) % (1 << 20) / (1 << 20)
    gone = luck < rates[1]
    graph = keep_edges(batch, ~gone).replace(x=_part(x, ~hidden), is_masked=is_masked)
    graph, edges = graph.replace(**prepare(graph)), batch.edge_index[:, gone]
    return Masked(
        graph,
        _part(x, hidden),
        entries,
        asked & is_own,
        distinct((edges * count + edges.flip(0)).flatten()),
        is_own,
    )


def _part(x: Features, kept: Tensor) -> Features:
    """With zeros elsewhere. A sparse matrix loses those entries, whose places would tell."""
    if isinstance(x, Tensor):
        return x * kept
    pattern = x.pattern
    return SparseMatrix.from_entries(pattern.row[kept], pattern.col[kept], x.values[kept], x.shape)
