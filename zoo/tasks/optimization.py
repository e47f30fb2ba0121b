"""Optimizers and learning-rate schedules."""

import math
from collections import defaultdict
from typing import Literal

from torch import nn, optim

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
