"""One run: train, keep the best epoch, test it once, and write the run folder."""

import logging
import platform
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import LearningRateMonitor, ProgressBar, WeightAveraging
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.loggers.logger import DummyLogger

from zoo.errors import UserError
from zoo.files import write_text
from zoo.notices import log, tell
from zoo.runs.arguments import Option, values
from zoo.runs.callbacks import CheckpointIO, EpochBar, Progress, RunFiles
from zoo.runs.folder import new_folder, refuse_used, sole_writer
from zoo.runs.from_python import from_python
from zoo.runs.habits import adapt_to_lightning, refuse_unwatchable
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.recipes import to_yaml
from zoo.runs.restore import resumed
from zoo.runs.results import write_results
from zoo.runs.scores import flat_scores
from zoo.runs.smoothing import Smoothing
from zoo.runs.tracking import wandb_run
from zoo.tasks import Task, load
from zoo.tasks.scoring import direction
from zoo.version import __version__

_PACKAGES = ("torch", "torch-geometric", "lightning", "numba")
# For epochs that follow the selection, which nothing is to stop or to lengthen.
_UNWATCHED: dict[str, Any] = {
    "callbacks": [],
    "limit_val_batches": 0,
    "max_steps": -1,
    "min_steps": None,
    "min_epochs": None,
}


@dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        path: The run folder.
        results: What its `results.json` holds.
        task: The task, with the weights of the best epoch.
    """

    path: Path
    results: dict[str, Any]
    task: Task


def fit(
    config: str | Path | None = None,
    *,
    model: Task | str | dict[str, Any] | None = None,
    data: Any = None,
    **options: Any,
) -> Run:
    """Do what `zoo fit` does.

    Args:
        config: A recipe's name or a YAML file.
        model: A task, its name, or its spec.
        data: A data module, its name or its spec; or graphs of PyG or NetworkX.
        **options: Any other option of the command, such as `out="runs/a"`, `seed_everything=3`,
            `trainer={"max_epochs": 50}` or `**{"model.encoder": "GAT"}`.
    """
    configs = {"config": str(config)} if config else {}
    arguments = from_python({**configs, "model": model, "data": data, **options})
    with quiet_lightning():
        return run(arguments.put_into(parse_fit(arguments.options)))


def parse_fit(options: Sequence[Option]) -> ZooCLI:
    return resumed(options) if values(options, "ckpt_path") else ZooCLI(options)


def run(cli: ZooCLI, **wandb_settings: Any) -> Run:
    task, data, config = cli.model, cli.datamodule, cli.config
    in_place = cli.restarts or (
        config.ckpt_path is not None and config.out == config.ckpt_path.parent
    )
    adapt_to_lightning(cli)
    data.trainer = cli.make_trainer()
    if not data.trainer.is_global_zero:
        _follow(cli)
    if config.out is not None and not in_place:
        refuse_used(config.out)
    # What can be refused is refused before a folder is made.
    problem = task.attach(data)
    refuse_unwatchable(cli)
    progress = Progress(task.monitor, config.patience)
    for line in data.summary(problem):
        tell(line)
    settings = cli.settings()
    folder = config.out = new_folder(
        config.out, f"{data.title}-{type(task.model).__name__}".lower()
    )
    with sole_writer(folder):
        if not in_place:
            refuse_used(folder)
        with wandb_run(config.wandb, folder, config=settings, **wandb_settings) as tracker:
            write_text(folder / "config.yaml", to_yaml(settings))
            keeps_files = config.trainer.enable_checkpointing is not False
            files = [RunFiles(folder, progress)] if keeps_files else []
            trainer = train(cli, progress, files, folder, tracker)
            results = _score_best(trainer, cli, progress, files)
            if files:
                _refuse_unloadable(folder)
            write_results(folder, results)
            if tracker is not None:
                tracker.summary.update(flat_scores(results))
    return Run(folder, results, task)


def _follow(cli: ZooCLI) -> NoReturn:
    """A process other than the first trains its share, writes nothing, and ends."""
    log.disabled = True
    cli.model.attach(cli.datamodule)
    progress = Progress(cli.model.monitor, cli.config.patience)
    keeps_files = cli.config.trainer.enable_checkpointing is not False
    train(cli, progress, [RunFiles(Path(), progress)] if keeps_files else [])
    raise SystemExit(0)


def train(
    cli: ZooCLI,
    progress: Progress,
    callbacks: Sequence[Callback] = (),
    folder: Path | None = None,
    tracker: Any = None,
) -> Trainer:
    """Fit, and leave the task with the weights of its best epoch."""
    given = Namespace(**cli.trainer_settings)
    overrides: dict[str, Any] = {"default_root_dir": given.default_root_dir or folder}
    if given.logger is False and any(isinstance(c, LearningRateMonitor) for c in cli.callbacks):
        # It insists on a logger. Its rates reach metrics.csv without one.
        overrides["logger"] = DummyLogger()
    if tracker is not None:
        others = given.logger if isinstance(given.logger, list) else [given.logger]
        loggers = [logger for logger in others if not isinstance(logger, bool | None)]
        overrides["logger"] = [*loggers, WandbLogger(experiment=tracker)]
    own_bar = any(isinstance(callback, ProgressBar) for callback in cli.callbacks)
    bar = [] if own_bar or given.enable_progress_bar is False else [EpochBar(progress)]
    overrides["callbacks"] = [*cli.callbacks, progress, Smoothing(progress), *bar, *callbacks]
    trainer = cli.make_trainer(**overrides)
    if cli.config.ckpt_path:
        trainer.strategy.checkpoint_io = CheckpointIO()
    try:
        trainer.fit(cli.model, cli.datamodule, ckpt_path=cli.config.ckpt_path, weights_only=True)
    except MisconfigurationException as error:
        raise UserError(f"The trainer's options do not work: {error}") from error
    # It would put its last average in the place of the best one.
    trainer.callbacks = [c for c in trainer.callbacks if not isinstance(c, WeightAveraging)]  # type: ignore[attr-defined]
    if progress.best is not None:
        cli.model.load_state_dict(progress.best["state_dict"])
    if trainer.world_size > 1:
        torch.distributed.destroy_process_group()
    return trainer


def _score_best(
    trainer: Trainer, cli: ZooCLI, progress: Progress, files: list[RunFiles]
) -> dict[str, Any]:
    task, data = cli.model, cli.datamodule
    task.scores.clear()
    if (processes := trainer.world_size) > 1:
        trainer = cli.lone_trainer()
    trainer.validate(task, data, verbose=False)
    if task.finish(data, partial(cli.lone_trainer, **_UNWATCHED)):
        for each in files:
            each.save_best(task, {"state_dict": task.state_dict()})
    trainer.test(task, data, verbose=False)
    task.eval()
    return {
        **task.scores,
        **({} if task.positive is None else {"positive": task.positive}),
        "monitor": task.monitor[0],
        "directions": {name: way for name in task.metrics() if (way := direction(task, name))},
        "seed": cli.config.seed_everything,
        "epochs": len(progress.history),
        "best_epoch": progress.best and progress.best["epoch"],
        "fit_seconds": round(progress.seconds, 3),
        "parameters": sum(parameter.numel() for parameter in task.parameters()),
        "device": _device(trainer),
        "processes": processes,
        "data_fingerprint": data.problem.examples.fingerprint,
        "versions": {"python": platform.python_version(), "gnn-zoo": __version__}
        | {name: version(name) for name in _PACKAGES},
    }


def _refuse_unloadable(folder: Path) -> None:
    try:
        with torch.random.fork_rng([]):
            load(folder)
    except (UserError, RuntimeError) as error:
        raise UserError(
            f"The run has trained, but its checkpoint does not load: {error} A model must build "
            "the same layers from its arguments and the GraphInfo alone."
        ) from error


def _device(trainer: Trainer) -> str:
    device = trainer.strategy.root_device
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {device.type}, threads: {torch.get_num_threads()}"


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's notices about devices, seeds and services. Its warnings still show."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*LeafSpec.*")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
