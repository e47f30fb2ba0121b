"""The shape of data that is a single graph."""

import itertools
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.data import splits
from zoo.data.base import STAGES, DataModule, Fitted, Stage, Target
from zoo.data.batches import NodeBatches
from zoo.data.labels import Labels, read_labels
from zoo.data.scaling import Scaling, apply_scaling, fit_scaling
from zoo.data.source import Source, fingerprint
from zoo.errors import UserError, unknown
from zoo.graph import Graph, GraphInfo, Needs
from zoo.ops import lasting
from zoo.options import Count, DropRate, Size
from zoo.registry import parameters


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
        batch_size: Size | None = None,
    ) -> None:
        super().__init__()
        if folds < 2:
            raise UserError("folds must be 2 or more.")
        self.split, self.split_index, self.folds = split, split_index, folds
        self.val_size, self.test_size = val_size, test_size
        self.scaling, self.svd, self.batch_size = scaling, svd, batch_size
        self._bound: tuple[Target | None, Fitted | None] | None = None
        self._needs: Needs | None = None
        self._loaders: dict[Stage, NodeBatches] = {}

    def load(self) -> Source:
        raise NotImplementedError

    @cached_property
    def source(self) -> Source:
        return self.load()

    def share_source(self, pool: dict[str, Any]) -> str:
        shared, arguments = parameters(OneGraph), self.spec["init_args"]
        key = repr([type(self), *(item for item in arguments.items() if item[0] not in shared)])
        if key not in pool:
            pool[key] = self.source
        self.source = pool[key]
        return fingerprint(self.source.identity, self.source.labels, self.source.splits)

    def bind(self, units: str, target: Target | None, fitted: Fitted | None = None) -> GraphInfo:
        if units != "nodes" or target is None:
            raise UserError(f"{self.title} is one graph; it cannot serve a task on {units}.")
        bound = self._bound
        if bound and bound[0] == target and (fitted is bound[1] or fitted is self.fitted):
            return self.info
        source = self.source
        raw = source.graph
        self.labels = read_labels(source.labels, source.label_names, raw.num_nodes, target)
        self.parts = self._split(self.labels)
        graph = raw.replace(n_id=torch.arange(raw.num_nodes))
        self.fitted = {} if fitted is None else fitted
        if raw.features is not None:
            if fitted is None:
                self.fitted["scaling"] = fit_scaling(raw.features, self.scaling, self.svd)
            graph["x"] = apply_scaling(raw.features, self.fitted["scaling"])
        self.graph, self.info = graph, _describe(graph, self.labels)
        self.fingerprint = fingerprint(self.source.identity, self.labels.values, self.parts)
        self._bound, self._needs = (target, fitted), None
        return self.info

    def plan(self, needs: Needs) -> None:
        if self.batch_size and needs.hops is None:
            raise UserError("This model looks at the whole graph at once. Leave out batch_size.")
        if self.trainer is not None and self.trainer.num_devices * self.trainer.num_nodes > 1:
            raise UserError("Each device would repeat the same work. Set --trainer.devices 1.")
        if needs == self._needs:
            return
        with lasting():
            prepared = needs.prepare(self.graph) if needs.prepare else {}
        graph = self.graph.replace(**prepared)
        if self.trainer is not None and not self.batch_size:
            # Moved here, so that the three stages share one copy.
            graph = graph.to(self.trainer.strategy.root_device)
        self._needs = needs
        self._loaders = {
            stage: NodeBatches(
                graph, nodes, self.labels.values, needs, self.batch_size, stage == "train"
            )
            for stage, nodes in self.parts.items()
        }

    def train_dataloader(self) -> NodeBatches:
        return self._loaders["train"]

    def val_dataloader(self) -> NodeBatches:
        return self._loaders["val"]

    def test_dataloader(self) -> NodeBatches:
        return self._loaders["test"]

    def training_labels(self) -> Tensor:
        return self.labels.values[self.parts["train"]]

    def supervised(self) -> dict[str, Any]:
        return {
            "graph": self.source.identity,
            "train": self.parts["train"],
            "val": self.parts["val"],
        }

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if earlier["graph"] != self.source.identity:
            return
        for used, held_out in itertools.combinations(STAGES, 2):
            if count := int(torch.isin(self.parts[held_out], earlier[used]).sum()):
                raise UserError(
                    f"{count} {held_out} nodes were in the {used} set of the run that made these "
                    "weights, so their score would be too good. Use that run's split."
                )

    def _split(self, labels: Labels) -> splits.Split:
        own, units = self.source.splits, labels.known.nonzero()[:, 0]
        strata = labels.values[units] if labels.kind == "class" else torch.zeros_like(units)
        match self.split or ("public" if own else "random"):
            case "public" if own:
                parts = splits.given_split(own, self.split_index, units)
            case "public":
                raise UserError(f"{self.title} has no split of its own. Use --data.split random.")
            case "random":
                sizes = (self.val_size, self.test_size)
                parts = splits.random_split(units, strata, *sizes, self.split_index)
            case "kfold":
                parts = splits.fold_split(
                    units, strata, self.folds, self.split_index, self.val_size
                )
            case other:
                raise unknown("split", other, ["public", "random", "kfold"])
        for stage in STAGES:
            if not len(parts[stage]):
                raise UserError(
                    f"The split leaves none of the {len(units)} labelled nodes for {stage}. "
                    "Label more nodes, or change the split."
                )
        return parts


def _describe(graph: Graph, labels: Labels) -> GraphInfo:
    def count(name: str, default: int) -> int:
        return int(graph[name].max()) + 1 if name in graph and len(graph[name]) else default

    return GraphInfo(
        num_node_features=graph.num_node_features,
        num_nodes=graph.num_nodes,
        num_edge_features=graph.num_edge_features,
        num_relations=count("edge_type", 0),
        num_node_types=count("node_type", 1),
        weighted=graph.edge_weight is not None,
        label_kind=labels.kind,
        label_names=labels.names,
    )
