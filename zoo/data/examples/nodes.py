"""The nodes of one graph as examples."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from zoo.data.cache import fingerprint
from zoo.data.examples import leaks, link_leaks, splits
from zoo.data.examples.base import Question
from zoo.data.examples.one_graph import OneGraphExamples
from zoo.data.examples.splits import SplitRule
from zoo.data.labels import Labels
from zoo.data.samplers.base import make_sampler
from zoo.data.samplers.batches import Batches
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.stages import Split, Stage
from zoo.data.view import GraphAt, View
from zoo.errors import UserError
from zoo.graph import Graph


class NodeExamples(OneGraphExamples):
    """With no target, nothing is split and every stage sees the whole graph."""

    what = "nodes"
    labels: Labels

    def __init__(self, source: RawGraph, question: Question, rule: SplitRule) -> None:
        super().__init__(source, question)
        self.structure = ([], ["degree", "spectral"])
        if question.target is None or not question.split:
            return
        self.labels = labels = source.read_labels(question.target).numbered_as(question.classes)
        labels.refuse_blank()
        self.parts = parts = self.split(rule)
        if rule.labels_per_class:
            parts["train"] = splits.few_of_each(parts["train"], labels, rule.labels_per_class)
        self.fingerprint = fingerprint(source.identity, labels.values, parts)

    def split(self, rule: SplitRule) -> Split:
        """The labelled nodes. A split by time also limits what the stages see."""
        source, labels = self.source, self.labels
        rule = replace(rule, name=rule.name_for(source))
        parts = splits.divided(labels.known.nonzero()[:, 0], labels.strata, rule, source)
        if rule.name == "time":
            ends = splits.period_ends(parts, source.times())
            self.views |= {stage: View(end, end) for stage, end in ends.items()}
            self.structure = ([], ["degree", "pagerank"])
        return parts

    def plan(self, asked: Plan, graph_at: GraphAt) -> Plan:
        needs, plan = asked.needs, super().plan(asked, graph_at)
        if asked.batch_size and needs.hops is None and not (needs.selective or asked.sampler):
            raise UserError("This model looks at the whole graph at once. Leave out batch_size.")
        return plan

    def is_batched(self, plan: Plan) -> bool:
        return bool(plan.sampler or plan.batch_size or plan.needs.selective)

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        graph = feed.graph(self.views[stage])
        targets, labels = self.places(graph, self.rows(stage)), self.labels.values[graph.n_id]
        return node_batches(graph, targets, labels, feed.plan, training=stage == "train")

    def record(self) -> dict[str, Any]:
        seen = link_leaks.record(self.source, self.views["train"], self.views["val"])
        return seen | leaks.record(self.source, self.labels, self.parts)

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        return leaks.shared_keys(self.source, self.labels, self.parts, earlier)

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if "train" in earlier:
            super().refuse_leak(earlier)
        else:
            link_leaks.refuse_future(self.source, self.views["train"], earlier)


def node_batches(
    graph: Graph, targets: Tensor, labels: Tensor | None, plan: Plan, training: bool
) -> Batches:
    """Evaluation is exact, unless the user asks for samples."""
    plan = plan if training or plan.sampling.evaluation else replace(plan, sampler=None)
    return make_sampler(graph, targets[None], plan).over_nodes(labels, training)
