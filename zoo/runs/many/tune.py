"""Searches a recipe's settings with Optuna. The test set is never scored."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import optuna
from lightning import Callback, LightningModule, Trainer
from optuna.trial import TrialState
from sqlalchemy import NullPool
from sqlalchemy.exc import SQLAlchemyError

from zoo.errors import UserError
from zoo.files import atomic, digest, write_csv, write_text
from zoo.notices import log
from zoo.runs.arguments import Option, prepare, to_options, values
from zoo.runs.callbacks import Progress
from zoo.runs.fit import train
from zoo.runs.folder import refuse_used, sole_writer
from zoo.runs.habits import adapt_to_lightning
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.many.search_space import search_space
from zoo.runs.recipes import recipe_file, to_yaml
from zoo.runs.scores import number

# A trial is compared with the others so often, in epochs. Each look is a write to the storage.
_PRUNE_EVERY = 25
_SILENT = to_options({"trainer.enable_progress_bar": False, "trainer.enable_checkpointing": False})


def settings_of(trial: optuna.trial.BaseTrial) -> dict[str, Any]:
    """Its options, without the binary noise of a step such as 0.1."""
    params = trial.params.items()
    return {key: float(f"{x:.6g}") if isinstance(x, float) else x for key, x in params}


def _storage(file: Path) -> optuna.storages.RDBStorage:
    """It is open only during a query, since Windows can neither move nor remove an open file."""
    address = f"sqlite:///{quote(str(file.absolute()))}"
    return optuna.storages.RDBStorage(address, {"poolclass": NullPool})


class _Pruning(Callback):
    def __init__(self, trial: optuna.Trial, progress: Progress) -> None:
        self.trial, self.progress = trial, progress

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epochs = trainer.current_epoch + 1
        if epochs % _PRUNE_EVERY == 0 and self.progress.best:
            self.trial.report(self.progress.best["score"], epochs)
            if self.trial.should_prune():
                raise optuna.TrialPruned


class Tuner:
    """A study of one recipe, kept in `out`.

    Args:
        options: Those of `zoo fit`. One that is given here is not searched.
        space: Changes to the search space, by option. None leaves an option out.
        seeds: How many seeds each trial's score is the mean of.
        prune: Stop a trial whose best score so far is below the median of the earlier ones'.
    """

    def __init__(
        self, options: Sequence[Option], out: Path, space: dict[str, Any], seeds: int, prune: bool
    ) -> None:
        self.options, self.out, self.seeds, self.prune = list(options), out, seeds, prune
        self.sources: dict[str, Any] = {}
        self._best: int | None = None
        cli = ZooCLI(options, command="tune")
        self.identity, unnamed = cli.identity(self.sources), cli.model.encoder is None
        self.unlisted = cli.unlisted_inputs()
        cli.datamodule.trainer = cli.make_trainer()
        problem = cli.model.attach(cli.datamodule)
        if unnamed and (slot := f"model.{cli.model.model.kind}") not in cli.prepared.classes:
            # The task has chosen it, and a trial can set only the options of what is named.
            self.options += to_options({slot: cli.model.model})
        self.space, self.start = search_space(cli, space)
        self.classes = problem.info.label_names if cli.model.positive else ()
        self.monitor, self.fingerprint = cli.model.monitor, problem.examples.fingerprint
        self.first_seed = int(cli.config.seed_everything)
        for config in map(recipe_file, values(options, "config")):
            if (out / "best.yaml").exists() and config.samefile(out / "best.yaml"):
                raise UserError(f"The study would write over {config}. Choose a new --out.")
        # A misspelt option is refused now, not in every trial.
        sample = optuna.create_study().ask(self.space).params
        prepare([*self.options, *to_options(sample)])

    def run(self, trials: int) -> optuna.Study:
        """Go on until the study has so many trials."""
        if not (self.out / "study.db").exists():
            refuse_used(self.out)
        with sole_writer(self.out):
            try:
                study = self._open()
                while (done := sum("outcome" in t.user_attrs for t in study.trials)) < trials:
                    outcome = self._try(study, study.ask(self.space))
                    log.info(f"[{done + 1}/{trials}] {outcome}")
                    self._write(study)
                self._write(study)
            except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise UserError(
                    f"{self.out / 'study.db'} is damaged or its disk is full: {cause}"
                ) from None
        if not study.get_trials(states=[TrialState.COMPLETE]):
            raise UserError(f"No trial finished. {self.out / 'trials.csv'} has the causes.")
        return study

    def _open(self) -> optuna.Study:
        if not (file := self.out / "study.db").exists():
            # SQLite makes each table on its own, so a kill could leave some without their keys.
            with atomic(file) as scratch:
                direction: Any = "maximize" if self.monitor[1] == "max" else "minimize"
                optuna.create_study(
                    storage=_storage(scratch), study_name="zoo", direction=direction
                )
        study = optuna.load_study(study_name="zoo", storage=_storage(file))
        self._claim(study)
        if not study.trials:
            study.enqueue_trial(self.start)
        for killed in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(killed.number, state=TrialState.FAIL)
            study.enqueue_trial(killed.system_attrs.get("fixed_params", {}) | killed.params)
        # With the same seed, a resumed study would draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=self.first_seed + len(study.trials))
        study.pruner = optuna.pruners.MedianPruner(n_warmup_steps=2 * _PRUNE_EVERY)
        return study

    def _claim(self, study: optuna.Study) -> None:
        """Refuse a study of something else. Its space may have gained options since it began."""
        first = next((trial.distributions for trial in study.trials), {})
        spaces = (self.space, {key: self.space.get(key) for key in first})
        identities = [digest(self.identity, space, self.seeds) for space in spaces]
        # In 0.1.0, `ap` was for the later class, and a study's trials must all be scored alike.
        later_class = [*study.user_attrs] == ["identity"] and self.monitor[0] == "val/ap"
        own = {"later_class": later_class, "unlisted": self.unlisted, "identity": identities[0]}
        kept = own | study.user_attrs
        if kept["identity"] not in identities or kept["unlisted"] != self.unlisted:
            raise UserError(
                f"{self.out} is a study of other settings, data or code. Choose a new --out."
            )
        for name in own:
            study.set_user_attr(name, kept[name])
        if kept["later_class"] and self.classes:
            self.options += to_options({"model.positive": self.classes[1]})

    def _try(self, study: optuna.Study, trial: optuna.Trial) -> str:
        value, state = None, TrialState.FAIL
        try:
            value = statistics.fmean(self._score(trial, repeat) for repeat in range(self.seeds))
            state, outcome = TrialState.COMPLETE, f"{self.monitor[0]} {number(value)}"
        except optuna.TrialPruned:
            state, outcome = TrialState.PRUNED, "pruned"
        except (UserError, RuntimeError) as error:
            outcome = f"failed: {' '.join(str(error).split())}"
        trial.set_user_attr("outcome", outcome)
        study.tell(trial, value, state)
        return outcome

    def _score(self, trial: optuna.Trial, repeat: int) -> float:
        settings = settings_of(trial) | {"seed_everything": self.first_seed + repeat}
        cli = ZooCLI([*self.options, *to_options(settings), *_SILENT])
        cli.datamodule.share_source(self.sources)
        cli.datamodule.trainer = cli.make_trainer()
        problem = cli.model.attach(cli.datamodule)
        if (cli.model.monitor, problem.examples.fingerprint) != (self.monitor, self.fingerprint):
            raise UserError(
                "It changes the data, the split or the metric, so it cannot be compared."
            )
        adapt_to_lightning(cli)
        progress = Progress(self.monitor, cli.config.patience)
        train(cli, progress, [_Pruning(trial, progress)] if self.prune and repeat == 0 else [])
        if progress.best is None:
            raise UserError("It never validated.")
        return float(progress.best["score"])

    def _write(self, study: optuna.Study) -> None:
        rows = [
            {
                "trial": trial.number,
                self.monitor[0]: trial.value if trial.state == TrialState.COMPLETE else None,
                **settings_of(trial),
                "outcome": trial.user_attrs.get("outcome", "interrupted"),
            }
            for trial in study.trials
        ]
        write_csv(self.out / "trials.csv", rows)
        if study.get_trials(states=[TrialState.COMPLETE]) and study.best_trial.number != self._best:
            self._best = study.best_trial.number
            best = ZooCLI([*self.options, *to_options(settings_of(study.best_trial))])
            write_text(self.out / "best.yaml", to_yaml(best.settings()))
