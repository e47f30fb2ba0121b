"""From what a stage's batches gave, in any number of processes, to its scores."""

import math
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

import torch
from lightning import Trainer
from lightning_utilities import apply_to_collection

from zoo.errors import UserError, unknown
from zoo.registry import inherited
from zoo.tasks.metrics import Direction, direction_of

if TYPE_CHECKING:
    from zoo.tasks.base import Task


def direction(task: "Task", metric: str) -> Direction | None:
    owners = (type(getattr(task, "objective", None)), type(task))
    own = {name: way for cls in owners for name, way in inherited(cls, "directions").items()}
    return direction_of(metric, own)


def monitored(task: "Task") -> tuple[str, Direction]:
    known = task.metrics()
    if (name := task.asked_monitor or next(iter(known))) not in known:
        raise unknown("metric to monitor", name, known)
    if (way := direction(task, name)) not in ("min", "max"):
        raise UserError(
            f"Nothing says whether a low or a high {name} is better. Give a registered metric a "
            f'`direction`; in a task or its objective, declare directions = {{"{name}": "min"}}.'
        )
    return f"val/{name}", way


def measure(task: "Task", evaluated: list[Any], metrics: dict[str, Any]) -> dict[str, float]:
    arguments = task.collect(evaluated)
    return {name: float(metric(*arguments)) for name, metric in metrics.items()}


def is_last_batch(trainer: Trainer, number: int) -> bool:
    if trainer.sanity_checking:
        return number + 1 == trainer.num_sanity_val_batches[0]
    counts = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
    return number + 1 == counts[0]


def score_stage(task: "Task", evaluated: list[Any]) -> None:
    """Keep its scores in `task.scores`, and log them."""
    trainer, metrics = task.trainer, task.metrics()
    names, chosen = [*metrics], task.asked_monitor or next(iter(metrics))
    stage, fitting = "test" if trainer.testing else "val", trainer.state.fn == "fit"
    if fitting:
        # Between epochs, only the curves that someone follows are worth their time.
        watched = [str(getattr(each, "monitor", "")) for each in trainer.callbacks]  # type: ignore[attr-defined]
        watched += [str(each.monitor) for each in trainer.lr_scheduler_configs]
        kept = (names[0], chosen, "loss", *task.more_metrics(()))
        names = [name for name in names if name in kept or f"val/{name}" in watched]
    evaluated = _gathered(evaluated, trainer)
    scores = (
        measure(task, evaluated, {n: metrics[n] for n in names}) if trainer.is_global_zero else {}
    )
    scores = trainer.strategy.broadcast(scores)
    if fitting and not trainer.sanity_checking and math.isnan(scores[chosen]):
        raise UserError(
            f"{chosen} is undefined: the validation labels are all alike. "
            "Use another split, or --model.monitor loss."
        )
    task.scores[stage] = {name: x for name, x in scores.items() if not math.isnan(x)}
    for name, score in task.scores[stage].items():
        task.log(f"{stage}/{name}", score, batch_size=1, sync_dist=True, reduce_fx="max")


def _gathered(own: list[Any], trainer: Trainer) -> list[Any]:
    """On the first process, every batch's result in order. They took the batches in turn."""
    if trainer.world_size == 1:
        return own
    is_first, device = trainer.is_global_zero, trainer.strategy.root_device
    shares: list[Any] = [None] * trainer.world_size
    # The first keeps its own, which may be a whole graph's scoring.
    sent = [] if is_first else apply_to_collection(own, torch.Tensor, torch.Tensor.cpu)
    torch.distributed.gather_object(sent, shares if is_first else None)
    if not is_first:
        return []
    others = apply_to_collection(shares[1:], torch.Tensor, lambda x: x.to(device))
    return [each for each in chain(*zip_longest(own, *others)) if each is not None]
