"""Nodes as the units of tasks that learn from no labels."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage
from zoo.data.batches import Batches
from zoo.data.cache import fingerprint
from zoo.data.labels import Labels
from zoo.data.links import leaks as link_leaks
from zoo.data.links.link_units import LinkUnits
from zoo.data.node_batches import node_batches
from zoo.data.node_units import NodeUnits
from zoo.data.sampling.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.units import GraphAt, SplitRule
from zoo.errors import UserError

_HELD_OUT, _MOST_HELD_OUT = 0.05, 5_000


def _no_labels(source: RawGraph) -> Labels:
    return Labels(torch.zeros(source.num_nodes, dtype=torch.long), "class", ())


class UnlabelledUnits(NodeUnits):
    """A few nodes are held out. A batch has `known_index`, all the nodes of its stage.

    Args:
        links: Show only what this split trains on. Otherwise all, unless the split is by time.
    """

    def __init__(self, source: RawGraph, rule: SplitRule, links: LinkUnits | None) -> None:
        super().__init__(source, rule, None, ())
        self.labels, self.links = _no_labels(source), links
        if links is not None:
            self.views, self.structure = (
                dict.fromkeys(STAGES, links.views["train"]),
                links.structure,
            )
        elif rule.name == "time" or (rule.name is None and source.is_dated):
            self._split(replace(rule, name="time"))
            self.views = dict.fromkeys(STAGES, self.views["train"])
        if (until := self.views["train"].nodes_until) is not None:
            self.labels.values[source.times() > until] = -1
        count = max(int(self.labels.known.sum()), 4)
        share = max(min(_HELD_OUT, _MOST_HELD_OUT / count), 1 / count)
        self.parts = self._split(SplitRule("random", 0, 0, share, share))
        self.fingerprint = fingerprint(source.identity, vars(self.views["train"]), self.parts)

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        graph = graph_at(self.views[stage])
        nodes = torch.searchsorted(graph.n_id, self._part(stage))
        graph = graph.replace(known_index=nodes.to(graph.n_id.device))
        return node_batches(graph, nodes, None, plan, training=stage == "train")

    def training_labels(self, graph_at: GraphAt) -> Any:
        """The training nodes' features."""
        for stage in STAGES:
            self._part(stage)
        graph = graph_at(self.views["train"])
        assert graph.features is not None
        return graph.features[torch.searchsorted(graph.n_id, self.parts["train"])]

    def record(self) -> dict[str, Any]:
        if self.links is not None:
            return self.links.record()
        return link_leaks.record(self.source, self.views["train"], self.views["train"])

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        """Its own scores only stop training. Later runs check all the earlier ones again."""


class ClusterUnits(NodeUnits):
    """Every node is clustered. If some have classes, they are split as ever, for the scores."""

    def __init__(self, source: RawGraph, rule: SplitRule, classes: tuple[str, ...]) -> None:
        super().__init__(source, rule, "classes" if source.has_labels else None, classes)
        if not source.has_labels:
            self.labels = _no_labels(source)
            self.parts = dict.fromkeys(STAGES, torch.arange(source.num_nodes))
            self.fingerprint = fingerprint(source.identity)
        elif self.labels.kind != "class":
            raise UserError("Clusters are scored against one class a node, not several labels.")

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        if stage != "train":
            return super().batches(stage, graph_at, plan)
        graph = graph_at(self.views[stage])
        nodes = torch.arange(graph.num_nodes)
        return node_batches(graph, nodes, self.labels.values[graph.n_id], plan)

    def training_labels(self, graph_at: GraphAt) -> Tensor:
        return self.labels.values

    def record(self) -> dict[str, Any]:
        return link_leaks.record(self.source, self.views["train"], self.views["val"])

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if self.source.has_labels:
            super().refuse_leak(earlier)
