"""Watches for node vectors that all become alike."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from zoo.notices import tell
from zoo.ops import precise
from zoo.runs.callbacks import Progress

NODES = 100
REMEDY = (
    "Use fewer layers or steps, or add --model.encoder.residual add and --model.encoder.norm layer "
    "to a stack; GCNII is built to be deep. A learning rate that is too high can do this too."
)
# Healthy runs start out alike, so it must last this many checks with no better score.
_EVERY, _CHECKS = 5, 4


def similarity(vectors: Tensor) -> float:
    """The mean cosine of the pairs among up to 100 evenly spaced rows. Zero rows are alike."""
    rows = vectors[:: max(len(vectors) // NODES, 1)][:NODES].float()
    # Graph-Bert's are sequences, and those of signals have samples.
    rows = rows.mean(1) if rows.dim() == 3 else rows
    unit = _unit(rows)
    return float((unit.sum(0).square().sum() - len(unit)) / max(len(unit) * (len(unit) - 1), 1))


def _unit(rows: Tensor) -> Tensor:
    rows = precise(rows) + 1e-100
    unit: Tensor = rows / rows.norm(dim=1, keepdim=True)
    return unit


class Smoothing(Callback):
    """Reads the encoder's last layer as validation runs it, so it costs no pass of its own."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.has_warned = progress, False
        self._hook: Any = None

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_due = trainer.state.fn == "fit" and trainer.current_epoch % _EVERY == _EVERY - 1
        encoder: Any = pl_module.encoder
        if is_due and encoder is not None and (layers := encoder.layers()):
            self._hook = layers[-1].register_forward_hook(self._read)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._hook is None:
            return
        self._hook.remove()
        self._hook, encoder = None, pl_module.encoder
        for logger in trainer.loggers if self.progress.extra else ():
            logger.log_metrics(self.progress.extra, trainer.global_step)
        rows = [*self.progress.history[-_EVERY * _CHECKS :], self.progress.extra]
        recent = [row["similarity"] for row in rows if "similarity" in row][-_CHECKS:]
        is_stuck = len(recent) == _CHECKS and self.progress.waited >= _EVERY * (_CHECKS - 1)
        if is_stuck and min(recent) > encoder.smooth_above and not self.has_warned:  # type: ignore[union-attr,operator]
            self.has_warned = True
            tell(
                f"Over-smoothing: the nodes' vectors have a mean cosine of {recent[-1]:.3f}, so "
                f"they all get about the same scores. {REMEDY}"
            )

    def _read(self, _layer: nn.Module, _inputs: Any, output: Any) -> None:
        if (
            isinstance(output, Tensor)
            and output.dim() > 1
            and min(len(output), output.size(-1)) > 1
        ):
            self.progress.extra["similarity"] = similarity(output)
            self._hook.remove()
