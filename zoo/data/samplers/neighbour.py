"""Samples a few of each node's neighbours."""

import torch
from torch import Tensor

from zoo import ops
from zoo.data.links import pair_keys
from zoo.data.samplers.base import PairSteps, Sampler, everywhere, reweighed
from zoo.data.samplers.batches import Batches, Chunks, Period, Shuffled, draw_seed, seeded
from zoo.data.samplers.plan import Plan
from zoo.errors import UserError
from zoo.graph import Graph, Needs, PairNeeds, adjacency, keep_edges, simple_pattern
from zoo.graph.graph import is_supervision
from zoo.graph.neighbourhood import layered
from zoo.graph.structure import incoming
from zoo.ops.sampling import sample_neighbours
from zoo.registry import register


@register
class Neighbour(Sampler):
    """GraphSAGE's: a few of each node's neighbours, hop by hop."""

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> None:
        super().__init__(graph, anchors, plan)
        self.fanouts, self.weights = plan.fanouts, None
        if plan.sampling.by_weight:
            if graph.edge_weight is None:
                raise UserError("sample_by_weight needs edge weights, and these edges have none.")
            self.weights = graph.derived(adjacency).values
            self.totals = graph.derived(adjacency).row_sums()

    @classmethod
    def serves(cls, needs: Needs) -> bool:
        return needs.hops is not None

    def sample(self, seeds: Tensor, generator: torch.Generator) -> Graph:
        pattern, seed = self.graph.derived(incoming)[0], draw_seed(generator)
        sample = sample_neighbours(pattern, seeds, self.fanouts, seed, self.weights)
        batch, target = layered(self.graph, sample), sample.edge_index[1]
        if not len(target):
            return batch
        shares = torch.cat(sample.shares)
        if self.weights is None:
            return reweighed(batch, shares.reciprocal().index_select(0, target))
        # The chance of a draw has already counted the weight, so the edges share the total evenly.
        even = self.totals[sample.nodes[target]] / target.bincount()[target]
        batch.edge_weight = torch.where(shares[target] < 1, even, batch.edge_weight)
        return batch

    def over_nodes(self, labels: Tensor | None, training: bool) -> Batches:
        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            part = self.sample(seeds := self.anchors[0, chunk], generator)
            return part if labels is None else part.replace(y=labels[seeds])

        if training:
            return Shuffled([Period(self.count, self.size, batch)])
        return Chunks(torch.arange(self.count), self.size, lambda chunk: batch(chunk, seeded(0)))

    def over_pairs(self, steps: PairSteps) -> Period:
        """Each batch of the whole graph becomes a sample around the nodes that it names."""
        graph, needs = self.graph, self.plan.needs.pairs or PairNeeds()
        whole = steps.within(graph, everywhere, False)

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            asked = {
                k: v for k, v in whole.batch(chunk, generator).stored.items() if is_supervision(k)
            }
            asked.pop("known_index", None)
            if (pairs := asked.get("pair_index")) is not None:
                asked |= _pair_structure(graph, pairs, needs)
            named = [asked[name] for name in ("pair_index", "query_index") if name in asked]
            listed = [name for name in ("answer_index", "pair_shared_index") if name in asked]
            others = torch.randint(graph.num_nodes, (steps.rivals,), generator=generator)
            seeds = torch.cat(
                [*(each.flatten() for each in named), *(asked[n][1] for n in listed), others]
            )
            seeds = seeds.unique()
            for name in {"pair_index", "query_index"} & set(asked):
                asked[name] = torch.searchsorted(seeds, asked[name].contiguous())
            for name in listed:
                asked[name] = torch.stack(
                    [asked[name][0], torch.searchsorted(seeds, asked[name][1])]
                )
            part = self.sample(seeds, generator).replace(target_index=None, **asked)
            return _without_own_links(part) if steps.removes else part

        return Period(whole.count, self.plan.seeds_of(whole.count), batch)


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
