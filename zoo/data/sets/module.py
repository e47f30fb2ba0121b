"""The shape of data that is many graphs."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from zoo.data import leaks, splits
from zoo.data.base import STAGES, DataModule, Fitted, Stage, Target
from zoo.data.batches import Batches
from zoo.data.cache import fingerprint, with_prepared
from zoo.data.labels import Labels
from zoo.data.scaling import side_by_side
from zoo.data.sets.packed import Packed, graph_batches
from zoo.data.sets.source import RawSet
from zoo.data.sets.structure import SetStructure, structure_features
from zoo.errors import UserError, unknown
from zoo.graph import Graph, GraphInfo, Needs
from zoo.notices import tell
from zoo.ops import lasting
from zoo.options import Count, DropRate, Size

SPLITS = ("public", "random", "kfold", "scaffold", "group")

# Evaluation keeps no gradients, so it can take more at once.
_EVALUATION_FACTOR = 4
# Their cost grows with the square of a graph's size.
_CYCLES_UP_TO = 1_000
# Narrower features are cut into batches faster when they are dense.
SPARSE_FROM = 256


class GraphSet(DataModule):
    """Many graphs. A subclass supplies them in `load`.

    Args:
        split: `random` or `kfold` (both stratified), `scaffold` or `group`. By default the data's
            own, or by group if it has groups, by scaffold for molecules, and otherwise random.
        split_index: Which fold, or which random draw.
        val_size: The share of the labelled graphs to validate on.
        test_size: The share to test on, unless there are folds.
        folds: How many folds `kfold` makes.
        structure: Features to add to every node: its `degree`, and `cycles`, its chances of being
            back after a few random steps. By default `cycles`, if no graph has over 1,000 nodes.
            Nodes with no features always get their degree.
        batch_size: How many graphs a training step takes.
    """

    def __init__(
        self,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate = 0.1,
        test_size: DropRate = 0.1,
        folds: Size = 10,
        structure: list[SetStructure] | SetStructure | None = None,
        batch_size: Size = 64,
    ) -> None:
        super().__init__()
        if folds < 2:
            raise UserError("folds must be 2 or more.")
        if split not in (None, *SPLITS):
            raise unknown("split", str(split), SPLITS)
        self.split, self.split_index, self.folds = split, split_index, folds
        self.val_size, self.test_size, self.batch_size = val_size, test_size, batch_size
        self.structure = [structure] if isinstance(structure, str) else structure
        # The graphs to predict for, or None for all that could be read.
        self.selected: Tensor | None = None
        self._needs: Needs | None = None

    def load(self) -> RawSet:
        raise NotImplementedError

    @cached_property
    def source(self) -> RawSet:
        return self.load()

    def source_settings(self) -> dict[str, Any]:
        return self.settings_beyond(GraphSet)

    def bind_anew(
        self, units: str, target: Target | None, classes: tuple[str, ...], split: bool
    ) -> GraphInfo:
        if units != "graphs":
            raise UserError(f"{self.title} is many graphs; it cannot serve a task on {units}.")
        source, self._needs = self.source, None
        labels: dict[str, Any] = {}
        training = source.sizes > 0
        if target is not None and split:
            self.labels = source.read_labels(target).numbered_as(classes)
            self.labels.refuse_blank()
            self.parts = self._split(self.labels)
            self.fingerprint = fingerprint(source.identity, self.labels.values, self.parts)
            training = torch.zeros_like(training).index_fill_(0, self.parts["train"], True)
            labels = {"label_kind": self.labels.kind, "label_names": self.labels.names}
            labels["num_graphs"] = len(self.parts["train"])
        with lasting():
            graph = self._assemble(self.fitted, training.repeat_interleave(source.sizes))
        self._packed = self.packed = Packed.of(graph, source.sizes)
        return GraphInfo(
            graph.num_node_features,
            num_edge_features=graph.num_edge_features,
            weighted=graph.edge_weight is not None,
            featureless=self.fitted["featureless"],
            **labels,
        )

    def plan(self, needs: Needs) -> None:
        self.refuse_shared_method(needs)
        if needs != self._needs:
            self._needs, owner = needs, torch.repeat_interleave(self.source.sizes)
            if needs.prepare and not hasattr(needs.prepare, "is_batchwise"):
                needs = replace(needs, prepare=partial(self._packed.prepare_each, needs.prepare))
            prepared = with_prepared(self._packed.graph.replace(batch=owner), needs)
            self.packed = Packed(prepared.replace(batch=None).contiguous(), self._packed.borders)

    def predict_dataloader(self) -> Batches:
        graphs = self.source.sizes.nonzero()[:, 0] if self.selected is None else self.selected
        return graph_batches(self.packed, graphs, None, _EVALUATION_FACTOR * self.batch_size, False)

    def training_labels(self) -> Tensor:
        splits.tell_of_small_classes(self.labels, self.parts, "graphs")
        return self.labels.values[self.parts["train"]]

    def summary(self) -> list[str]:
        graph, count = self._packed.graph, int((self.source.sizes > 0).sum())
        sizes = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges, counting each direction"
        return [f"The {count:,} graphs have {sizes}.", *self.split_summary(self.parts)]

    def supervised(self) -> dict[str, Any]:
        return {"units": "graphs"} | leaks.record(self.source, self.labels, self.parts)

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if earlier.get("units") == "graphs":
            leaks.refuse(self.source, self.labels, self.parts, earlier, "graphs")

    def has_fitted_nodes(self) -> bool:
        return False

    def batches(self, stage: Stage) -> Batches:
        size = self.batch_size * (1 if stage == "train" else _EVALUATION_FACTOR)
        return graph_batches(
            self.packed, self.parts[stage], self.labels.values, size, stage == "train"
        )

    def _assemble(self, fitted: Fitted, training: Tensor) -> Graph:
        if fitted and fitted.get("shape") != "graphs":
            raise UserError("This model was not trained on a set of graphs.")
        graph, first = self.source.graph(fitted, training), "structure" not in fitted
        if first:
            fitted |= {"shape": "graphs", "featureless": not graph.num_node_features}
            usual = ["cycles"] * (int(self.source.sizes.max()) <= _CYCLES_UP_TO)
            chosen = usual if self.structure is None else self.structure
            names = dict.fromkeys(["degree"] * fitted["featureless"] + [*chosen])
            fitted["structure"] = {name: {} for name in names}
            if fitted["featureless"]:
                tell(f"The nodes have no features, so they get these: {', '.join(names)}.")
        blocks = [graph.features] if graph.num_node_features else []
        for name, state in fitted["structure"].items():
            values = structure_features(graph, self.source.sizes, name)
            if first:
                spread, state["shift"] = torch.std_mean(values[training], dim=0, correction=0)
                state["spread"] = spread.clamp(min=0.1 if name == "cycles" else 1)
            blocks.append((values - state["shift"]) / state["spread"])
        return graph.replace(x=side_by_side(blocks, sparse_from=SPARSE_FROM))

    def _split(self, labels: Labels) -> splits.Split:
        source, sizes = self.source, (self.val_size, self.test_size)
        units = (labels.known & (source.sizes > 0)).nonzero()[:, 0]
        strata = labels.values if labels.kind == "class" else torch.zeros(len(source.sizes))
        own, keys = source.own_splits(), {"group": source.groups(), "scaffold": source.scaffolds()}
        usual = next((name for name in keys if keys[name] is not None), "random")
        match name := self.split or ("public" if own else usual):
            case "random":
                parts = splits.random_split(units, strata[units], *sizes, self.split_index)
            case "kfold":
                parts = splits.fold_split(
                    units, strata[units], self.folds, self.split_index, sizes[0]
                )
            case "public" if own:
                parts = splits.given_split(own, self.split_index, units, strata, self.val_size)
            case _ if (key := keys.get(name)) is not None:
                divide = splits.group_split if name == "group" else splits.scaffold_split
                parts = divide(units, key[units], *sizes, self.split_index)
            case _:
                raise UserError(f"{self.title} has nothing to make a {name} split of. Use random.")
        parts = parts if source.twins is None else splits.without_twins(parts, source.twins)
        for stage in STAGES:
            if not len(parts[stage]):
                raise UserError(
                    f"The {name} split leaves none of the {len(units)} labelled graphs for "
                    f"{stage}. Label more, or change the split."
                )
        return parts
