"""Commands that start from a checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.errors import UserError
from zoo.files import is_scratch
from zoo.registry import create, is_named_only
from zoo.runs.arguments import Option, option, prepare, values
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.recipes import read_yaml
from zoo.runs.results import read_results
from zoo.tasks.checkpoint import checkpoint_file, read_checkpoint


def restored(options: Sequence[Option], command: str) -> ZooCLI:
    """The trained task of `--ckpt_path`, with its run's data unless the options change that."""
    if not values(options, "ckpt_path"):
        if any(option.key == "help" for option in options):
            ZooCLI(options, command=command)
        raise UserError(f"zoo {command} needs --ckpt_path: a run folder or a .ckpt file.")
    checkpoint = read_checkpoint(values(options, "ckpt_path")[-1])
    cli = _parse(options, checkpoint, {}, command)
    cli.model.on_load_checkpoint(checkpoint)
    cli.model.load_state_dict(checkpoint["state_dict"])
    return cli


def evaluate(options: Sequence[Option], command: str) -> dict[str, Any]:
    """Run `validate` or `test`. Nothing is written."""
    cli = restored(options, command)
    trainer = cli.lone_trainer()
    getattr(trainer, command)(cli.model, cli.datamodule, verbose=False)
    return cli.model.scores | {"positive": cli.model.positive}


def resumed(options: Sequence[Option]) -> ZooCLI:
    """The run of `--ckpt_path`, set to go on in its own folder unless `--out` names another."""
    folder = Path(values(options, "ckpt_path")[-1]).expanduser()
    if [file.name for file in folder.glob("*.*") if not is_scratch(file)] == ["config.yaml"]:
        # It was stopped before its first save.
        others = [each for each in options if each.key != "ckpt_path"]
        cli = ZooCLI([option("config", folder / "config.yaml"), option("out", folder), *others])
        cli.restarts = cli.config.out.resolve() == folder.resolve()
        return cli
    file = checkpoint_file(folder, "last.ckpt")
    checkpoint = read_checkpoint(file)
    if "optimizer_states" not in checkpoint:
        raise UserError(
            f"{file} holds weights only. To resume, give the run folder or its last.ckpt; "
            "to fine-tune, use --model.pretrained."
        )
    config = file.with_name("config.yaml")
    saved = read_yaml(config) if config.is_file() else {}
    kept = ("seed_everything", "patience", "trainer", "optimizer", "lr_scheduler")
    settings: dict[str, Any] = {key: saved[key] for key in kept if key in saved}
    for name in [name for name, x in settings.get("trainer", {}).items() if is_named_only(x)]:
        if not values(options, f"trainer.{name}"):
            raise UserError(
                f"This run was given its trainer's {name} from Python. Give that again."
            )
        del settings["trainer"][name]
    cli = _parse(options, checkpoint, settings, "fit")
    # From its own record, so that the run which it was fine-tuned from need not be there.
    cli.model.on_load_checkpoint(checkpoint)
    cli.config.ckpt_path = file.resolve()
    if cli.config.out is None or cli.config.out.resolve() == cli.config.ckpt_path.parent:
        if read_results(file.parent):
            raise UserError(f"{file.parent} has finished. To train it further, add a new --out.")
        cli.config.out = cli.config.ckpt_path.parent if saved else None
    return cli


def _parse(
    options: Sequence[Option], checkpoint: dict[str, Any], settings: dict[str, Any], command: str
) -> ZooCLI:
    # Plug-ins first: the checkpoint may name their classes.
    prepare([option for option in options if option.key in ("config", "plugin")])
    # The registry checks the file's specs, so that the parser is given nothing to import.
    task = create(checkpoint["zoo"]["task"], "task").spec
    base = {"model": task, **settings}
    data = checkpoint["zoo"]["data"]
    if set(values(options, "data")) <= {data["class_path"]}:
        base["data"] = create(data, "data").spec
    cli = ZooCLI(options, [base], command)
    cli.datamodule.refuse_partial_change({key.removeprefix("data.") for key in cli.prepared.typed})
    if command != "fit" and "positive" in task["init_args"]:
        # It changes no weight, so a score may be asked for either class.
        task["init_args"]["positive"] = cli.model.asked_positive
    if changed := _first_difference(task, cli.model.spec, "model"):
        raise UserError(
            f"{changed} differs from the checkpoint's, whose settings are fixed. "
            "To change them, start a new run with --model.pretrained."
        )
    return cli


def _first_difference(saved: Any, given: Any, key: str) -> str | None:
    if saved == given:
        return None
    if isinstance(saved, dict) and isinstance(given, dict):
        for name in saved:
            inner = key if name in ("class_path", "init_args") else f"{key}.{name}"
            if found := _first_difference(saved[name], given.get(name), inner):
                return found
    return key
