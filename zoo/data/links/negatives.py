"""Draws pairs of nodes that are not linked."""

from functools import cached_property

import torch
from torch import Tensor

from zoo import ops
from zoo.data.cache import hashed
from zoo.data.links.rows import Relation, pair_keys
from zoo.errors import UserError
from zoo.graph import Graph, NegativeKind, simple_pattern
from zoo.ops import SparseMatrix

# Each try redraws only the pairs that were links.
_TRIES = 8
_SPARE_DRAWS = 1 << 20


class Negatives:
    """Pairs whose ends have a relation's node types, and that are none of the known links.

    Args:
        graph: The nodes to draw from.
        relation: What kind of link the pairs stand in for.
        shown: The links that give degrees and neighbourhoods, as `[2, links]`.
        known: The links never to draw, in either direction.
    """

    def __init__(self, graph: Graph, relation: Relation, shown: Tensor, known: Tensor) -> None:
        self.num_nodes, self.relation, self.shown = graph.num_nodes, relation, shown
        self.known = ops.distinct(pair_keys(known, self.num_nodes))
        self.nodes = [torch.arange(self.num_nodes)] * 2
        if relation.end_types is not None:
            types = graph.node_type
            self.nodes = [(types == kind).nonzero()[:, 0] for kind in relation.end_types]

    def draw(
        self,
        kind: NegativeKind,
        links: Tensor,
        keep_source: bool,
        generator: torch.Generator,
        tries: int = _TRIES,
        spares_half: bool = False,
    ) -> Tensor:
        """A pair for each of `links`. A hard one always starts where its link does.

        Args:
            tries: How often to redraw one of this kind before taking a uniform one.
            spares_half: Leave half of all pairs, chosen by a hash, for a later draw.
        """
        pairs, pending = links.clone(), torch.arange(links.size(1))
        for attempt in range(tries + _TRIES):
            # A node whose whole neighbourhood is linked to it gets uniform ones.
            now = kind if attempt < tries else "uniform"
            if not keep_source and kind != "hard":
                pairs[0, pending] = self._ends(0, now, pairs[0, pending], generator)
            pairs[1, pending] = self._ends(1, now, pairs[0, pending], generator)
            if not len(pending := pending[self._is_taken(pairs[:, pending], spares_half)]):
                return pairs
        pairs[:, pending] = self._any_free(len(pending), generator, spares_half)
        return pairs

    def _ends(
        self, end: int, kind: NegativeKind, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        count = len(sources)
        if kind == "uniform" or not self.shown.numel():
            return _choose(self.nodes[end], count, generator)
        if kind == "hard":
            return self._nearby(sources, generator)
        by_degree = _choose(
            self.shown[end] if self.relation.directed else self.shown.flatten(), count, generator
        )
        if kind == "degree":
            return by_degree
        uniform = _choose(self.nodes[end], count, generator)
        return torch.where(torch.rand(count, generator=generator) < 0.5, by_degree, uniform)

    def _nearby(self, sources: Tensor, generator: torch.Generator) -> Tensor:
        """Where a walk of two or three steps ends. Across two types of node, always three."""
        nearby = sources.clone()
        linked = self._adjacency.pattern.rowptr.diff()[sources] > 0
        walks = ops.Walker(self._adjacency, generator).walks(sources[linked], 4)
        short = torch.rand(len(walks), generator=generator) < 0.5 * (not self.relation.bipartite)
        nearby[linked] = torch.where(short, walks[:, 2], walks[:, 3])
        return nearby

    @cached_property
    def _adjacency(self) -> SparseMatrix:
        pattern = simple_pattern(Graph(edge_index=self.shown, num_nodes=self.num_nodes))
        return SparseMatrix(pattern, torch.ones(len(pattern.col)))

    def _is_taken(self, pairs: Tensor, spares_half: bool) -> Tensor:
        keys = pair_keys(pairs, self.num_nodes)
        taken = (pairs[0] == pairs[1]) | ops.contains(self.known, keys)
        return taken | (hashed(keys.numpy()) < 0) if spares_half else taken

    def _any_free(self, count: int, generator: torch.Generator, spares_half: bool) -> Tensor:
        """For a graph so dense that redrawing has failed."""
        draws = min(_SPARE_DRAWS, 20 * len(self.nodes[0]) * len(self.nodes[1]))
        pairs = torch.stack([_choose(nodes, draws, generator) for nodes in self.nodes])
        if not (free := pairs[:, ~self._is_taken(pairs, spares_half)]).numel():
            raise UserError("Every pair of nodes is linked, or nearly, so none is left to predict.")
        return free[:, torch.arange(count) % free.size(1)]


def _choose(values: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return values[torch.randint(len(values), (count,), generator=generator)]
