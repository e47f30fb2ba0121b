"""Batches with no sampling: the whole graph, or the exact neighbourhoods of some nodes."""

from dataclasses import replace

from torch import Tensor

from zoo.data.samplers.base import PairSteps, Sampler, everywhere
from zoo.data.samplers.batches import Batches, Chunks, Once, Period
from zoo.graph import Graph, Needs, neighbourhood
from zoo.registry import register

# Copying a neighbourhood out is worth it when it spares at least a tenth of the work.
_WORTH_CUTTING = 0.9
_FEW = 0.01
# For a model that computes any rows on their own.
_SEQUENCES, _SEQUENCES_TO_SCORE = 256, 4096


@register
class Whole(Sampler):
    """The whole graph or, given a batch size, the exact neighbourhoods of so many nodes."""

    def over_nodes(self, labels: Tensor | None, training: bool) -> Batches:
        graph, (targets,), plan = self.graph, self.anchors, self.plan
        needs, size = plan.needs, plan.batch_size

        def labelled(batch: Graph, nodes: Tensor) -> Graph:
            return batch if labels is None else batch.replace(y=labels[nodes])

        def in_place(nodes: Tensor) -> Graph:
            return labelled(graph.replace(target_index=nodes), nodes)

        if needs.selective:
            size = (size or _SEQUENCES) if training else _SEQUENCES_TO_SCORE
            return Chunks(targets, size, in_place, training)
        if plan.sweeps:
            return Once(lambda: in_place(targets).replace(sweep=True))
        if size:
            return Chunks(targets, size, lambda c: labelled(_cut(graph, c, needs), c), training)
        few = labels is None and len(targets) < _FEW * graph.num_nodes
        return Once(lambda: labelled(_only_batch(graph, targets, needs, training, few), targets))

    def over_pairs(self, steps: PairSteps) -> Period:
        period = steps.within(self.graph, everywhere, steps.removes)
        return replace(period, size=self.plan.batch_size or period.size)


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
