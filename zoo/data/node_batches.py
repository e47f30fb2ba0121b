"""Batches of target nodes in one graph."""

import torch
from torch import Tensor

from zoo.data.batches import Batches, Chunks, Once, Period, Shuffled, seeded
from zoo.data.sampling.plan import Plan
from zoo.data.sampling.samplers import Neighbours, subgraphs
from zoo.graph import Graph, Needs, neighbourhood
from zoo.graph.neighbourhood import places_of

# Copying a neighbourhood out is worth it when it spares at least a tenth of the work.
_WORTH_CUTTING = 0.9
_FEW = 0.01
# For a model that computes any rows on their own.
_SEQUENCES, _SEQUENCES_TO_SCORE = 256, 4096


def node_batches(
    graph: Graph, targets: Tensor, labels: Tensor | None, plan: Plan, training: bool = False
) -> Batches:
    """`labels` has a row for every node of the graph."""
    needs, size = plan.needs, plan.batch_size

    def labelled(batch: Graph, nodes: Tensor) -> Graph:
        return batch if labels is None else batch.replace(y=labels[nodes])

    def in_place(nodes: Tensor) -> Graph:
        return labelled(graph.replace(target_index=nodes), nodes)

    if needs.selective:
        size = (size or _SEQUENCES) if training else _SEQUENCES_TO_SCORE
        return Chunks(targets, size, in_place, training)
    if plan.sampler == "neighbour" and (training or plan.sampling.evaluation):
        sampler, size = Neighbours(graph, plan), plan.seeds_of(len(targets))

        def sampled(chunk: Tensor, generator: torch.Generator) -> Graph:
            return labelled(sampler.around(targets[chunk], generator), targets[chunk])

        if training:
            return Shuffled([Period(len(targets), size, sampled)])
        return Chunks(torch.arange(len(targets)), size, lambda chunk: sampled(chunk, seeded(0)))
    if plan.sampler and training:
        assert labels is not None
        return Shuffled([_subgraph_period(graph, targets, labels, plan)])
    if plan.sweeps:
        return Once(lambda: in_place(targets).replace(sweep=True))
    if size:
        return Chunks(targets, size, lambda c: labelled(_cut(graph, c, needs), c), training)
    few = labels is None and len(targets) < _FEW * graph.num_nodes
    return Once(lambda: labelled(_only_batch(graph, targets, needs, training, few), targets))


def _subgraph_period(graph: Graph, targets: Tensor, labels: Tensor, plan: Plan) -> Period:
    sampler, place = subgraphs(graph, targets[None], plan), places_of(targets, graph.num_nodes)

    def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
        part = sampler.cut(chunk, generator)
        inside = (place[part.origin] >= 0).nonzero()[:, 0]
        nodes = part.origin[inside]
        weights = sampler.loss_weights(nodes)
        return part.replace(target_index=inside, y=labels[nodes], target_weight=weights)

    return Period(sampler.count, sampler.size, batch)


def _only_batch(graph: Graph, targets: Tensor, needs: Needs, training: bool, few: bool) -> Graph:
    local = needs.hops is not None and not (training and needs.trains_on_all_nodes)
    # Any other encoder is trusted to keep to its hops only when few nodes are asked for.
    if local and (needs.trims or few) and len(targets) < graph.num_nodes:
        cut = _cut(graph, targets, needs)
        rows = [cut.within(hops) for hops in range(needs.hops or 1)]
        if sum(rows) <= _WORTH_CUTTING * len(rows) * graph.num_nodes:
            return cut
    return graph.replace(target_index=targets)


def _cut(graph: Graph, targets: Tensor, needs: Needs) -> Graph:
    return neighbourhood(graph, targets, needs.hops or 0, margin=not needs.trims)
