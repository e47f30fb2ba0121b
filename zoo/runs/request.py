"""What `zoo predict` is asked for, and the pass over the data that answers it."""

from dataclasses import dataclass
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

from zoo.data import DataModule
from zoo.data.selection import Selection
from zoo.data.tables.reading import Readable
from zoo.errors import UserError
from zoo.tasks import Task


@dataclass(frozen=True)
class Request:
    """The arguments of `zoo.predict`."""

    select: Selection = "all"
    pairs: Readable | None = None
    top_k: int | None = None
    of_relation: str | None = None
    nearest: int | None = None

    def refuse(self, *options: str, reason: str) -> None:
        """Refuse these options if they are given."""
        for name in options:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value == "all"):
                raise UserError(f"--{name} does not apply: {reason}.")


def run_model(task: Task, data: DataModule, trainer: Trainer, vectors: bool = False) -> Tensor:
    """The predictions, or the vectors, for what the data module has selected."""
    task.predicts_vectors = vectors
    try:
        batches: Any = trainer.predict(task, data)
    finally:
        task.predicts_vectors = False
    return torch.cat(batches)
