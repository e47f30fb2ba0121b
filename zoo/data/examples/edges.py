"""Labelled edges as the examples of edge classification and regression."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from zoo import ops
from zoo.data.asked import PairTable
from zoo.data.examples import link_leaks
from zoo.data.examples.base import Question
from zoo.data.examples.link_splits import split_links
from zoo.data.examples.pairs import PairExamples, fact_keys
from zoo.data.examples.splits import SplitRule
from zoo.data.labels import Labels
from zoo.data.links import joint_keys, pair_keys
from zoo.data.samplers.batches import Batches, Once, Period, Shuffled
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.pairs import usual_size, without_links
from zoo.data.source import RawGraph
from zoo.data.stages import STAGES, Split, Stage
from zoo.data.transforms.base import Transforms
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.notices import tell

_EDGES_AT_ONCE = 1 << 20
_Attributes = dict[str, Tensor | None]


class EdgeExamples(PairExamples):
    """Each labelled row is an example.

    A batch carries the labels that its graph shows, as `known_y` of the pairs `known_index`.
    """

    what = "edges"
    labels: Labels

    def __init__(self, source: RawGraph, question: Question, rule: SplitRule) -> None:
        super().__init__(source, question)
        assert question.target is not None
        links, labels = self.links, source.read_link_labels(question.target)
        self.labels = labels = labels.numbered_as(question.classes)
        self.when = [] if links.time is None else [links.time]
        # In an order that the file's is not.
        values = labels.values.view(len(links), -1).nan_to_num(-torch.inf).T
        self.order = joint_keys(links.link, *self.when, *values).argsort(stable=True)
        if question.split:
            labels.refuse_blank()
            split = split_links(links, rule, labels.known, joint_keys(links.link, *self.when))
            targets = {stage: self._rows(split.targets[stage]) for stage in STAGES}
            self.hold_out(split, targets, labels.values.movedim(0, -1))

    def describe(self, transforms: Transforms) -> dict[str, Any]:
        features = self.source.link_features(transforms.columns)
        width = 0 if features is None else features.size(1)
        return super().describe(transforms) | {"num_pair_features": width}

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        needs, features = feed.plan.needs.pairs, self.source.link_features(feed.transforms.columns)

        def targets(graph: Graph, rows: Tensor) -> _Attributes:
            return {
                "pair_index": self.ends_in(graph, rows),
                "pair_type": self.links.relation[rows],
                "pair_attr": None if features is None else features[rows],
                "y": self.labels.values[rows],
            }

        if stage != "train" or needs is None:
            graph = self._shown(feed, self.views[stage])
            return Once(lambda: graph.replace(**targets(graph, self.parts[stage])))
        periods = list(self.periods(True, needs.fixed_folds))
        return Shuffled(
            [
                Period(
                    len(rows),
                    feed.plan.batch_size or usual_size(len(rows), len(periods)),
                    _batch_maker(self._shown(feed, view), targets, rows, holds),
                )
                for view, rows, holds in periods
            ]
        )

    def to_predict(self, feed: Feed, asked: PairTable | None = None) -> Iterator[Graph]:
        """For a table of pairs, or else for the rows with a blank label."""
        if asked is not None:
            pairs, relation = asked.numbered(self.source.node_ids, self.links.relations)
            features = asked.features
        elif len(rows := (~self.labels.known).nonzero()[:, 0]):
            pairs, relation = self.links.as_given[:, rows], self.links.relation[rows]
            features = self.source.link_features(feed.transforms.columns)
            features = None if features is None else features[rows]
        else:
            raise UserError(
                "Every edge has a label. Give --pairs FILE, or leave some labels blank."
            )
        graph = self._shown(feed, self._view_to_predict(pairs, dated=asked is None))
        for rows in torch.arange(len(relation)).split(_EDGES_AT_ONCE):
            own = None if features is None else features[rows]
            yield graph.replace(pair_index=pairs[:, rows], pair_type=relation[rows], pair_attr=own)

    def _view_to_predict(self, pairs: Tensor, dated: bool) -> View:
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

    def _shown(self, feed: Feed, view: View) -> Graph:
        """A view's graph, with the labels that it shows."""
        assert view.hidden is not None
        graph, rows = feed.graph(view), self._rows(self.labels.known & ~view.hidden)
        return graph.replace(
            known_index=self.ends_in(graph, rows), known_y=self.labels.values[rows]
        )

    def record(self) -> dict[str, Any]:
        return super().record() | {"labels": self._sampled(self._keys())}

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        is_same = "labels" in earlier and link_leaks.is_same_graph(self.source, earlier)
        return self._shared(self._keys(), earlier, "labels") if is_same else None

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        super().refuse_leak(earlier)
        if "until" in earlier:
            link_leaks.refuse_future(self.source, self.views["train"], earlier)

    def _keys(self) -> Tensor:
        return fact_keys(self.source, self.links, *self.when)

    def _rows(self, mask: Tensor) -> Tensor:
        return self.order[mask[self.order]]


def _batch_maker(
    graph: Graph, targets: Callable[[Graph, Tensor], _Attributes], rows: Tensor, holds_them: bool
) -> Callable[[Tensor, torch.Generator], Graph]:
    """If the graph holds these rows, each batch loses its own edges and their labels."""
    known_keys = pair_keys(graph.known_index, graph.num_nodes)

    def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
        asked: Any = targets(graph, rows[chunk])
        if not holds_them:
            return graph.replace(**asked)
        other = ~ops.contains(pair_keys(asked["pair_index"], graph.num_nodes).unique(), known_keys)
        shown = {"known_index": graph.known_index[:, other], "known_y": graph.known_y[other]}
        return without_links(graph, asked["pair_index"]).replace(**asked, **shown)

    return batch
