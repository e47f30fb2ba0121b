"""What all the examples within one graph share. Their vectors are always those of nodes."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.examples.base import Examples
from zoo.data.examples.selection import Selection, select_nodes
from zoo.data.samplers.choice import settled
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.samplers.whole import Whole
from zoo.data.source import RawGraph
from zoo.data.stages import Fitted
from zoo.data.transforms.base import Transforms
from zoo.data.transforms.one_graph import Usual
from zoo.data.view import WHOLE, GraphAt, View
from zoo.graph import Graph


class OneGraphExamples(Examples):
    """`structure` has the features to compute from the edges, unless the user names others."""

    source: RawGraph
    structure: Usual = ([], [])

    def fit_columns(self) -> Fitted:
        return self.source.fit(self.views["train"])

    def plan(self, asked: Plan, graph_at: GraphAt) -> Plan:
        question = self.question
        return settled(asked, graph_at(self.views["test"]), question.units, question.split)

    def is_batched(self, plan: Plan) -> bool:
        return bool(plan.sampler)

    def whole(self, feed: Feed) -> Graph:
        """The whole graph, for a task on pairs to encode."""
        return feed.graph(self.whole_view(feed.plan)).replace(sweep=feed.plan.sweeps or None)

    def whole_view(self, plan: Plan) -> View:
        return WHOLE

    def select(self, selection: Selection, transforms: Transforms) -> Tensor:
        target = self.question.target if self.question.units == "nodes" else None
        wants_new = isinstance(selection, str) and selection == "new"
        trained = transforms.trained_ids() if wants_new else None
        return select_nodes(self.source, selection, trained, target)

    def names(self, rows: Tensor) -> dict[str, pa.Array]:
        return self.source.node_ids.columns(rows)

    def batches_of(self, rows: Tensor, feed: Feed) -> Iterable[Graph]:
        # A batch size counts pairs, unless the examples are nodes.
        size = feed.plan.batch_size if self.what == "nodes" else None
        plan = replace(feed.plan, batch_size=size)
        return Whole(feed.graph(), rows[None], plan).over_nodes(None, training=False)

    def places(self, graph: Graph, nodes: Tensor) -> Tensor:
        """Where some of the source's nodes are in the graph of a view."""
        return torch.searchsorted(graph.n_id, nodes)
