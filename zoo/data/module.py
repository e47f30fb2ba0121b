"""The data module: it knows where the data comes from, and holds a problem for the Trainer."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from lightning import LightningDataModule
from lightning.fabric.utilities.data import AttributeDict

from zoo.data.cache import fingerprint
from zoo.data.examples.base import Examples, Question
from zoo.data.examples.splits import SplitRule
from zoo.data.problem import Problem
from zoo.data.samplers.batches import Batches
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.loader import Loader, processes
from zoo.data.samplers.plan import Plan
from zoo.data.stages import Fitted, Stage
from zoo.data.transforms.base import Transforms
from zoo.errors import UserError, some
from zoo.graph import Graph, Needs
from zoo.notices import tell, unsaid
from zoo.ops import lasting, send
from zoo.registry import Part, parameters


class LightningPart(Part):
    """Lightning reads its arguments as `hparams`, for loggers and checkpoints."""

    def __init__(self) -> None:
        super().__init__()
        self._log_hyperparams = True

    @property
    def hparams(self) -> AttributeDict:
        # A finder sets `lr` on the module itself.
        rate = {"lr": self.lr} if hasattr(self, "lr") else {}
        return AttributeDict(self.spec["init_args"] | rate)

    hparams_initial = hparams


class DataModule(LightningPart, LightningDataModule):
    """A subclass reads a source, and says which examples and transforms suit it.

    Attributes:
        rule: How the user wants it split.
        batching: How the user wants it batched.
        problem: What the Trainer is given batches of, once a task has been attached.
    """

    kind = "data"
    rule: SplitRule
    batching: Plan
    workers: int | None = 0
    problem: Problem
    feed: Feed

    @property
    def title(self) -> str:
        """The dataset's name on a leaderboard."""
        return type(self).__name__

    def load(self) -> Any:
        """The raw data."""
        raise NotImplementedError

    def load_like(self, fitted: Fitted) -> Any:
        """The same for a trained model, which may need files read as its own were."""
        return self.source

    @cached_property
    def source(self) -> Any:
        return self.load()

    def examples(self, source: Any, question: Question) -> Examples:
        raise NotImplementedError

    def fit_transforms(self, examples: Any) -> tuple[Transforms, Graph]:
        """Also gives what they make of training's view."""
        raise NotImplementedError

    def load_transforms(self, fitted: Fitted) -> Transforms:
        raise NotImplementedError

    def prepare(
        self, question: Question, fitted: Fitted | None = None, extends: bool = False
    ) -> Problem:
        """Read the data, make and split its examples, and fit the transforms unless given some.

        Args:
            extends: For fine-tuning, also fit any kind of column that `fitted` lacks.
        """
        held: Problem | None = vars(self).get("problem")
        is_own = held is not None and (fitted is held.given or fitted is held.fitted)
        if held is not None and is_own and held.examples.question == question:
            return held
        with lasting():
            if fitted is None:
                examples = self.examples(self.source, question)
                transforms, graph = self.fit_transforms(examples)
                return Problem(examples, transforms, graphs={examples.views["train"]: graph})
            transforms = self.load_transforms(fitted)
            source = held.examples.source if held and is_own else self.load_like(fitted)
            examples = self.examples(source, question)
            if extends:
                with unsaid():
                    transforms = transforms.extended(examples.fit_columns())
            return Problem(examples, transforms, fitted)

    def serve(self, problem: Problem, needs: Needs) -> None:
        """From now on, give the Trainer this problem's batches for a model with these needs."""
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        feed = problem.feed(replace(self.batching, needs=needs, device=device))
        if processes(self.trainer) > 1:
            if not needs.takes_steps:
                raise _one_device("A method takes no steps that processes could share.")
            if not problem.examples.is_batched(feed.plan):
                raise _one_device("Each device would repeat the same work, unless it is sampled.")
        if problem is vars(self).get("problem") and feed.plan == self.feed.plan:
            return
        self.problem, self.feed, self._batches = problem, feed, dict[Stage, Batches]()
        if "sampler" in self.arguments:
            # So that the run's config repeats the choice on any machine.
            self.arguments["sampler"] = feed.plan.sampler or self.batching.sampler

    def setup(self, stage: str) -> None:
        """Callbacks are set up before the task is, and some copy its layers."""
        task: Any = self.trainer and self.trainer.lightning_module
        if stage == "fit" and getattr(task, "info", True) is None:
            task.attach(self)

    def batches(self, stage: Stage) -> Batches:
        if stage not in self._batches:
            with lasting():
                self._batches[stage] = self.problem.examples.batches(stage, self.feed)
        return self._batches[stage]

    def train_dataloader(self) -> Iterable[Graph]:
        if self.batching.sampler is None and (sampler := self.feed.plan.sampler):
            graph = self.problem.graph(self.problem.examples.views["train"])
            size = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
            tell(f"Training with the {sampler} sampler, which suits {size} in this memory.")
        return Loader(self.batches("train"), self.trainer, self.workers)

    def val_dataloader(self) -> Iterable[Graph]:
        return self.batches("val")

    def test_dataloader(self) -> Iterable[Graph]:
        return self.batches("test")

    def predict_dataloader(self) -> Iterable[Graph]:
        return self.problem.examples.to_predict(self.feed)

    def summary(self, problem: Problem) -> list[str]:
        """What was read from the user's files, in a line or two."""
        names, kind = problem.info.label_names, problem.info.label_kind
        what = {"class": "classes", "multilabel": "labels", "value": "targets", None: ""}[kind]
        labels = f"The {what} are {some(names, 6)} ({len(names):,}). " * bool(names)
        parts = problem.examples.parts
        counts = ", ".join(f"{len(rows):,} for {stage}" for stage, rows in parts.items())
        return [f"{labels}The split has {counts}."] if parts else []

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

    def refuse_partial_change(self, changed: Collection[str]) -> None:
        """Refuse new values of these arguments if a run's other ones cannot go with them."""

    def transfer_batch_to_device(
        self, batch: Graph, device: torch.device, dataloader_idx: int
    ) -> Graph:
        return moved(batch, device, self.trainer.lightning_module.dtype if self.trainer else None)


def moved(batch: Graph, device: torch.device, dtype: Any) -> Graph:
    """On the device, with its features in the weights' type."""
    if dtype not in (None, torch.float32):
        batch = batch.apply(lambda x: x.to(dtype) if x.is_floating_point() else x, "x", "edge_attr")
    # A graph whose nodes are to be swept stays where it is: its parts move in turn.
    if "sweep" in batch and "target_index" in batch:
        return batch.replace(y=send(batch.y, device))
    return send(batch, device)


def _one_device(reason: str) -> UserError:
    return UserError(f"{reason} Set --trainer.devices 1.")
