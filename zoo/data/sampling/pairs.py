"""Turns training on pairs of a whole graph into training on samples of it."""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo import ops
from zoo.data.batches import Period
from zoo.data.links.rows import pair_keys
from zoo.data.sampling.plan import Plan
from zoo.data.sampling.samplers import Neighbours, subgraphs
from zoo.graph import Graph, PairNeeds, keep_edges, simple_pattern
from zoo.graph.graph import is_supervision
from zoo.graph.neighbourhood import places_of

Inside = Callable[[Tensor], tuple[Tensor | slice, Tensor]]
"""Tells which of some pairs lie in a subgraph, and their ends there."""


def with_neighbours(whole: Period, graph: Graph, plan: Plan, removes: bool, rivals: int) -> Period:
    """Each batch of `whole` becomes a sample around the nodes that it names.

    Args:
        removes: Take the batch's links out of the sample.
        rivals: Add so many random nodes, for a loss that sets an answer against all the others.
    """
    sampler, needs = Neighbours(graph, plan), plan.needs.pairs or PairNeeds()

    def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
        asked = {k: v for k, v in whole.batch(chunk, generator).stored.items() if is_supervision(k)}
        asked.pop("known_index", None)
        if (pairs := asked.get("pair_index")) is not None:
            asked |= _pair_structure(graph, pairs, needs)
        named = [asked[name] for name in ("pair_index", "query_index") if name in asked]
        listed = [name for name in ("answer_index", "pair_shared_index") if name in asked]
        others = torch.randint(graph.num_nodes, (rivals,), generator=generator)
        seeds = torch.cat(
            [*(each.flatten() for each in named), *(asked[n][1] for n in listed), others]
        )
        seeds = seeds.unique()
        for name in {"pair_index", "query_index"} & set(asked):
            asked[name] = torch.searchsorted(seeds, asked[name].contiguous())
        for name in listed:
            asked[name] = torch.stack([asked[name][0], torch.searchsorted(seeds, asked[name][1])])
        part = sampler.around(seeds, generator).replace(target_index=None, **asked)
        return _without_own_links(part) if removes else part

    return Period(whole.count, plan.seeds_of(whole.count), batch)


def in_subgraphs(
    make: Callable[[Graph, Inside], Period],
    graph: Graph,
    pairs: Tensor,
    plan: Plan,
    join: bool = False,
) -> Period:
    """Each step takes one batch of the period that `make` gives for a subgraph."""
    sampler = subgraphs(graph, pairs, plan, join)
    by_source: dict[int, ops.Pattern] = {}

    def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
        part = sampler.cut(chunk, generator)
        place = places_of(part.origin, graph.num_nodes)

        def inside(ends: Tensor) -> tuple[Tensor, Tensor]:
            if id(ends) not in by_source:
                shape = (graph.num_nodes, ends.size(1))
                by_source[id(ends)] = ops.Pattern.sort(ends[0], torch.arange(shape[1]), shape)[0]
            rows = by_source[id(ends)][part.origin].col.long()
            rows = rows[place[ends[1, rows]] >= 0]
            return rows, place[ends[:, rows]].long()

        period = make(part, inside)
        chosen = torch.randperm(period.count, generator=generator)[: period.size]
        return period.batch(chosen, generator)

    return Period(sampler.count, sampler.size, batch)


def _pair_structure(graph: Graph, pairs: Tensor, needs: PairNeeds) -> dict[str, Tensor]:
    """What a scorer reads of a pair in the whole graph, which a sample would not show."""
    found = {}
    if needs.common:
        shared = ops.common_neighbours(pattern := graph.derived(simple_pattern), pairs)
        found["pair_shared_index"] = torch.stack([shared.row, shared.col]).long()
        found["pair_shared_degree"] = pattern.rowptr[shared.col + 1] - pattern.rowptr[shared.col]
    if needs.max_distance:
        pattern, direct = graph.derived(simple_pattern), not needs.remove_targets
        found["pair_distance"] = ops.distances(pattern, pairs, needs.max_distance, direct)
    return found


def _without_own_links(batch: Graph) -> Graph:
    if "pair_index" in batch:
        links = batch.pair_index[:, batch.y > 0]
    else:
        links = torch.stack([batch.query_index[batch.answer_index[0]], batch.answer_index[1]])
    keys, edges = (pair_keys(each, batch.num_nodes) for each in (links, batch.edge_index))
    return keep_edges(batch, ~(ops.contains(keys.unique(), edges) & batch.edge_link))
