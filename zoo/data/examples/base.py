"""What is supervised: a row for each node, link, edge, graph, window or match."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.examples.selection import Selection
from zoo.data.labels import Labels
from zoo.data.samplers.batches import Batches
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.stages import STAGES, Fitted, Split, Stage, Target
from zoo.data.transforms.base import Transforms
from zoo.data.view import WHOLE, GraphAt
from zoo.errors import UserError, some
from zoo.graph import Graph
from zoo.notices import tell


@dataclass(frozen=True)
class Question:
    """What a task asks of the data.

    Attributes:
        units: `nodes`, `links`, `edges`, `graphs`, `future`, `matches`, `clusters`,
            `unlabelled nodes` or `unlabelled links`.
        target: How to read the labels, or None to read none.
        classes: A trained model's classes, whose numbers the labels are to have.
        split: False for prediction, which reads labels only if they are an input.
    """

    units: str
    target: Target | None = None
    classes: tuple[str, ...] = field(default=(), compare=False)
    split: bool = True


class Examples:
    """A subclass says what its rows are, how they are batched, and which keys identify them.

    Attributes:
        what: The rows' name in messages.
        labels: One for each row, if they have any.
        parts: The rows of each stage. Empty for prediction.
        views: What each stage may see. Transforms are fitted on training's.
        fingerprint: A hash of the raw data, the labels and the split.
        options: Those of `zoo predict` that choose among the rows.
    """

    what: str
    labels: Labels | None = None
    fingerprint = ""
    options: tuple[str, ...] = ("select",)
    leak_remedy = "Use that run's split, or a split column that holds out others."

    def __init__(self, source: Any, question: Question) -> None:
        self.source, self.question = source, question
        self.parts: Split = {}
        self.views = dict.fromkeys(STAGES, WHOLE)

    def rows(self, stage: Stage) -> Tensor:
        """A stage's, of which there must be some."""
        if not len(rows := self.parts[stage]):
            count = sum(map(len, self.parts.values()))
            raise UserError(
                f"The split leaves none of the {count:,} {self.what} for {stage}. "
                "Give more of them, or change the split."
            )
        return rows

    def refuse_empty(self) -> None:
        for stage in STAGES:
            self.rows(stage)

    def fit_columns(self) -> Fitted:
        """How to encode the source's own columns, from what training may see."""
        return {}

    def describe(self, transforms: Transforms) -> dict[str, Any]:
        """The fields of `GraphInfo` that the graph does not show."""
        labels = self.labels
        if labels is None or not labels.names:
            return {}
        return {"label_kind": labels.kind, "label_names": labels.names}

    def training_labels(self, graph_at: GraphAt) -> Any:
        """What a task fits its objective on."""
        self.refuse_empty()
        if (labels := self.labels) is None:
            return None
        for stage, rows in self.parts.items() if labels.kind == "class" else ():
            counts = labels.values[rows].bincount(minlength=len(labels.names))
            if absent := [labels.names[number] for number in (counts == 0).nonzero()[:, 0]]:
                lacked = f"{stage} {self.what}: {some(absent)}"
                tell(f"{len(absent)} classes are too rare to have any {lacked}.")
        return labels.values[self.parts["train"]]

    def plan(self, asked: Plan, graph_at: GraphAt) -> Plan:
        """With what the user has left open settled."""
        return asked

    def is_batched(self, plan: Plan) -> bool:
        """Whether training has steps that several processes could share."""
        return True

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """What a run trains and selects on, in tensors and builtins."""
        raise NotImplementedError

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        """Keys of the held-out rows and of those in a record, or None if that is of other data."""
        return None

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        """Refuse to hold out what the run that made this record was shown."""
        own, seen = self.shared_keys(earlier) or ({}, {})
        for used, held_out in itertools.combinations(STAGES, 2):
            if used in seen and (count := int(torch.isin(own[held_out], seen[used]).sum())):
                raise UserError(
                    f"At least {count:,} {held_out} {self.what} were in the {used} set of the run "
                    f"that made these weights, so their score would be too good. {self.leak_remedy}"
                )

    def select(self, selection: Selection, transforms: Transforms) -> Tensor:
        """The rows to predict for, in the order of the user's tables."""
        raise NotImplementedError

    def is_readable(self, rows: Tensor) -> Tensor:
        return torch.ones_like(rows, dtype=torch.bool)

    def names(self, rows: Tensor) -> dict[str, pa.Array]:
        """The columns that name these rows in a table."""
        raise NotImplementedError

    def batches_of(self, rows: Tensor, feed: Feed) -> Iterable[Graph]:
        """With no labels, and in this order."""
        raise NotImplementedError

    def to_predict(self, feed: Feed) -> Iterable[Graph]:
        """What `Trainer.predict` goes through."""
        rows = self.select("all", feed.transforms).sort().values
        return self.batches_of(rows[self.is_readable(rows)], feed)
