"""What `zoo predict` is asked for, and the pass over the data that answers it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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


def outputs(
    task: Task, data: DataModule, trainer: Trainer, vectors: bool = False
) -> Iterator[Tensor]:
    """The predictions, or the vectors, for what the data module has selected, batch by batch."""
    task.predicts_vectors = vectors
    try:
        with on_device(task, data, trainer):
            trainer.precision_plugin.convert_module(task)
            # The data module reads the precision from the Trainer's module.
            trainer.strategy.connect(task)
            for batch in data.predict_dataloader():
                with torch.no_grad(), trainer.precision_plugin.forward_context():
                    batch = data.on_before_batch_transfer(batch, 0)
                    moved = data.transfer_batch_to_device(batch, task.device, 0)
                    out = task.predict_step(moved, 0).detach().cpu()
                yield out
    finally:
        task.predicts_vectors = False


def run_model(task: Task, data: DataModule, trainer: Trainer, vectors: bool = False) -> Tensor:
    """All of `outputs`. One batch, which may lie in a mapped file, is not copied."""
    first, *others = outputs(task, data, trainer, vectors)
    return torch.cat([first, *others]) if others else first


@contextmanager
def on_device(task: Task, data: DataModule, trainer: Trainer) -> Iterator[None]:
    """For a pass with no Trainer loop, which would keep every result until its end."""
    task.attach(data, labelled=False)
    data.trainer, device = trainer, task.device
    data.plan(task.needs())
    task.to(trainer.strategy.root_device).eval()
    try:
        yield
    finally:
        task.to(device)


def rows_at_once(values: Tensor) -> int:
    """How many make a piece of a table."""
    return max((1 << 22) // values.size(1), 1)
