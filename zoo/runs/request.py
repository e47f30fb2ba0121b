"""What `zoo predict` is asked for, and the pass over the data that answers it."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    min_confidence: float | None = None

    def allow(self, *options: str, reason: str) -> None:
        """Refuse any other option that is given."""
        for name, value in vars(self).items():
            if (
                name not in options
                and value is not None
                and not (isinstance(value, str) and value == "all")
            ):
                raise UserError(f"--{name} does not apply: {reason}.")


def run_model(task: Task, data: DataModule, trainer: Trainer, vectors: bool = False) -> Tensor:
    """The predictions, or the vectors, for what the data module has selected."""
    task.predicts_vectors = vectors
    try:
        batches: Any = trainer.predict(task, data)
    finally:
        task.predicts_vectors = False
    return torch.cat(batches)


@contextmanager
def on_device(task: Task, data: DataModule, trainer: Trainer) -> Iterator[None]:
    """For a pass that encodes one graph and asks many questions of it, with no Trainer loop."""
    task.attach(data, labelled=False)
    data.trainer, device = trainer, task.device
    data.plan(task.needs())
    task.to(trainer.strategy.root_device).eval()
    try:
        yield
    finally:
        task.to(device)
