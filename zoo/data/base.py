"""What every data module offers a task."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Literal

import torch
from lightning import LightningDataModule
from torch import Tensor

from zoo.data.batches import Batches
from zoo.data.cache import fingerprint
from zoo.data.loader import Loader, processes
from zoo.errors import UserError, some
from zoo.graph import Graph, GraphInfo, Needs
from zoo.ops import send
from zoo.registry import Part, parameters

Target = Literal["classes", "values"]
Stage = Literal["train", "val", "test"]
STAGES: tuple[Stage, ...] = ("train", "val", "test")

Fitted = dict[str, Any]
"""What was learnt from the training data, in tensors and builtins. A checkpoint keeps it."""


class DataModule(Part, LightningDataModule):
    """Supplies graphs, splits them and batches them. A task calls `bind` and then `plan`.

    Attributes:
        fitted: After `bind`, the feature transforms in use.
        fingerprint: After `bind`, a hash of the raw data, the labels and the split.
    """

    kind = "data"
    fitted: Fitted
    fingerprint: str
    info: GraphInfo
    _bound: tuple[object, Fitted | None] | None = None

    @property
    def title(self) -> str:
        """The dataset's name on a leaderboard."""
        return type(self).__name__

    @property
    def device(self) -> torch.device:
        return torch.device("cpu") if self.trainer is None else self.trainer.strategy.root_device

    @cached_property
    def source(self) -> Any:
        """The raw data, whose `identity` is a hash of it."""
        raise NotImplementedError

    def source_settings(self) -> dict[str, Any]:
        """The arguments that decide what `source` holds."""
        raise NotImplementedError

    def settings_beyond(self, shape: type) -> dict[str, Any]:
        """The arguments that are not those of a parent class."""
        arguments, shared = self.spec["init_args"], parameters(shape)
        return {name: value for name, value in arguments.items() if name not in shared}

    def share_source(self, pool: dict[str, Any]) -> str:
        """Take the raw data from `pool`, or load it into it, and return a hash of it."""
        key = repr([type(self), self.source_settings()])
        if key not in pool:
            pool[key] = self.source
        self.source = source = pool[key]
        # A source of tensors keeps these apart from its graph.
        apart = [getattr(source, name, None) for name in ("labels", "splits", "edge_split")]
        return fingerprint(source.identity, apart)

    def unhashed_tables(self) -> list[str]:
        """A hash of each table that decides a result, though `share_source` leaves it out."""
        return []

    def bind(
        self,
        units: str,
        target: Target | None,
        fitted: Fitted | None = None,
        classes: tuple[str, ...] = (),
        split: bool = True,
    ) -> GraphInfo:
        """Load the data and, if there is something to supervise, split it.

        Args:
            units: What the task supervises: `nodes`, `links`, `edges`, `graphs`, `future`,
                `matches`, `clusters`, `unlabelled nodes` or `unlabelled links`.
            target: How to read the labels, or None to read none.
            fitted: An earlier run's transforms, in place of fitting new ones.
            classes: A trained model's classes, whose numbers the labels are to have.
            split: False for prediction, which reads labels only if they are an input.
        """
        bound, purpose = self._bound, (units, target, split)
        if not (bound and bound[0] == purpose and (fitted is bound[1] or fitted is self.fitted)):
            self._bound, self.fitted = None, {} if fitted is None else fitted
            self.info = self.bind_anew(units, target, classes, split)
            self._bound = (purpose, fitted)
        return self.info

    def bind_anew(
        self, units: str, target: Target | None, classes: tuple[str, ...], split: bool
    ) -> GraphInfo:
        """The work of `bind`. An empty `fitted` is to be filled."""
        raise NotImplementedError

    def refuse_devices(self, reason: str) -> None:
        if processes(self.trainer) > 1:
            raise UserError(f"{reason} Set --trainer.devices 1.")

    def refuse_shared_method(self, needs: Needs) -> None:
        if not needs.takes_steps:
            self.refuse_devices("A method takes no steps that processes could share.")

    def plan(self, needs: Needs) -> None:
        """Settle how to batch for a model."""
        raise NotImplementedError

    def batches(self, stage: Stage) -> Batches:
        raise NotImplementedError

    def train_dataloader(self) -> Iterable[Graph]:
        return Loader(self.batches("train"), self.trainer, workers=0)

    def val_dataloader(self) -> Iterable[Graph]:
        return self.batches("val")

    def test_dataloader(self) -> Iterable[Graph]:
        return self.batches("test")

    def summary(self) -> list[str]:
        """After `bind`, what was read from the user's files, in a line or two."""
        return []

    def split_summary(self, parts: dict[Stage, Tensor]) -> list[str]:
        names, kind = self.info.label_names, self.info.label_kind
        what = {"class": "classes", "multilabel": "labels", "value": "targets", None: ""}[kind]
        labels = f"The {what} are {some(names, 6)} ({len(names):,}). " * bool(names)
        counts = ", ".join(f"{part.size(-1):,} for {stage}" for stage, part in parts.items())
        return [f"{labels}The split has {counts}."] if parts else []

    def training_labels(self) -> Tensor:
        raise NotImplementedError

    def supervised(self) -> dict[str, Any]:
        """Which units a run trains and selects on, in a form that `refuse_leak` reads."""
        raise NotImplementedError

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        """Refuse to hold out units whose labels a model has already been given."""
        raise NotImplementedError

    def adopt_fitted(self) -> None:
        """Record in an earlier run's `fitted` that training now goes on with these nodes."""

    def refuse_partial_change(self, changed: Collection[str]) -> None:
        """Refuse new values of these arguments if a run's other ones cannot go with them."""

    def has_fitted_nodes(self) -> bool:
        """Whether the nodes are exactly those of the run that made `fitted`."""
        raise NotImplementedError

    def transfer_batch_to_device(
        self, batch: Graph, device: torch.device, dataloader_idx: int
    ) -> Graph:
        """A graph whose nodes are to be swept stays where it is: its parts move in turn."""
        if "sweep" in batch and "target_index" in batch:
            return batch.replace(y=send(batch.y, device))
        return send(batch, device)

    def on_before_batch_transfer(self, batch: Graph, dataloader_idx: int) -> Graph:
        """Lightning's `-true` precisions convert only plain tensors."""
        dtype = self.trainer.lightning_module.dtype if self.trainer else torch.float32
        if dtype == torch.float32:
            return batch
        return batch.apply(lambda x: x.to(dtype) if x.is_floating_point() else x, "x", "edge_attr")
