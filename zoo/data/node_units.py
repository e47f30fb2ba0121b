"""Labelled nodes as a task's units."""

from typing import Any

import torch
from torch import Tensor

from zoo.data import leaks, splits
from zoo.data.base import STAGES, Stage, Target
from zoo.data.batches import Batches
from zoo.data.cache import fingerprint
from zoo.data.links import leaks as link_leaks
from zoo.data.node_batches import node_batches
from zoo.data.sampling.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.units import GraphAt, SplitRule, Units
from zoo.data.view import WHOLE, View
from zoo.errors import UserError


class NodeUnits(Units):
    """With no target, nothing is split and every stage sees the whole graph."""

    def __init__(
        self, source: RawGraph, rule: SplitRule, target: Target | None, classes: tuple[str, ...]
    ) -> None:
        self.source, self.info = source, {}
        self.views = dict.fromkeys(STAGES, WHOLE)
        self.structure = ([], ["degree", "spectral"])
        if target is not None:
            self.labels = labels = source.read_labels(target).numbered_as(classes)
            labels.refuse_blank()
            self.parts = self._split(rule)
            if rule.labels_per_class:
                self.parts["train"] = splits.few_of_each(
                    self.parts["train"], labels, rule.labels_per_class
                )
            self.fingerprint = fingerprint(source.identity, labels.values, self.parts)
            self.info = {"label_kind": labels.kind, "label_names": labels.names}

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        graph = graph_at(self.views[stage])
        nodes = graph.n_id
        targets, labels = torch.searchsorted(nodes, self._part(stage)), self.labels.values[nodes]
        return node_batches(graph, targets, labels, plan, training=stage == "train")

    def training_labels(self, graph_at: GraphAt) -> Tensor:
        for stage in STAGES:
            self._part(stage)
        splits.tell_of_small_classes(self.labels, self.parts)
        return self.labels.values[self.parts["train"]]

    def record(self) -> dict[str, Any]:
        seen = link_leaks.record(self.source, self.views["train"], self.views["val"])
        return seen | leaks.record(self.source, self.labels, self.parts)

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if "train" in earlier:
            leaks.refuse(self.source, self.labels, self.parts, earlier)
        else:
            link_leaks.refuse_future(self.source, self.views["train"], earlier)

    def _part(self, stage: Stage) -> Tensor:
        if not len(self.parts[stage]):
            raise UserError(
                f"The split leaves none of the {int(self.labels.known.sum())} labelled nodes for "
                f"{stage}. Label more nodes, or change the split."
            )
        return self.parts[stage]

    def _split(self, rule: SplitRule) -> splits.Split:
        source, labels = self.source, self.labels
        units, own = labels.known.nonzero()[:, 0], source.own_splits()
        val, test = rule.sizes(0.2, 0.2)
        strata = labels.values if labels.kind == "class" else torch.zeros(source.num_nodes)
        match rule.name or ("public" if own else "time" if source.is_dated else "random"):
            case "random":
                return splits.random_split(units, strata[units], val, test, rule.index)
            case "kfold":
                return splits.fold_split(units, strata[units], rule.folds, rule.index, val)
            case "group":
                return splits.group_split(units, source.groups()[units], val, test, rule.index)
            case "time":
                parts, ends = splits.time_split(units, source.times()[units], val, test)
                self.views |= {stage: View(end, end) for stage, end in ends.items()}
                self.structure = ([], ["degree", "pagerank"])
                return parts
        if not own:
            raise UserError("These nodes have no split of their own. Use --data.split random.")
        return splits.given_split(own, rule.index, units, strata, val)
