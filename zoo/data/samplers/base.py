"""What every sampler does, and all that one needs which takes sets of nodes with their edges."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from zoo import ops
from zoo.data.samplers.batches import Batches, Period, Shuffled
from zoo.data.samplers.plan import Plan
from zoo.graph import Graph, Needs
from zoo.graph.neighbourhood import induced, places_of, subgraph
from zoo.graph.structure import incoming
from zoo.registry import SmallPart, small_part

Inside = Callable[[Tensor], tuple[Tensor | slice, Tensor]]
"""Tells which of some pairs lie in a subgraph, and their ends there."""


@dataclass(frozen=True)
class PairSteps:
    """How to train on the pairs within any part of a graph.

    Attributes:
        within: Gives the batches of a part; and whether each is to lose its own links.
        removes: Whether they should.
        rivals: How many random nodes a loss needs that sets an answer against all the others.
    """

    within: Callable[[Graph, Inside, bool], Period]
    removes: bool = False
    rivals: int = 0


class Sampler(SmallPart):
    """Cuts training's batches from one graph. Your own need only write `nodes`.

    Args:
        anchors: What is trained on: `[1, nodes]` or `[2, pairs]`.
        join: Whether the pairs are no edges, and so must be drawn together as if they were.

    Attributes:
        count: How many things an epoch goes through.
        size: How many of them make a batch.
    """

    kind = "sampler"

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> None:
        self.graph, self.anchors, self.plan = graph, anchors, plan
        self.count, self.size = anchors.size(1), plan.seeds_of(anchors.size(1))

    @classmethod
    def serves(cls, needs: Needs) -> bool:
        return True

    def nodes(self, seeds: Tensor, generator: torch.Generator) -> Tensor:
        """The nodes of `self.graph` that join these in a batch, with all the edges among them."""
        raise NotImplementedError

    def cut(self, chunk: Tensor, generator: torch.Generator) -> Graph:
        """The subgraph for some of the things that `count` counts."""
        seeds = self.anchors[:, chunk].flatten()
        return self.around(torch.cat([seeds, self.nodes(seeds, generator).long()]).unique())

    def around(self, nodes: Tensor) -> Graph:
        """The edges that a node keeps weigh as much as all its edges do in the whole graph."""
        rowptr, (edges, entries) = (
            self.graph.derived(incoming)[0].rowptr,
            induced(self.graph, nodes),
        )
        factors = (rowptr[nodes + 1] - rowptr[nodes]) / edges[1].bincount(minlength=len(nodes))
        return reweighed(subgraph(self.graph, nodes, edges, entries), factors[edges[1]])

    def loss_weights(self, nodes: Tensor) -> Tensor | None:
        return None

    def over_nodes(self, labels: Tensor | None, training: bool) -> Batches:
        """`labels` has a row for every node of the graph."""
        assert labels is not None
        place = places_of(self.anchors[0], self.graph.num_nodes)

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            part = self.cut(chunk, generator)
            inside = (place[part.origin] >= 0).nonzero()[:, 0]
            nodes = part.origin[inside]
            weights = self.loss_weights(nodes)
            return part.replace(target_index=inside, y=labels[nodes], target_weight=weights)

        return Shuffled([Period(self.count, self.size, batch)])

    def over_pairs(self, steps: PairSteps) -> Period:
        """Each step takes one batch of the pairs within a subgraph."""
        count, by_source = self.graph.num_nodes, dict[int, ops.Pattern]()

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            part = self.cut(chunk, generator)
            place = places_of(part.origin, count)

            def inside(ends: Tensor) -> tuple[Tensor, Tensor]:
                if id(ends) not in by_source:
                    rows = torch.arange(ends.size(1))
                    by_source[id(ends)] = ops.Pattern.sort(ends[0], rows, (count, len(rows)))[0]
                rows = by_source[id(ends)][part.origin].col.long()
                rows = rows[place[ends[1, rows]] >= 0]
                return rows, place[ends[:, rows]].long()

            period = steps.within(part, inside, steps.removes)
            chosen = torch.randperm(period.count, generator=generator)[: period.size]
            return period.batch(chosen, generator)

        return Period(self.count, self.size, batch)


def make_sampler(graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> Sampler:
    sampler: Sampler = small_part("sampler", plan.sampler or "whole")(graph, anchors, plan, join)
    return sampler


def everywhere(ends: Tensor) -> tuple[slice, Tensor]:
    """The `Inside` of a whole graph."""
    return slice(None), ends


def reweighed(batch: Graph, factors: Tensor) -> Graph:
    """A self-loop keeps its weight, since models put one in the place of any that is not drawn."""
    if (factors != 1).any():
        factors = factors.masked_fill_(batch.edge_index[0] == batch.edge_index[1], 1)
        batch.edge_weight = factors if batch.edge_weight is None else factors * batch.edge_weight
    return batch
