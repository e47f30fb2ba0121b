"""The graphs of a set as examples, or the nodes of those graphs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.cache import fingerprint
from zoo.data.examples import leaks, splits
from zoo.data.examples.base import Examples, Question
from zoo.data.examples.selection import Selection, listed_ids
from zoo.data.examples.splits import SplitRule
from zoo.data.labels import Labels
from zoo.data.samplers.batches import Batches, Chunks
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.packed import Packed
from zoo.data.source import RawSet
from zoo.data.stages import STAGES, Fitted, Split, Stage, Target
from zoo.data.transforms.base import Transforms
from zoo.errors import UserError
from zoo.graph import Graph

# Evaluation keeps no gradients, so it can take more at once.
_EVALUATION_FACTOR = 4
_WORDS = ("all", "unlabelled")


class GraphExamples(Examples):
    what = "graphs"
    options: tuple[str, ...] = ("select", "nearest")
    source: RawSet
    labels: Labels

    def __init__(self, source: RawSet, question: Question, rule: SplitRule) -> None:
        super().__init__(source, question)
        if question.target is not None and question.split:
            self.labels = self.read_labels(question.target).numbered_as(question.classes)
            self.labels.refuse_blank()
            self.parts = self.split(rule)
            self.refuse_empty()
            self.fingerprint = fingerprint(source.identity, self.labels.values, self.parts)

    def read_labels(self, target: Target) -> Labels:
        return self.source.read_labels(target)

    def split(self, rule: SplitRule) -> Split:
        source, labels = self.source, self.labels
        known = (labels.known & (source.sizes > 0)).nonzero()[:, 0]
        parts = splits.divided(known, labels.strata, rule, source)
        return parts if source.twins is None else splits.without_twins(parts, source.twins)

    def graphs_of(self, rows: Tensor) -> Tensor:
        return rows

    def training_nodes(self) -> Tensor:
        """A mask of the nodes that transforms may be fitted on."""
        chosen = torch.full_like(sizes := self.source.sizes, not self.parts, dtype=torch.bool)
        if self.parts:
            chosen[self.graphs_of(self.parts["train"])] = True
        return chosen.repeat_interleave(sizes)

    def fit_columns(self) -> Fitted:
        return self.source.fit(self.training_nodes())

    def describe(self, transforms: Transforms) -> dict[str, Any]:
        count = len(self.graphs_of(self.parts["train"])) if self.parts else 0
        return super().describe(transforms) | {"num_graphs": count}

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        return self.chunks(self.parts[stage], self.labels.values, feed, stage == "train")

    def batches_of(self, rows: Tensor, feed: Feed) -> Iterable[Graph]:
        return self.chunks(rows, None, feed, training=False)

    def chunks(self, rows: Tensor, labels: Tensor | None, feed: Feed, training: bool) -> Batches:
        packed = feed.graph().derived(Packed.of)

        def batch(chunk: Tensor) -> Graph:
            cut = packed[chunk]
            cut["y"] = None if labels is None else labels[chunk]
            return cut

        return Chunks(rows, _size(feed, training), batch, training)

    def record(self) -> dict[str, Any]:
        return {"units": "graphs"} | leaks.record(self.source, self.labels, self.parts)

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        if earlier.get("units") != "graphs":
            return None
        return leaks.shared_keys(self.source, self.labels, self.parts, earlier)

    def select(self, selection: Selection, transforms: Transforms) -> Tensor:
        names = self.source.names()["id"]
        if not isinstance(selection, str) or selection not in _WORDS:
            chosen = listed_ids(names, selection, _WORDS, self.source.id_names())
            return self.rows_of(chosen).nonzero()[:, 0]
        if selection == "all" or self.question.target is None:
            return self.rows_of(torch.ones(len(names), dtype=torch.bool)).nonzero()[:, 0]
        return (~self.read_labels(self.question.target).known).nonzero()[:, 0]

    def rows_of(self, graphs: Tensor) -> Tensor:
        """From a value for each graph, one for each row."""
        return graphs

    def is_readable(self, rows: Tensor) -> Tensor:
        return self.rows_of(self.source.sizes > 0)[rows]

    def names(self, rows: Tensor) -> dict[str, pa.Array]:
        return {name: text.take(rows.numpy()) for name, text in self.source.names().items()}


class SetNodeExamples(GraphExamples):
    """The nodes of many graphs. Unless they have their own split, whole graphs are held out."""

    what = "nodes"
    options = ("select",)

    def read_labels(self, target: Target) -> Labels:
        return self.source.read_node_labels(target)

    def split(self, rule: SplitRule) -> Split:
        source, labels = self.source, self.labels
        known = labels.known.nonzero()[:, 0]
        if rule.name in (None, "public") and (own := source.node_splits()):
            return splits.given_split(own, rule.index, known, labels.strata, rule.sizes()[0])
        graphs = self.graphs_of(known)
        # With few graphs, a tenth of them would be none.
        val, test = (max(size, 1 / len(graphs)) for size in rule.sizes())
        if len(graphs) < len(STAGES) and not source.own_splits():
            raise UserError("Whole graphs are held out, so it takes three with labels, or masks.")
        rule = replace(rule, val_size=val, test_size=test)
        parts = splits.divided(graphs, torch.zeros(len(source.sizes)), rule, source)
        part = self.rows_of(splits.numbered(parts, len(source.sizes)))[known]
        return {stage: known[part == number] for number, stage in enumerate(STAGES)}

    def rows_of(self, graphs: Tensor) -> Tensor:
        return graphs.repeat_interleave(self.source.sizes)

    def graphs_of(self, rows: Tensor) -> Tensor:
        graphs: Tensor = torch.repeat_interleave(self.source.sizes)[rows].unique()
        return graphs

    def chunks(self, rows: Tensor, labels: Tensor | None, feed: Feed, training: bool) -> Batches:
        graph, graphs = feed.graph(), self.graphs_of(rows)
        packed, is_target = (
            graph.derived(Packed.of),
            torch.zeros_like(graph.batch, dtype=torch.bool),
        )
        is_target[rows] = True

        def batch(chunk: Tensor) -> Graph:
            cut = packed[chunk]
            nodes = (graph.ptr[chunk] - cut.ptr[:-1])[cut.batch] + torch.arange(cut.num_nodes)
            targets = is_target[nodes].nonzero()[:, 0]
            y = None if labels is None else labels[nodes[targets]]
            return cut.replace(target_index=targets, y=y)

        # A method on nodes is fitted once.
        size = _size(feed, training) if feed.plan.needs.takes_steps else len(graphs)
        return Chunks(graphs, size, batch, training)

    def record(self) -> dict[str, Any]:
        return {"units": "nodes of graphs", "nodes": self._keys()}

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        return (self._keys(), earlier["nodes"]) if "nodes" in earlier else None

    def names(self, rows: Tensor) -> dict[str, pa.Array]:
        """The graph's id, and the node's number within it."""
        graph, number = self.source.node_places()
        return super().names(graph[rows]) | {"node": pa.array(number[rows].numpy())}

    def _keys(self) -> Split:
        """Less those that an earlier part has too, as copies of a graph do."""
        keys = self.source.node_keys()
        return leaks.first_seen({stage: keys[rows] for stage, rows in self.parts.items()})


def _size(feed: Feed, training: bool) -> int:
    return (feed.plan.batch_size or 1) * (1 if training else _EVALUATION_FACTOR)
