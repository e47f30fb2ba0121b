"""What a trained task is asked, and the passes over some data with which it answers."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data import DataModule
from zoo.data.examples.selection import Selection
from zoo.data.module import moved
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.registry import create, is_named_only
from zoo.tables.reading import Readable
from zoo.tasks.attaching import suited

if TYPE_CHECKING:
    from zoo.tasks.base import Task

Vectors = tuple[dict[str, pa.Array], Tensor]
"""The columns that name some rows, and the rows."""


@dataclass(frozen=True)
class Request:
    """The arguments of `zoo.predict`."""

    select: Selection = "all"
    pairs: Readable | None = None
    top_k: int | None = None
    of_relation: str | None = None
    nearest: int | None = None
    min_confidence: float | None = None

    def allow(self, *options: str, reason: str) -> None:
        """Refuse any other option that is given."""
        for name, value in vars(self).items():
            is_unset = value is None or (isinstance(value, str) and value == "all")
            if not (is_unset or name in options):
                raise UserError(f"--{name} does not apply: {reason}.")


class Passes:
    """Runs a task where its weights are, with no Trainer, which would keep every result.

    Args:
        mixed: The type of mixed precision, if any.
    """

    def __init__(self, task: "Task", data: DataModule, mixed: torch.dtype | None = None) -> None:
        assert task.info is not None
        self.task, self.info, self.mixed = task, task.info, mixed
        self.problem = suited(task, data, labelled=False)
        self.examples: Any = self.problem.examples
        self.feed = self.problem.feed(
            replace(data.batching, needs=task.needs(), device=task.device)
        )

    def over_training_data(self) -> "Passes":
        assert self.task.data_spec is not None
        if is_named_only(self.task.data_spec["init_args"].get("data")):
            if self.examples.source.identity != self.task.lineage[-1]["graph"]:
                raise UserError(
                    "--nearest needs the run's own graphs, which were given from Python."
                )
            return self
        return Passes(self.task, create(self.task.data_spec, "data"), self.mixed)

    def select(self, request: Request, *also: str) -> Tensor:
        """The rows that are asked for. Options but the examples' own and these are refused."""
        request.allow(*self.examples.options, *also, reason=f"the rows are {self.examples.what}")
        rows: Tensor = self.examples.select(request.select, self.problem.transforms)
        if not self.examples.is_readable(rows).any():
            raise UserError(f"--select {request.select} leaves nothing to predict for.")
        return rows

    def moved(self, batch: Graph) -> Graph:
        return moved(batch, self.task.device, self.task.dtype)

    def run(self, batches: Iterable[Graph], vectors: bool = False) -> Iterator[Tensor]:
        """Each batch's predictions or vectors, on the CPU."""
        for batch in map(self.moved, batches):
            with self._precision():
                out = self.task.embed(batch) if vectors else self.task.predict_step(batch, 0)
            yield out.cpu()

    def outputs(self, rows: Tensor, vectors: bool = False) -> Iterator[Tensor]:
        return self.run(self.examples.batches_of(rows, self.feed), vectors)

    def joined(self, rows: Tensor, vectors: bool = False) -> Tensor:
        """All of `outputs`. One batch, which may lie in a mapped file, is not copied."""
        first, *others = self.outputs(rows, vectors)
        return torch.cat([first, *others]) if others else first

    def table(self, rows: Tensor, columns: dict[str, Any]) -> pa.Table:
        """Any `id` comes first, and then the prediction."""
        names = self.examples.names(rows)
        return pa.table({"id": names["id"]} | columns | names if "id" in names else names | columns)

    def tables(self, rows: Tensor) -> Iterator[pa.Table]:
        """The objective's columns for these rows, in pieces that keep memory bounded."""
        for batch in self.outputs(rows):
            for predicted in batch.split(rows_at_once(batch)):
                own, rows = rows[: len(predicted)], rows[len(predicted) :]
                yield self.table(own, self.task.objective.columns(predicted, self.info.label_names))

    def _precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.task.device.type, self.mixed, enabled=self.mixed is not None)


def rows_at_once(values: Tensor) -> int:
    """How many make a piece of a table."""
    return max((1 << 22) // values.size(1), 1)
