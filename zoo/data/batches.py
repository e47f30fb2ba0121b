"""Batches of target nodes in one graph."""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from zoo.graph import Graph, Needs, neighbourhood

# Copying a neighbourhood out is worth it when it spares at least a tenth of the work.
_WORTH_CUTTING = 0.9
_FEW = 0.01


class NodeBatches:
    """The targets in one batch, made once, or in exact neighbourhoods of `batch_size` of them."""

    def __init__(
        self,
        graph: Graph,
        targets: Tensor,
        labels: Tensor | None,
        needs: Needs,
        batch_size: int | None = None,
        training: bool = False,
    ) -> None:
        self.graph, self.targets, self.labels = graph, targets, labels
        self.needs, self.batch_size, self.training = needs, batch_size, training

    def __len__(self) -> int:
        return math.ceil(len(self.targets) / self.batch_size) if self.batch_size else 1

    def __iter__(self) -> Iterator[Graph]:
        if not self.batch_size:
            yield self._only_batch
            return
        targets = self.targets[torch.randperm(len(self.targets))] if self.training else self.targets
        # Even sizes: a last batch of one node would break BatchNorm.
        for chunk in targets.tensor_split(len(self)):
            yield self._labelled(self._cut(chunk), chunk)

    @cached_property
    def _only_batch(self) -> Graph:
        batch = self.graph.replace(target_index=self.targets)
        needs = self.needs
        local = needs.hops is not None and not (self.training and needs.trains_on_all_nodes)
        # Any other encoder is trusted to keep to its hops only when few nodes are asked for.
        few = self.labels is None and len(self.targets) < _FEW * self.graph.num_nodes
        if local and (needs.trims or few) and len(self.targets) < self.graph.num_nodes:
            cut = self._cut(self.targets)
            rows = [cut.within(hops) for hops in range(needs.hops or 1)]
            if sum(rows) <= _WORTH_CUTTING * len(rows) * self.graph.num_nodes:
                batch = cut
        return self._labelled(batch, self.targets)

    def _cut(self, targets: Tensor) -> Graph:
        hops = self.needs.hops or 0
        device = self.graph.edge_index.device
        return neighbourhood(self.graph, targets.to(device), hops, margin=not self.needs.trims)

    def _labelled(self, batch: Graph, targets: Tensor) -> Graph:
        return batch if self.labels is None else batch.replace(y=self.labels[targets])
