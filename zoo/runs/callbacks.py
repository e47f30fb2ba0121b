"""The callbacks of every run."""

import copy
import math
import time
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import (
    Checkpoint,
    ProgressBar,
    StochasticWeightAveraging,
    WeightAveraging,
)
from lightning.pytorch.plugins import TorchCheckpointIO
from tqdm import tqdm

from zoo.files import write_csv
from zoo.notices import tell
from zoo.tasks.checkpoint import read_checkpoint, write_checkpoint

# In units of the time that a save takes.
_TIME_BETWEEN_SAVES = 50


class Progress(Callback):
    """Keeps each epoch's metrics and the best weights, and stops when they no longer improve.

    All of it is in `last.ckpt`, so a resumed run goes on as if it had not been stopped.
    """

    def __init__(self, monitor: tuple[str, str], patience: int | None) -> None:
        self.metric, self.sign = monitor[0], 1 if monitor[1] == "max" else -1
        self.patience = patience
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Any] | None = None
        # What other callbacks have for this epoch's row.
        self.extra: dict[str, float] = {}
        self.waited = 0
        self.seconds = 0.0
        self._random_state: list[torch.Tensor] = []
        self._validated, self._device = False, torch.device("cpu")

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._device = pl_module.device
        if self._random_state:
            torch.set_rng_state(self._random_state[0])
            # A run may go on with another kind of device, whose state has another size.
            for state, own in zip(self._random_state[1:], self._device_state(), strict=False):
                if state.shape == own.shape:
                    torch.get_device_module(self._device).set_rng_state(state, self._device)
        self._clock = time.perf_counter()
        self._stop_if_due(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        self._validated = True
        scores = _scores(pl_module)
        score, loss = scores[self.metric], scores.get("val/loss", math.inf)
        # In 32 bits, a perfect AUROC can add up to 0.99999994.
        score = 1.0 if abs(score - 1) < 3e-7 else score
        self.waited += 1
        # A perfect ranking can come long before the probabilities are of use.
        surer = (
            self.best is not None and score == self.sign == 1 and loss < self.best.get("loss", 0)
        )
        if self.best is None or self.sign * score > self.sign * self.best["score"] or surer:
            self.waited = 0
            self.best = {"score": score, "loss": loss} | _weights(trainer, pl_module)
        self._stop_if_due(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logged = trainer.callback_metrics.items()
        row = {name: float(value) for name, value in logged if not name.startswith("val/")}
        row |= _scores(pl_module) if self._validated else {}
        self.history.append({"epoch": trainer.current_epoch, **row, **self.extra})
        self.extra = {}
        self._validated, before, self._clock = False, self._clock, time.perf_counter()
        self.seconds += self._clock - before

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Stochastic weight averaging gives its result only now, so that is what the run keeps."""
        if not _callbacks(trainer, StochasticWeightAveraging):
            return
        if trainer.current_epoch < (trainer.max_epochs or 0):
            tell("Training stopped before its weights were averaged, so it keeps its best epoch.")
        elif self.best is not None:
            self.best = self.best | _weights(trainer, pl_module) | {"epoch": len(self.history) - 1}

    def state_dict(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("history", "best", "waited", "seconds")}
        return kept | {"_random_state": [torch.get_rng_state(), *self._device_state()]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for name in self.state_dict():
            setattr(self, name, state_dict[name])

    def _device_state(self) -> list[torch.Tensor]:
        if self._device.type == "cpu":
            return []
        return [torch.get_device_module(self._device).get_rng_state(self._device)]

    def _stop_if_due(self, trainer: Trainer) -> None:
        if self.patience is not None and self.waited >= self.patience:
            trainer.should_stop = True


def _callbacks(trainer: Any, kind: type) -> list[Any]:
    return [callback for callback in trainer.callbacks if isinstance(callback, kind)]


def _weights(trainer: Trainer, task: LightningModule) -> dict[str, Any]:
    """A copy of those that validation has scored, which may be a running average."""
    saved = {"state_dict": task.state_dict()}
    for averaging in _callbacks(trainer, WeightAveraging):
        averaging.on_save_checkpoint(trainer, task, saved)
    copies = {
        name: value.clone() if isinstance(value, torch.Tensor) else copy.copy(value)
        for name, value in saved["state_dict"].items()
    }
    return {
        "epoch": trainer.current_epoch,
        "global_step": trainer.global_step,
        "state_dict": copies,
    }


def _scores(task: Any) -> dict[str, float]:
    return {f"val/{name}": score for name, score in task.scores["val"].items()}


class CheckpointIO(TorchCheckpointIO):
    """Lightning's own keeps two copies as it saves, and neither checks nor migrates as it loads."""

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(path)

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


class RunFiles(Checkpoint):
    """Writes `last.ckpt`, `best.ckpt` and `metrics.csv`, each whole or not at all.

    An epoch can take less time than a save, so saves are spaced to cost about 2% of the run.
    """

    def __init__(self, folder: Path, progress: Progress) -> None:
        self.folder, self.progress = folder, progress
        self._due = 0.0
        self._saved_best: dict[str, Any] | None = None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.strategy.broadcast((start := time.perf_counter()) >= self._due):
            self._save(trainer, pl_module)
            self._due = start + _TIME_BETWEEN_SAVES * (time.perf_counter() - start)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, pl_module)

    def save_best(self, task: LightningModule, best: dict[str, Any]) -> None:
        checkpoint = {"pytorch-lightning_version": lightning.__version__, **best}
        task.on_save_checkpoint(checkpoint)
        write_checkpoint(checkpoint, self.folder / "best.ckpt")
        if self._saved_best is None:
            # State that cannot be read back is found now, and not after hours of training.
            read_checkpoint(self.folder)
        self._saved_best = best

    def _save(self, trainer: Trainer, task: LightningModule) -> None:
        # Every process takes part in a save, and the first alone writes.
        theirs, trainer.strategy.checkpoint_io = trainer.strategy.checkpoint_io, CheckpointIO()
        try:
            trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)
        finally:
            trainer.strategy.checkpoint_io = theirs
        if not trainer.is_global_zero:
            return
        best = self.progress.best or {"state_dict": task.state_dict()}
        if best is not self._saved_best:
            self.save_best(task, best)
        write_csv(self.folder / "metrics.csv", self.progress.history)


class EpochBar(ProgressBar):
    """One bar over the epochs, shown only on a terminal."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self.bar: Any = None
        self.hidden: bool | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total = None if trainer.max_epochs == -1 else trainer.max_epochs
        start = trainer.current_epoch
        self.bar = tqdm(total=total, initial=start, unit="epoch", leave=False, disable=self.hidden)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if best := self.progress.best:
            self.bar.set_postfix_str(f"best {self.progress.metric} {best['score']:.4f}", False)
        self.bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    def disable(self) -> None:
        self.hidden = True

    def enable(self) -> None:
        self.hidden = None
