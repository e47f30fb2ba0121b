"""Turns the arguments of `zoo.fit` into a command line, and the objects that cannot go on one."""

from dataclasses import dataclass, field
from typing import Any

from lightning.pytorch.utilities.compile import from_compiled
from torch import nn

from zoo.data import DataModule
from zoo.data.sources.objects import holds_graphs, module_for
from zoo.errors import UserError
from zoo.models.plain import as_encoder
from zoo.registry import Part, import_path, is_named_only, plain
from zoo.runs.arguments import Option, to_options
from zoo.runs.lightning_cli import ZooCLI
from zoo.tasks import Task


@dataclass
class Given:
    """Options for the parser, and what then takes the place of its results."""

    options: list[Option]
    model: Task | None
    data: DataModule | None
    trainer: dict[str, Any] = field(default_factory=dict)

    def put_into(self, cli: ZooCLI) -> ZooCLI:
        cli.model, cli.datamodule = self.model or cli.model, self.data or cli.datamodule
        cli.trainer_objects = self.trainer
        return cli


def from_python(settings: dict[str, Any]) -> Given:
    settings = {k: x for k, x in settings.items() if x is not None or k not in ("model", "data")}
    if hasattr(settings.get("model"), "_orig_mod"):
        settings["model"] = from_compiled(settings["model"])
    if isinstance(encoder := settings.get("model.encoder"), nn.Module):
        settings["model.encoder"] = encoder if isinstance(encoder, Part) else as_encoder(encoder)
    for name in ("optimizer", "lr_scheduler"):
        if isinstance(settings.get(name), type):
            settings[name] = import_path(settings[name])
    if holds_graphs(data := settings.get("data")):
        names = [name for name in settings if name.startswith("data.") or name == "transform"]
        changes = {name.removeprefix("data."): settings.pop(name) for name in names}
        settings["data"] = module_for(data)(data, **changes)
    parts = {slot: x for slot in ("model", "data") if isinstance(x := settings.get(slot), Part)}
    for name in [name for name in settings if "." in name and name.partition(".")[0] in parts]:
        raise UserError(f"{name} cannot change an object. Pass it to the constructor.")
    if isinstance(settings.get("trainer"), dict):
        settings = {f"trainer.{k}": x for k, x in settings.pop("trainer").items()} | settings
    names = [k for k, x in settings.items() if k.startswith("trainer.") and is_named_only(plain(x))]
    objects = {name.removeprefix("trainer."): settings[name] for name in names}
    options = to_options(settings | dict.fromkeys(names))
    return Given(options, parts.get("model"), parts.get("data"), objects)  # type: ignore[arg-type]
