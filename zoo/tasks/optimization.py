"""Optimizers and learning-rate schedules."""

import math
from collections import defaultdict
from typing import Literal

from lightning import Trainer
from torch import nn, optim

from zoo.notices import tell

Optimizer = Literal["adam", "adamw", "adagrad", "rmsprop"]
Schedule = Literal["constant", "cosine", "linear"]


def make_optimizer(
    name: Optimizer, settings: dict[nn.Parameter, tuple[float, float]], fused: bool
) -> optim.Optimizer:
    """An optimizer from each parameter's learning rate and weight decay."""
    groups = defaultdict(list)
    for parameter, setting in settings.items():
        groups[setting].append(parameter)
    listed = [{"params": each, "lr": lr, "weight_decay": wd} for (lr, wd), each in groups.items()]
    if name == "adagrad":
        # Not every torch has a fused one for GPUs.
        return optim.Adagrad(listed, fused=fused and all(p.is_cpu for p in settings))
    if name == "rmsprop":
        # Keras's constants, for which Dual-AMN's recipe was made.
        return optim.RMSprop(listed, alpha=0.9, eps=1e-7)
    return (optim.AdamW if name == "adamw" else optim.Adam)(listed, fused=fused)


def rate_factor(step: int, steps: int, schedule: Schedule, warmup: float) -> float:
    """The share of the full learning rate at a step, counted from 0."""
    rising = round(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    progress = min((step - rising) / max(steps - rising, 1), 1)
    if schedule == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    return 1 - progress if schedule == "linear" else 1


def tell_of_skips(trainer: Trainer) -> None:
    """In fp16, a step whose gradients overflow is skipped. The optimizer counts the others."""
    if getattr(trainer.precision_plugin, "scaler", None) is None or not trainer.optimizers:
        return
    states = trainer.optimizers[0].state.values()
    if any("step" not in state for state in states):
        return
    skipped = trainer.global_step - max((int(state["step"]) for state in states), default=0)
    if 2 * skipped > trainer.global_step:
        tell(
            f"{skipped:,} of {trainer.global_step:,} steps were skipped, since their gradients "
            "overflowed in fp16. Use --trainer.precision bf16-mixed or 32-true."
        )
