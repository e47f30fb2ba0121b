"""The shape of data that is a single graph."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.data.assembly import Assembly, has_recorded_nodes, node_record
from zoo.data.base import DataModule, Stage, Target
from zoo.data.batches import Batches
from zoo.data.cache import with_prepared
from zoo.data.ids import Ids
from zoo.data.links.asked import PairTable
from zoo.data.links.edge_units import EdgeUnits
from zoo.data.links.link_units import LinkUnits
from zoo.data.links.units import PairUnits
from zoo.data.loader import Loader
from zoo.data.node_batches import node_batches
from zoo.data.node_units import NodeUnits
from zoo.data.rewiring import Rewiring
from zoo.data.sampling.plan import Plan, Sampler, Sampling, memory_of, require_metis, settled
from zoo.data.sampling.storage import map_structure
from zoo.data.scaling import Scaling
from zoo.data.source import RawGraph
from zoo.data.structure_features import Structure
from zoo.data.tables.reading import Readable, read_table
from zoo.data.tables.roles import find_ends
from zoo.data.tables.table import Dialect
from zoo.data.units import SplitRule, Units
from zoo.data.unlabelled_units import ClusterUnits, UnlabelledUnits
from zoo.data.view import WHOLE, View
from zoo.errors import UserError, some, unknown
from zoo.graph import Graph, GraphInfo, Needs
from zoo.notices import tell
from zoo.ops import lasting, send
from zoo.options import Count, DropRate, Size

SPLITS = ("public", "random", "kfold", "time", "group")


class OneGraph(DataModule):
    """A single graph. A subclass supplies it in `load`.

    Args:
        split: `public` (the dataset's own), `random` (stratified) or `kfold`. By default the
            dataset's own where it has one, and otherwise random.
        split_index: Which of the dataset's own splits, which fold, or which random draw.
        val_size: The share to validate on, where the split is made here: by default 0.2 of the
            labelled nodes, 0.05 of the links, or 0.1 of links that are split by time.
        test_size: The share to test on: by default 0.2, or 0.1 of links that are not split by time.
        folds: How many folds `kfold` makes.
        scaling: Give each row of features unit `l1` or `l2` norm, or each column a `standard` or
            `minmax` range. `tfidf` weighs each column by its rarity, and then takes `l2`.
        svd: Reduce the features to so many components before scaling.
        structure: Features to compute from the edges. By default none, unless the nodes have no
            others. `community`, `spectral` and `node2vec` cannot be computed for later nodes.
        knn: Link each node to so many whose features are most like its own.
        rewire: Add edges for information that must travel far: `shortcuts` to random nodes of the
            same component, or `diffusion` from those with the highest personalised PageRank.
        rewire_edges: How many for each node.
        batch_size: How many nodes or pairs a training step is about; for `cluster`, how many nodes
            it holds. With no sampler, nodes come with their exact neighbourhoods.
        labels_per_class: Train on only so many nodes of each class.
        sampler: Train on the `whole` graph, or on samples: `neighbour`, `saint` (GraphSAINT) or
            `cluster` (Cluster-GCN). By default chosen by the graph's size and the memory.
        fanout: For `neighbour`, how many of a node's edges to draw at each hop; -1 takes all. By
            default 15, 10 and then 5.
        sample_by_weight: Draw them in proportion to their weights.
        sampled_evaluation: Also score nodes on such samples, and not exactly.
        walk_length: For `saint`, how many steps to walk from each node that a batch is about.
        cluster_size: For `cluster`, about how many nodes each has.
        workers: Threads that make batches ahead of training. By default 4, and none on the CPU.
    """

    units: Units

    def __init__(
        self,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate | None = None,
        test_size: DropRate | None = None,
        folds: Size = 5,
        scaling: Scaling | None = None,
        svd: Size | None = None,
        structure: list[Structure] | Structure | None = None,
        knn: Size | None = None,
        rewire: Rewiring | None = None,
        rewire_edges: Size = 4,
        batch_size: Size | None = None,
        labels_per_class: Size | None = None,
        sampler: Sampler | None = None,
        fanout: list[int] | int | None = None,
        sample_by_weight: bool = False,
        sampled_evaluation: bool = False,
        walk_length: Size = 2,
        cluster_size: Size = 250,
        workers: Count | None = None,
    ) -> None:
        super().__init__()
        if folds < 2:
            raise UserError("folds must be 2 or more.")
        if split not in (None, *SPLITS):
            raise unknown("split", str(split), SPLITS)
        self.split, self.split_index, self.folds = split, split_index, folds
        self.val_size, self.test_size, self.batch_size = val_size, test_size, batch_size
        structures = [structure] if isinstance(structure, str) else structure
        self.assembly = Assembly(scaling, svd, structures, knn, rewire, rewire_edges)
        # The nodes to predict for, or None for all.
        self.selected: Tensor | None = None
        fanout = [fanout] if isinstance(fanout, int) else fanout
        if fanout is not None and (not fanout or any(n == 0 or n < -1 for n in fanout)):
            raise UserError("fanout needs a count above 0 for each hop, or -1 for all the edges.")
        if fanout or sample_by_weight or sampled_evaluation:
            if sampler not in (None, "neighbour"):
                raise UserError(
                    "fanout, sample_by_weight and sampled_evaluation are the neighbour sampler's."
                )
            sampler = "neighbour"
        self.labels_per_class, self.sampler, self.workers = labels_per_class, sampler, workers
        self.sampling = Sampling(
            fanout, sample_by_weight, walk_length, cluster_size, sampled_evaluation
        )
        self.planned = Plan()
        self._prepared: dict[View, Graph] = {}
        self._loaders: dict[Stage, Batches] = {}

    def load(self) -> RawGraph:
        raise NotImplementedError

    @cached_property
    def source(self) -> RawGraph:
        return self.load()

    @cached_property
    def ids(self) -> Ids:
        return self.source.ids or Ids.counting(self.source.num_nodes)

    @property
    def graph(self) -> Graph:
        """The whole graph, with its features encoded."""
        return self.graph_at(WHOLE)

    @property
    def rule(self) -> SplitRule:
        sizes = (self.val_size, self.test_size, self.labels_per_class)
        return SplitRule(self.split, self.split_index, self.folds, *sizes)

    def source_settings(self) -> dict[str, Any]:
        return self.settings_beyond(OneGraph)

    def read_pairs(self, file: Readable) -> PairTable:
        """Pairs to score: their ends come first, and then any relation."""
        table = read_table(file, "pairs", Dialect(), is_id=self.ids.includes)
        ends = find_ends(table, is_id=self.ids.includes)
        later = [*table.columns][[*table.columns].index(ends[1]) + 1 :]
        return PairTable(table, ends, next(iter(later), None))

    def bind_anew(
        self, units: str, target: Target | None, classes: tuple[str, ...], split: bool
    ) -> GraphInfo:
        if self.fitted and "identity" not in self.fitted:
            raise UserError("This model was not trained on one graph.")
        if self.sampler == "cluster" and not self.fitted:
            require_metis()
        self.planned, self._prepared, self._loaders = Plan(), {}, {}
        self._purpose = (units, split)
        self._graphs: dict[View, Graph] = {}
        self.units = self.make_units(units, target, classes, split)
        self.fingerprint = self.units.fingerprint
        # Transforms are fitted on the first graph that is made, so training's must come first.
        training = self.graph_at(self.units.views["train"])
        info = _describe(self.graph_at(self.units.views["test"]))
        counts: tuple[int, ...] = (training.num_edges,) * bool(training.num_edges)
        if "edge_type" in training:
            counts = tuple(training.edge_type.bincount(minlength=info.num_relations).tolist())
        facts = {"featureless": self.fitted["featureless"], "relation_counts": counts}
        return replace(info, **facts, **self.units.describe())

    def plan(self, needs: Needs) -> None:
        (units, trains), graph = self._purpose, self.graph_at(self.units.views["test"])
        asked = Plan(needs, self.batch_size, self.sampling, self.sampler)
        plan = settled(asked, graph, units, memory_of(self.device), trains)
        if self._cuts_neighbourhoods(needs) and needs.hops is None and not self.sampler:
            raise UserError("This model looks at the whole graph at once. Leave out batch_size.")
        self.refuse_shared_method(needs)
        in_batches = isinstance(self.units, NodeUnits) and (self.batch_size or needs.selective)
        if not (plan.sampler or in_batches) or units == "clusters":
            self.refuse_devices("Each device would repeat the same work, unless it is sampled.")
        if plan != self.planned:
            self.planned, self._prepared, self._loaders = plan, {}, {}
            if plan.sampler:
                # So that the run's config repeats the choice on any machine.
                self.arguments["sampler"] = plan.sampler

    def _cuts_neighbourhoods(self, needs: Needs) -> bool:
        return bool(self.batch_size) and isinstance(self.units, NodeUnits) and not needs.selective

    def _tell_choice(self) -> None:
        graph, sampler = self.graph_at(self.units.views["train"]), self.planned.sampler
        size = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
        tell(f"Training with the {sampler} sampler, which suits {size} in this memory.")

    def train_dataloader(self) -> Iterable[Graph]:
        if self.sampler is None and self.planned.sampler:
            self._tell_choice()
        return Loader(self.batches("train"), self.trainer, self.workers)

    def predict_dataloader(self) -> Iterable[Graph]:
        nodes = torch.arange(self.source.num_nodes) if self.selected is None else self.selected
        size = self.batch_size if isinstance(self.units, NodeUnits) else None
        return node_batches(
            self.prepared(WHOLE), nodes, None, replace(self.planned, batch_size=size)
        )

    def summary(self) -> list[str]:
        source, units = self.source, self.units
        if source.ids is None:
            return []
        graph, types = self.graph_at(units.views["test"]), source.ids.by_type
        kinds = [f"{len(ids):,} {kind}" for kind, ids in types.items() if len(types) > 1]
        counts = [f"{source.num_nodes:,} nodes" + (f" ({some(kinds)})" if kinds else "")]
        counts.append(f"{graph.num_edges:,} edges, counting each direction")
        if len(relations := self.fitted.get("relations", [])) > 1:
            counts.append(f"{len(relations):,} relations")
        parts = getattr(units, "targets", None) or getattr(units, "parts", {})
        return [f"The graph has {', '.join(counts)}.", *self.split_summary(parts)]

    def training_labels(self) -> Tensor:
        return self.units.training_labels(self.graph_at)

    def supervised(self) -> dict[str, Any]:
        return self.units.record()

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        self.units.refuse_leak(earlier)

    def has_fitted_nodes(self) -> bool:
        return has_recorded_nodes(self.source, self.fitted)

    def adopt_fitted(self) -> None:
        self.fitted.update(node_record(self.source))

    def graph_at(self, view: View) -> Graph:
        """What a view shows, with its features encoded."""
        if view not in self._graphs:
            settings, usual = self.source_settings(), self.units.structure
            with lasting():
                graph = self.assembly.graph(self.source, settings, self.fitted, view, usual)
            self._graphs[view] = graph
        return self._graphs[view]

    def prepared(self, view: View) -> Graph:
        """The same, with what the model prepares."""
        if view not in self._prepared:
            plan = self.planned
            graph = with_prepared(self.graph_at(view), plan.needs)
            if plan.sampler or plan.sweeps:
                map_structure(graph)
            self._prepared[view] = graph
        return self._prepared[view]

    def whole(self, device: torch.device) -> Graph:
        """The whole graph, for a task on pairs to encode."""
        view = WHOLE
        if isinstance(self.units, PairUnits) and not self.planned.needs.takes_steps:
            # It hides nothing, but marks which edges are links, as training's graph did.
            view = View(hidden=torch.zeros(len(self.units.links), dtype=torch.bool))
        return send(self.prepared(view).replace(sweep=self.planned.sweeps or None), device)

    def make_units(
        self, units: str, target: Target | None, classes: tuple[str, ...], split: bool
    ) -> Units:
        rule = self.rule
        if units == "nodes":
            return NodeUnits(self.source, rule, target if split else None, classes)
        if units.startswith("unlabelled") and split:
            links = LinkUnits(self.source, rule) if units == "unlabelled links" else None
            return UnlabelledUnits(self.source, rule, links)
        if units == "clusters" and split:
            return ClusterUnits(self.source, rule, classes)
        if units == "clusters" or units.startswith("unlabelled"):
            return NodeUnits(self.source, rule, None, classes)
        if units == "links":
            return LinkUnits(self.source, rule) if split else PairUnits(self.source)
        if units == "edges" and target is not None:
            return EdgeUnits(self.source, rule if split else None, target, classes, self.fitted)
        raise UserError(f"{self.title} is one graph; it cannot serve a task on {units}.")

    def batches(self, stage: Stage) -> Batches:
        if stage not in self._loaders:
            with lasting():
                self._loaders[stage] = self.units.batches(stage, self.prepared, self.planned)
        return self._loaders[stage]


def _describe(graph: Graph) -> GraphInfo:
    def count(name: str, default: int) -> int:
        return int(graph[name].max()) + 1 if name in graph and len(graph[name]) else default

    return GraphInfo(
        num_node_features=graph.num_node_features,
        num_nodes=graph.num_nodes,
        num_edge_features=graph.num_edge_features,
        num_relations=graph.get("num_relations") or count("edge_type", 0),
        num_node_types=count("node_type", 1),
        weighted=graph.edge_weight is not None,
    )
