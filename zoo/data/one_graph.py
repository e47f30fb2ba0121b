"""The shape of data that is a single graph."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.data import leaks, splits
from zoo.data.assembly import Assembly, has_recorded_nodes, node_record
from zoo.data.base import STAGES, DataModule, Fitted, Stage, Target
from zoo.data.batches import NodeBatches
from zoo.data.cache import fingerprint
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.rewiring import Rewiring
from zoo.data.scaling import Scaling
from zoo.data.source import RawGraph
from zoo.data.structure_features import Structure
from zoo.errors import UserError, unknown
from zoo.graph import Graph, GraphInfo, Needs
from zoo.ops import lasting
from zoo.options import Count, DropRate, Size
from zoo.registry import parameters

SPLITS = ("public", "random", "kfold", "time", "group")


class OneGraph(DataModule):
    """A single graph. A subclass supplies it in `load`.

    Args:
        split: `public` (the dataset's own), `random` (stratified) or `kfold`. By default the
            dataset's own where it has one, and otherwise random.
        split_index: Which of the dataset's own splits, which fold, or which random draw.
        val_size: The share of the labelled nodes to validate on, where the split is made here.
        test_size: The share to test on.
        folds: How many folds `kfold` makes.
        scaling: Give each row of features unit `l1` or `l2` norm, or each column a `standard` or
            `minmax` range.
        svd: Reduce the features to so many components before scaling.
        structure: Features to compute from the edges. By default none, unless the nodes have no
            others. Only `degree` and `pagerank` can be computed for nodes that come later.
        knn: Link each node to so many whose features are most like its own.
        rewire: Add edges for information that must travel far: `shortcuts` to random nodes of the
            same component, or `diffusion` from those with the highest personalised PageRank.
        rewire_edges: How many for each node.
        batch_size: Work on the exact neighbourhoods of so many nodes at a time, not on all at once.
    """

    info: GraphInfo

    def __init__(
        self,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate = 0.2,
        test_size: DropRate = 0.2,
        folds: Size = 5,
        scaling: Scaling | None = None,
        svd: Size | None = None,
        structure: list[Structure] | Structure | None = None,
        knn: Size | None = None,
        rewire: Rewiring | None = None,
        rewire_edges: Size = 4,
        batch_size: Size | None = None,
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
        self._bound: tuple[Target | None, Fitted | None] | None = None
        self._needs: Needs | None = None
        self._prepared: dict[float | None, Graph] = {}
        self._loaders: dict[Stage, NodeBatches] = {}

    def load(self) -> RawGraph:
        raise NotImplementedError

    @cached_property
    def source(self) -> RawGraph:
        return self.load()

    @property
    def ids(self) -> Ids:
        return self.source.ids or Ids.counting(self.source.num_nodes)

    @property
    def graph(self) -> Graph:
        """The whole graph, with its features encoded."""
        return self._graph_at(None)

    def source_settings(self) -> dict[str, Any]:
        """The arguments that decide what `load` gives."""
        arguments, shared = self.spec["init_args"], parameters(OneGraph)
        return {name: value for name, value in arguments.items() if name not in shared}

    def share_source(self, pool: dict[str, Any]) -> str:
        key = repr([type(self), self.source_settings()])
        if key not in pool:
            pool[key] = self.source
        self.source = source = pool[key]
        labels = getattr(source, "labels", None)
        return fingerprint(source.identity, labels, source.own_splits())

    def bind(
        self,
        units: str,
        target: Target | None,
        fitted: Fitted | None = None,
        classes: tuple[str, ...] = (),
    ) -> GraphInfo:
        if units != "nodes":
            raise UserError(f"{self.title} is one graph; it cannot serve a task on {units}.")
        bound = self._bound
        if bound and bound[0] == target and (fitted is bound[1] or fitted is self.fitted):
            return self.info
        self._bound, self._needs = None, None
        self.fitted = {} if fitted is None else fitted
        self._graphs: dict[float | None, Graph] = {}
        self._until: dict[Stage, float] = {}
        labels = {}
        if target is not None:
            self.labels = self.source.read_labels(target).numbered_as(classes)
            self.parts = self._split(self.labels)
            self.fingerprint = fingerprint(self.source.identity, self.labels.values, self.parts)
            labels = {"label_kind": self.labels.kind, "label_names": self.labels.names}
        # Transforms are fitted on the first graph that is made, so training's must come first.
        self._graph_at(self._until.get("train"))
        self.info = replace(_describe(self.graph), **labels)  # type: ignore[arg-type]
        self._bound = (target, fitted)
        return self.info

    def plan(self, needs: Needs) -> None:
        if self.batch_size and needs.hops is None:
            raise UserError("This model looks at the whole graph at once. Leave out batch_size.")
        if self.trainer is not None and self.trainer.num_devices * self.trainer.num_nodes > 1:
            raise UserError("Each device would repeat the same work. Set --trainer.devices 1.")
        if needs != self._needs:
            self._needs, self._prepared, self._loaders = needs, {}, {}

    def train_dataloader(self) -> NodeBatches:
        return self._loader("train")

    def val_dataloader(self) -> NodeBatches:
        return self._loader("val")

    def test_dataloader(self) -> NodeBatches:
        return self._loader("test")

    def predict_dataloader(self) -> NodeBatches:
        nodes = torch.arange(self.source.num_nodes) if self.selected is None else self.selected
        return self._batches(nodes, None, None, training=False)

    def training_labels(self) -> Tensor:
        for stage in STAGES:
            self._part(stage)
        splits.tell_of_small_classes(self.labels, self.parts)
        return self.labels.values[self.parts["train"]]

    def supervised(self) -> dict[str, Any]:
        return leaks.record(self.source, self.labels, self.parts)

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        leaks.refuse(self.source, self.labels, self.parts, earlier)

    def has_fitted_nodes(self) -> bool:
        return has_recorded_nodes(self.source, self.fitted)

    def adopt_fitted(self) -> None:
        self.fitted.update(node_record(self.source))

    def _graph_at(self, until: float | None) -> Graph:
        if until not in self._graphs:
            settings = self.source_settings()
            with lasting():
                self._graphs[until] = self.assembly.graph(self.source, settings, self.fitted, until)
        return self._graphs[until]

    def _part(self, stage: Stage) -> Tensor:
        if not len(self.parts[stage]):
            raise UserError(
                f"The split leaves none of the {int(self.labels.known.sum())} labelled nodes for "
                f"{stage}. Label more nodes, or change the split."
            )
        return self.parts[stage]

    def _loader(self, stage: Stage) -> NodeBatches:
        if stage not in self._loaders:
            nodes, until = self._part(stage), self._until.get(stage)
            self._loaders[stage] = self._batches(nodes, self.labels.values, until, stage == "train")
        return self._loaders[stage]

    def _batches(
        self, nodes: Tensor, labels: Tensor | None, until: float | None, training: bool
    ) -> NodeBatches:
        needs, graph = self._needs or Needs(), self._graph_at(until)
        if until not in self._prepared:
            with lasting():
                prepared = graph.replace(**(needs.prepare(graph) if needs.prepare else {}))
                if self.trainer is not None and not self.batch_size:
                    # Moved here, so that the stages share one copy.
                    prepared = prepared.to(self.trainer.strategy.root_device)
            self._prepared[until] = prepared
        targets = torch.searchsorted(graph.n_id, nodes)
        labels = None if labels is None else labels[graph.n_id]
        return NodeBatches(self._prepared[until], targets, labels, needs, self.batch_size, training)

    def _split(self, labels: Labels) -> splits.Split:
        source, units = self.source, labels.known.nonzero()[:, 0]
        own, sizes = source.own_splits(), (self.val_size, self.test_size)
        strata = labels.values if labels.kind == "class" else torch.zeros(source.num_nodes)
        match self.split or ("public" if own else "time" if source.is_dated else "random"):
            case "random":
                return splits.random_split(units, strata[units], *sizes, self.split_index)
            case "kfold":
                fold = (self.folds, self.split_index, self.val_size)
                return splits.fold_split(units, strata[units], *fold)
            case "group":
                return splits.group_split(units, source.groups()[units], *sizes, self.split_index)
            case "time":
                parts, self._until = splits.time_split(units, source.times()[units], *sizes)
                return parts
        if not own:
            raise UserError(f"{self.title} has no split of its own. Use --data.split random.")
        return splits.given_split(own, self.split_index, units, strata, self.val_size)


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
