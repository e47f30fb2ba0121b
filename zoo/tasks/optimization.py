"""Optimizers and learning-rate schedules."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Literal

from lightning import Trainer
from lightning.pytorch.callbacks import (
    BatchSizeFinder,
    LearningRateFinder,
    LearningRateMonitor,
    StochasticWeightAveraging,
    WeightAveraging,
)
from torch import Tensor, optim

from zoo.errors import UserError
from zoo.notices import tell

if TYPE_CHECKING:
    from zoo.tasks.base import Task

_ON_STEPS = (LearningRateFinder, LearningRateMonitor, StochasticWeightAveraging, WeightAveraging)

Optimizer = Literal["adam", "adamw", "adagrad", "rmsprop"]
Schedule = Literal["constant", "cosine", "linear"]


def optimizers(task: "Task") -> Any:
    """What `configure_optimizers` gives."""
    optimizer = new_optimizer(task)
    if "lr_scheduler" in task.given:
        made = task.given["lr_scheduler"](optimizer)
        watched = {"monitor": made.monitor} if hasattr(made, "monitor") else {}
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": made, **watched}}
    if task.schedule == "constant" and not task.warmup:
        return optimizer
    steps = task.trainer.estimated_stepping_batches
    if not 0 < steps < math.inf:
        raise UserError("A schedule or a warm-up needs an end. Set --trainer.max_epochs.")
    scheduler = optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_factor(step, int(steps), task.schedule, task.warmup)
    )
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def new_optimizer(task: "Task", share: float = 1.0) -> optim.Optimizer:
    """With this share of the task's learning rates."""
    encoder, groups = task.require_encoder(), defaultdict(list)
    rates: dict[Tensor, float] = dict.fromkeys(encoder.parameters(), task.encoder_lr or task.lr)
    if task.embedding_lr:
        rates |= dict.fromkeys(encoder.embeddings(), task.embedding_lr)
    decays, trained = encoder.weight_decays(), [p for p in task.parameters() if p.requires_grad]
    if "optimizer" in task.given:
        made: optim.Optimizer = task.given["optimizer"](trained)
        for group in made.param_groups:
            group["lr"] = share * (task.lr if task.has_found_lr else group["lr"])
        return made
    for each in trained:
        groups[share * rates.get(each, task.lr), decays.get(each, task.weight_decay)].append(each)
    listed = [{"params": each, "lr": lr, "weight_decay": wd} for (lr, wd), each in groups.items()]
    # Lightning cannot clip the gradients of a fused optimizer in mixed precision.
    name, fused = task.optimizer, not task.trainer.gradient_clip_val
    if name == "adagrad":
        # Not every torch has a fused one for GPUs.
        return optim.Adagrad(listed, fused=fused and all(p.is_cpu for p in trained))
    if name == "rmsprop":
        # Keras's constants, for which Dual-AMN's recipe was made.
        return optim.RMSprop(listed, alpha=0.9, eps=1e-7)
    return (optim.AdamW if name == "adamw" else optim.Adam)(listed, fused=fused)


def refuse_idle(task: "Task") -> None:
    """What would be accepted, and then have no effect."""
    trainer: Any = task.trainer
    on_steps = [type(c).__name__ for c in trainer.callbacks if isinstance(c, _ON_STEPS)]
    if (names := [*task.given, *on_steps]) and not task.automatic_optimization:
        raise UserError(f"{names[0]} would do nothing: this model takes no gradient steps.")
    for callback in trainer.callbacks:
        if isinstance(callback, BatchSizeFinder):
            raise UserError(
                "BatchSizeFinder cannot change these batches. zoo estimates their memory itself, "
                "and names a --data.batch_size that fits."
            )
        if isinstance(callback, LearningRateFinder) and trainer.max_epochs != -1:
            steps = (trainer.max_epochs or 1000) * len(trainer.datamodule.batches("train"))
            if steps < (wanted := callback._num_training_steps):
                raise UserError(
                    f"LearningRateFinder tries {wanted} rates, but the run has {steps} steps. "
                    "Lower its num_training_steps, or raise --trainer.max_epochs."
                )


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
