"""Draws pairs of nodes that are not linked."""

from functools import cached_property

import torch
from torch import Tensor

from zoo import ops
from zoo.data.cache import hashed
from zoo.data.links import Relation, pair_keys
from zoo.errors import UserError
from zoo.graph import Graph, simple_pattern
from zoo.ops import SparseMatrix
from zoo.registry import SmallPart, register, small_part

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
        kind: str,
        links: Tensor,
        keep_source: bool,
        generator: torch.Generator,
        tries: int = _TRIES,
        spares_half: bool = False,
    ) -> Tensor:
        """A pair for each of `links`. `kind` names the negative sampler.

        Args:
            tries: How often to redraw one of this kind before taking a uniform one.
            spares_half: Leave half of all pairs, chosen by a hash, for a later draw.
        """
        sampler: NegativeSampler = small_part("negative sampler", kind)()
        if not self.shown.numel():
            tries = 0
        pairs, pending = links.clone(), torch.arange(links.size(1))
        for attempt in range(tries + _TRIES):
            # A node whose whole neighbourhood is linked to it gets uniform ones.
            now = sampler if attempt < tries else Uniform()
            for end in (1,) if keep_source or sampler.keeps_source else (0, 1):
                pairs[end, pending] = now.draw(self, end, pairs[0, pending], generator)
            if not len(pending := pending[self._is_taken(pairs[:, pending], spares_half)]):
                return pairs
        pairs[:, pending] = self._any_free(len(pending), generator, spares_half)
        return pairs

    @cached_property
    def adjacency(self) -> SparseMatrix:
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


class NegativeSampler(SmallPart):
    """Proposes the ends of negative pairs. One that turns out to be a link is drawn again.

    Attributes:
        keeps_source: Whether a negative always starts where its link does.
    """

    kind = "negative sampler"
    keeps_source = False

    def draw(
        self, pool: Negatives, end: int, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        """One of `pool.nodes[end]` for each of these sources. `end` is 0 to replace them too."""
        raise NotImplementedError


@register
class Uniform(NegativeSampler):
    """Any node, with equal chances."""

    def draw(
        self, pool: Negatives, end: int, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        return _choose(pool.nodes[end], len(sources), generator)


@register
class Degree(NegativeSampler):
    """Nodes in proportion to their links."""

    def draw(
        self, pool: Negatives, end: int, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        linked = pool.shown[end] if pool.relation.directed else pool.shown.flatten()
        return _choose(linked, len(sources), generator)


@register
class Mixed(NegativeSampler):
    """Half by degree, and half uniformly."""

    def draw(
        self, pool: Negatives, end: int, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        one, other = (each.draw(pool, end, sources, generator) for each in (Degree(), Uniform()))
        return torch.where(torch.rand(len(sources), generator=generator) < 0.5, one, other)


@register
class Hard(NegativeSampler):
    """Where a walk of two or three steps from the source ends; of three across two types."""

    keeps_source = True

    def draw(
        self, pool: Negatives, end: int, sources: Tensor, generator: torch.Generator
    ) -> Tensor:
        nearby, linked = sources.clone(), pool.adjacency.pattern.rowptr.diff()[sources] > 0
        walks = ops.Walker(pool.adjacency, generator).walks(sources[linked], 4)
        short = torch.rand(len(walks), generator=generator) < 0.5 * (not pool.relation.bipartite)
        nearby[linked] = torch.where(short, walks[:, 2], walks[:, 3])
        return nearby


def _choose(values: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return values[torch.randint(len(values), (count,), generator=generator)]
