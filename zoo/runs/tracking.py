"""Weights & Biases, used only when asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.errors import UserError


@contextmanager
def wandb_run(project: str | None, folder: Path, **settings: Any) -> Iterator[Any]:
    """A run of its own in that project, or None if no project is named."""
    if project is None:
        yield None
        return
    import wandb

    try:
        run = wandb.init(project=project, dir=folder.absolute(), reinit="create_new", **settings)
    except wandb.Error as error:
        raise UserError(f"wandb: {error} Run `wandb login`, or set WANDB_MODE=offline.") from None
    failed = True
    try:
        yield run
        failed = False
    finally:
        run.finish(exit_code=int(failed))
