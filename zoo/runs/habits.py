"""Makes Lightning's usual options and callbacks take effect in a run, or refuses them."""

from functools import partial

from lightning.pytorch.callbacks import (
    BackboneFinetuning,
    EarlyStopping,
    ModelPruning,
    StochasticWeightAveraging,
)
from lightning.pytorch.cli import instantiate_class

from zoo.errors import UserError, unknown
from zoo.registry import parameters
from zoo.runs.lightning_cli import ZooCLI

# The options of a task that each of the command's takes the place of.
REPLACED = {
    "optimizer": ("optimizer", "lr", "encoder_lr", "embedding_lr", "weight_decay"),
    "lr_scheduler": ("schedule", "warmup"),
}
_REFUSED = {
    BackboneFinetuning: "needs a `backbone`. Use --model.trainable_layers or --model.encoder_lr.",
    ModelPruning: "renames weights, so the best epoch's could not be loaded. Use your own Trainer.",
}


def adapt_to_lightning(cli: ZooCLI) -> None:
    task, chosen = cli.model, cli.optimization
    for option, spec in chosen.items():
        for name in REPLACED[option] if task.info is None else ():
            is_set = task.arguments.get(name) != getattr(
                parameters(type(task)).get(name), "default", None
            )
            if is_set and f"model.{name}" in cli.prepared.typed:
                raise UserError(f"--{option} takes the place of --model.{name}. Give only one.")
        task.given[option] = partial(instantiate_class, init=spec)
    # These decide when training ends.
    ends = any(isinstance(c, EarlyStopping | StochasticWeightAveraging) for c in cli.callbacks)
    if ends and "patience" not in cli.prepared.typed and not cli.config.ckpt_path:
        cli.config.patience = None
    for kind, reason in _REFUSED.items():
        if any(isinstance(callback, kind) for callback in cli.callbacks):
            raise UserError(f"{kind.__name__} {reason}")


def refuse_unwatchable(cli: ZooCLI) -> None:
    """Once the task is built: a callback's `monitor` that misspells one of the scores."""
    known = [f"val/{name}" for name in cli.model.metrics()]
    settings = cli.optimization.get("lr_scheduler", {}).get("init_args", {})
    for name in [settings.get("monitor"), *(getattr(c, "monitor", None) for c in cli.callbacks)]:
        is_meant = str(name).startswith("val/") or str(name).replace("_", "/", 1) in known
        if is_meant and name not in known:
            raise unknown("score to monitor", str(name), known)
