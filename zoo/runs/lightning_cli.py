"""The LightningCLI that turns options into a task, a data module and Trainer settings."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from jsonargparse import ArgumentError
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import (
    Checkpoint,
    EarlyStopping,
    LearningRateFinder,
    LearningRateMonitor,
    ProgressBar,
    StochasticWeightAveraging,
    WeightAveraging,
)
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from zoo.data import DataModule
from zoo.data.samplers.loader import processes
from zoo.errors import UserError, unknown
from zoo.files import digest
from zoo.plugins import own_code
from zoo.registry import Part, chosen_parts, plain
from zoo.runs.arguments import Option, prepare
from zoo.tasks import Task
from zoo.tasks.checkpoint import checkpoint_file
from zoo.tasks.pretrained import Pretrained

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
TRAINER_DEFAULTS = {
    "devices": 1,
    "logger": False,
    "log_every_n_steps": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
}
_ONLY_IN_TRAINING = (
    Checkpoint,
    EarlyStopping,
    LearningRateFinder,
    LearningRateMonitor,
    ProgressBar,
    StochasticWeightAveraging,
    WeightAveraging,
)


def _condensed(message: str, options: Sequence[str]) -> UserError:
    """The option and what it takes, from the parser's tree of every type that it tried."""
    if stray := re.search(r"[Uu]nrecognized arguments: --([^\s=]+)", message):
        return unknown("option", stray[1], options)
    keys = re.findall(r'Parser key "([\w.]+)"', message)
    reasons = re.findall(r"Expected a .*|Input should [^[]*|the following arguments .*", message)
    reasons = [
        re.sub(r"typing\.|<class '|'>|\. Got value.*", "", reason).strip()
        for reason in reasons
        if "NoneType" not in reason
    ]
    if not (keys and reasons):
        return UserError(message)
    return UserError(f"--{'.'.join(dict.fromkeys(keys))}: {'; '.join(dict.fromkeys(reasons))}.")


class ZooCLI(LightningCLI):
    """Parses and instantiates. `zoo.runs.fit` does the running.

    Args:
        options: The command line.
        base: Configs that the options override.
        command: Its name, for the help.
    """

    model: Task
    datamodule: DataModule
    # Whether it starts again in the folder of a run that saved nothing.
    restarts = False

    def __init__(
        self, options: Sequence[Option], base: Sequence[dict[str, Any]] = (), command: str = "fit"
    ) -> None:
        self.prepared = prepare(options, base)
        # Callbacks, loggers and the like that were given from Python.
        self.trainer_objects: dict[str, Any] = {}
        super().__init__(
            Task,
            DataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            seed_everything_default=0,
            trainer_defaults=TRAINER_DEFAULTS | {"max_epochs": self._task_class.max_epochs},
            parser_kwargs={"prog": f"zoo {command}", "allow_abbrev": False, "exit_on_error": False},
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    @property
    def _task_class(self) -> type[Task]:
        return cast(type[Task], self.prepared.classes.get("model", Task))

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_optimizer_args()
        parser.add_lr_scheduler_args()
        add = parser.add_argument
        add("--out", type=Path | None, help="The run folder. By default a new one under runs/.")
        add("--ckpt_path", type=Path | None, help="A run folder or a .ckpt to resume or to score.")
        add("--plugin", type=list[str], default=[], help="A Python file that registers parts.")
        add("--wandb", type=str | None, help="A Weights & Biases project to log to.")
        add(
            "--patience",
            type=int | None,
            default=self._task_class.patience,
            help="Stop after so many validations with no better score; null never does.",
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        informs = any(re.match(r"--([\w.]+\.)?help|--print_config", w) for w in self.prepared.words)
        for slot, example in (("model", "NodeClassification"), ("data", "Digits")):
            if slot not in self.prepared.classes and not informs:
                raise UserError(f"Give --config RECIPE, or --{slot} NAME such as {example}.")
        try:
            self.config = parser.parse_args(self.prepared.words)
        except ArgumentError as error:
            raise _condensed(str(error), [action.dest for action in parser._actions]) from None
        if self.config.patience is not None and self.config.patience < 1:
            raise UserError("--patience must be 1 or more, or null.")

    def before_instantiate_classes(self) -> None:
        """A pretrained run's architecture replaces a recipe's, but not what the user typed."""
        task = self.config.model.init_args
        if not task.get("pretrained") or not task.get("encoder") or self.config.ckpt_path:
            return
        start = Pretrained(task.pretrained)
        chosen = self.prepared.classes.get("model.encoder")
        if chosen and chosen.__name__ == start.spec["class_path"]:
            for name, value in start.architecture.items():
                if f"model.encoder.{name}" not in self.prepared.typed:
                    task.encoder.init_args[name] = value

    def instantiate_classes(self) -> None:
        try:
            self.config_init = self.parser.instantiate(self.config)
        except ValueError as error:
            # The parser wraps what a constructor raises, once for each level of nesting.
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, UserError):
                cause = cause.__cause__
            raise cause or error from None
        # The Trainer waits for `make_trainer`: the default callbacks need the run folder.
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    @property
    def trainer_settings(self) -> dict[str, Any]:
        return dict(self.config_init.trainer) | self.trainer_objects

    @property
    def optimization(self) -> dict[str, Any]:
        """The specs of `--optimizer` and `--lr_scheduler`, where they are given."""
        names = [name for name in ("optimizer", "lr_scheduler") if self.config.get(name)]
        return {name: self.config[name].as_dict() for name in names}

    @property
    def callbacks(self) -> list[Callback]:
        """The user's own."""
        given = self.trainer_settings["callbacks"] or []
        return given if isinstance(given, list) else [given]

    def make_trainer(self, **overrides: Any) -> Trainer:
        # A new list, since a Trainer adds to the one that it is given.
        overrides.setdefault("callbacks", [*self.callbacks])
        try:
            settings = self.trainer_settings | overrides
            trainer = Trainer(**settings)
            if processes(trainer) > 1 and settings["strategy"] in ("auto", "ddp"):
                # A sample may lack a relation, and so leave its weights without a gradient.
                settings["strategy"] = "ddp_find_unused_parameters_true"
                return Trainer(**settings)
            return trainer
        except Exception as error:
            raise UserError(f"The trainer's options do not work: {error}") from error

    def lone_trainer(self, **overrides: Any) -> Trainer:
        """One process on one device, to score and to predict, however many have trained."""
        given = self.config_init.trainer
        devices = given.devices[:1] if isinstance(given.devices, list) else 1
        alone = {"devices": devices, "num_nodes": 1, "strategy": "auto", "sync_batchnorm": False}
        kept = [each for each in self.callbacks if not isinstance(each, _ONLY_IN_TRAINING)]
        return self.make_trainer(**QUIET | alone | {"callbacks": kept} | overrides)

    def identity(self, sources: dict[str, Any]) -> str:
        """A hash of the settings but for the seed, the plug-ins, and the data, which it loads."""
        settings = self.settings()
        for slot, part in (("model", self.model), ("data", self.datamodule)):
            settings[slot]["init_args"] = part.hashed_arguments()
        files = [Path(file) for file in settings.pop("plugin", [])]
        files += [checkpoint_file(self.model.pretrained)] if self.model.pretrained else []
        del settings["seed_everything"]
        settings["data"]["init_args"].pop("root", None)
        return digest(settings, *files, self.datamodule.share_source(sources))

    def unlisted_inputs(self) -> str:
        """A hash of what else decides the result, or an empty text if nothing does.

        That is the user's other code, and any table that the data's own hash leaves out. It stands
        apart because the hashes of 0.1.0's runs and studies lack it.
        """
        models = [self.model, self.model.encoder, self.model.method, self.datamodule]
        owners = [cls for part in models for cls in type(part).__mro__ if issubclass(cls, Part)]
        owners += [cls for part in models if part is not None for cls in chosen_parts(part)]
        owners += [cls.wraps for cls in owners if hasattr(cls, "wraps")]
        code = own_code(map(Path, self.prepared.plugins), owners)
        inputs = [*code, *self.datamodule.unhashed_tables()]
        return digest(*inputs) if inputs else ""

    def settings(self) -> dict[str, Any]:
        """A config that repeats this run."""
        parsed = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))["trainer"]
        defaults = {name: p.default for name, p in inspect.signature(Trainer).parameters.items()}
        defaults |= TRAINER_DEFAULTS
        trainer = {k: v for k, v in parsed.items() if v != defaults[k] or k == "max_epochs"}
        return {
            **({"plugin": self.prepared.plugins} if self.prepared.plugins else {}),
            "seed_everything": self.config.seed_everything,
            "patience": self.config.patience,
            "model": self.model.spec,
            "data": self.datamodule.spec,
            "trainer": trainer | plain(self.trainer_objects),
            **plain(self.optimization),
        }
