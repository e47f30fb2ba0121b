"""Labelled edges as the units of edge classification and regression."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo import ops
from zoo.data import splits
from zoo.data.base import STAGES, Fitted, Stage, Target
from zoo.data.batches import Batches, Once, Period, Shuffled
from zoo.data.links import leaks
from zoo.data.links.batches import usual_size, without_links
from zoo.data.links.rows import joint_keys, pair_keys
from zoo.data.links.split import split_links
from zoo.data.links.units import PairUnits, fact_keys
from zoo.data.sampling.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.units import GraphAt, SplitRule
from zoo.data.view import View
from zoo.graph import Graph
from zoo.notices import tell


class EdgeUnits(PairUnits):
    """Each labelled row is a unit.

    A batch carries the labels that its graph shows, as `known_y` of the pairs `known_index`.
    """

    def __init__(
        self,
        source: RawGraph,
        rule: SplitRule | None,
        target: Target,
        classes: tuple[str, ...],
        fitted: Fitted,
    ) -> None:
        super().__init__(source)
        links, self.fitted = self.links, fitted
        self.labels = labels = source.read_link_labels(target).numbered_as(classes)
        self.info |= {"label_kind": labels.kind, "label_names": labels.names}
        self.when = [] if links.time is None else [links.time]
        # In an order that the file's is not.
        values = labels.values.view(len(links), -1).nan_to_num(-torch.inf).T
        self.order = joint_keys(links.link, *self.when, *values).argsort(stable=True)
        if rule is not None:
            labels.refuse_blank()
            split = split_links(links, rule, labels.known, joint_keys(links.link, *self.when))
            targets = {stage: self._rows(split.targets[stage]) for stage in STAGES}
            self.hold_out(split, targets, labels.values.movedim(0, -1))

    @cached_property
    def features(self) -> Tensor | None:
        """Each row's own, once a graph has been made and so their scaling is fitted."""
        return self.source.link_features(self.fitted)

    def describe(self) -> dict[str, Any]:
        width = 0 if self.features is None else self.features.size(1)
        return self.info | {"num_pair_features": width}

    def training_labels(self, graph_at: GraphAt) -> Tensor:
        splits.tell_of_small_classes(self.labels, self.targets, "edges")
        return self.labels.values[self.targets["train"]]

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        if stage != "train" or plan.needs.pairs is None:
            view = self.views[stage]
            return Once(lambda: self._batch(graph_at(view), view, self.targets[stage]))
        periods = list(self.periods(True, plan.needs.pairs.fixed_folds))
        return Shuffled(
            [
                self._period(graph_at(view), view, rows, holds, plan.batch_size, len(periods))
                for view, rows, holds in periods
            ]
        )

    def unlabelled(self) -> Tensor:
        """The rows with a blank label, in the order of the tables."""
        return (~self.labels.known).nonzero()[:, 0]

    def view_to_predict(self, pairs: Tensor, dated: bool) -> View:
        """All that is known up to the last label, less any label that could be the answer.

        Args:
            pairs: What is asked about.
            dated: Whether they are events of their own, of which earlier ones tell fairly.
        """
        links, known = self.links, self.labels.known
        hidden = torch.zeros_like(known)
        if links.time is None or not dated:
            answers = known & torch.isin(links.pair, pair_keys(pairs, links.num_nodes))
            if count := int(answers.sum()):
                tell(f"{count:,} labelled edges join the pairs asked about, so they are left out.")
            hidden = torch.isin(links.pair, links.pair[answers])
        if links.time is None:
            return View(hidden=hidden)
        last = float(links.time[known].max()) if known.any() else -torch.inf
        return View(edges_until=last, hidden=hidden | (links.time > last))

    def known(self, graph: Graph, view: View) -> dict[str, Tensor]:
        """The labels that a view shows."""
        assert view.hidden is not None
        rows = self._rows(self.labels.known & ~view.hidden)
        return {"known_index": self.ends_in(graph, rows), "known_y": self.labels.values[rows]}

    def record(self) -> dict[str, Any]:
        return super().record() | {"labels": self._sampled(self._keys())}

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if "labels" in earlier and leaks.is_same_graph(self.source, earlier):
            self._refuse_seen(self._keys(), earlier, "labels", "labels")
        if "until" in earlier:
            leaks.refuse_future(self.source, self.views["train"], earlier)

    def _keys(self) -> Tensor:
        return fact_keys(self.source, self.links, *self.when)

    def _rows(self, mask: Tensor) -> Tensor:
        return self.order[mask[self.order]]

    def _targets(self, graph: Graph, rows: Tensor) -> dict[str, Tensor | None]:
        return {
            "pair_index": self.ends_in(graph, rows),
            "pair_type": self.links.relation[rows],
            "pair_attr": None if self.features is None else self.features[rows],
            "y": self.labels.values[rows],
        }

    def _batch(self, graph: Graph, view: View, rows: Tensor) -> Graph:
        return graph.replace(**self._targets(graph, rows), **self.known(graph, view))

    def _period(
        self,
        graph: Graph,
        view: View,
        rows: Tensor,
        holds_targets: bool,
        size: int | None,
        periods: int,
    ) -> Period:
        known = self.known(graph, view)
        known_keys = pair_keys(known["known_index"], graph.num_nodes)

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            targets = self._targets(graph, rows[chunk])
            if not holds_targets:
                return graph.replace(**targets, **known)
            pairs = self.ends_in(graph, rows[chunk])
            other = ~ops.contains(pair_keys(pairs, graph.num_nodes).unique(), known_keys)
            shown = {"known_index": known["known_index"][:, other]}
            shown["known_y"] = known["known_y"][other]
            return without_links(graph, pairs).replace(**targets, **shown)

        return Period(len(rows), size or usual_size(len(rows), periods), batch)
