"""Finds where a computation stopped being finite."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.graph import Graph


def finite_outputs(task: LightningModule, batch: Graph) -> Tensor:
    out: Tensor = task(batch)
    if not out.isfinite().all():
        raise diverged(task, partial(task, batch), task.current_epoch)
    return out


def diverged(model: nn.Module, rerun: Callable[[], object], epoch: int) -> UserError:
    """Run the step again, watching every layer, and name the first that is not finite."""
    culprits: list[str] = []

    def watch(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and not output.isfinite().all():
            culprits.append(f"{name} ({type(module).__name__})")

    layers = [(name, module) for name, module in model.named_modules() if name]
    hooks = [module.register_forward_hook(partial(watch, name)) for name, module in layers]
    try:
        with torch.no_grad():
            rerun()
    finally:
        for hook in hooks:
            hook.remove()
    broken = [name for name, weight in model.named_parameters() if not weight.isfinite().all()]
    where = (
        f"The first layer whose output is not finite is {culprits[0]}."
        if culprits
        else "Every layer's output is finite, so the head or the loss overflowed."
    )
    weights = f" The weights {broken[0]} are not finite either." if broken else ""
    return UserError(
        f"The loss is not finite in epoch {epoch}. {where}{weights}\n"
        "Likely causes: a learning rate that is too high (--model.lr), very large features "
        "(--data.scaling standard), sums over hubs (--model.encoder.norm layer), a division by "
        "zero for an isolated node, or 16-bit overflow (--trainer.precision bf16-mixed)."
    )
