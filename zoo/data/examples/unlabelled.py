"""Nodes as the examples of tasks that learn from no labels."""

from dataclasses import replace
from typing import Any

import torch

from zoo.data.cache import fingerprint
from zoo.data.examples import link_leaks
from zoo.data.examples.base import Question
from zoo.data.examples.links import LinkExamples
from zoo.data.examples.nodes import NodeExamples, node_batches
from zoo.data.examples.splits import SplitRule
from zoo.data.labels import Labels
from zoo.data.samplers.batches import Batches
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.stages import STAGES, Stage
from zoo.data.view import GraphAt
from zoo.errors import UserError

_HELD_OUT, _MOST_HELD_OUT = 0.05, 5_000


def _no_labels(source: RawGraph) -> Labels:
    return Labels(torch.zeros(source.num_nodes, dtype=torch.long), "class", ())


class UnlabelledExamples(NodeExamples):
    """A few nodes are held out. A batch has `known_index`, all the nodes of its stage.

    With `unlabelled links`, or under a split by time, it shows only what training may see there.
    """

    def __init__(self, source: RawGraph, question: Question, rule: SplitRule) -> None:
        super().__init__(source, question, rule)
        self.labels, self.links = _no_labels(source), None
        if question.units == "unlabelled links":
            self.links = LinkExamples(source, question, rule)
            self.views, self.structure = self.links.views, self.links.structure
        elif (rule.name or source.usual_split) == "time":
            self.split(replace(rule, name="time"))
        self.views = dict.fromkeys(STAGES, self.views["train"])
        if (until := self.views["train"].nodes_until) is not None:
            self.labels.values[source.times() > until] = -1
        count = max(int(self.labels.known.sum()), 4)
        share = max(min(_HELD_OUT, _MOST_HELD_OUT / count), 1 / count)
        self.parts = self.split(SplitRule("random", val_size=share, test_size=share))
        self.fingerprint = fingerprint(source.identity, vars(self.views["train"]), self.parts)

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        graph = feed.graph(self.views[stage])
        nodes = self.places(graph, self.rows(stage))
        graph = graph.replace(known_index=nodes)
        return node_batches(graph, nodes, None, feed.plan, training=stage == "train")

    def training_labels(self, graph_at: GraphAt) -> Any:
        """The training nodes' features."""
        self.refuse_empty()
        graph = graph_at(self.views["train"])
        assert graph.features is not None
        return graph.features[self.places(graph, self.parts["train"])]

    def record(self) -> dict[str, Any]:
        if self.links is not None:
            return self.links.record()
        return link_leaks.record(self.source, self.views["train"], self.views["train"])

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        """Its own scores only stop training. Later runs check all the earlier ones again."""


class ClusterExamples(NodeExamples):
    """Every node is clustered. If some have classes, they are split as ever, for the scores."""

    def __init__(self, source: RawGraph, question: Question, rule: SplitRule) -> None:
        question = question if source.has_labels else replace(question, target=None)
        super().__init__(source, question, rule)
        if not source.has_labels:
            self.labels = _no_labels(source)
            self.parts = dict.fromkeys(STAGES, torch.arange(source.num_nodes))
            self.fingerprint = fingerprint(source.identity)
        elif self.labels.kind != "class":
            raise UserError("Clusters are scored against one class a node, not several labels.")

    def is_batched(self, plan: Plan) -> bool:
        return False

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        if stage != "train":
            return super().batches(stage, feed)
        graph = feed.graph(self.views[stage])
        nodes, labels = torch.arange(graph.num_nodes), self.labels.values[graph.n_id]
        return node_batches(graph, nodes, labels, feed.plan, training=False)

    def training_labels(self, graph_at: GraphAt) -> Any:
        return self.labels.values

    def record(self) -> dict[str, Any]:
        return link_leaks.record(self.source, self.views["train"], self.views["val"])

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if self.source.has_labels:
            super().refuse_leak(earlier)
