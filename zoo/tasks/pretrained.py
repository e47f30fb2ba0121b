"""Starting an encoder from another run's."""

from pathlib import Path
from typing import Any

from torch import nn

from zoo.errors import UserError
from zoo.graph import GraphInfo
from zoo.models import Encoder
from zoo.registry import Spec, create
from zoo.tasks.checkpoint import read_checkpoint


class Pretrained:
    """The encoder of a run, with what was fitted on that run's data."""

    def __init__(self, path: Path) -> None:
        checkpoint = read_checkpoint(path)
        self.path, self.record = path, checkpoint["zoo"]
        if (spec := self.record["task"]["init_args"].get("encoder")) is None:
            raise UserError(f"{path} has no encoder to start from: it is a run of a method.")
        # Through the registry, so that it holds nothing for the parser to import.
        self.spec: Spec = create(spec, "encoder").spec
        self.info = GraphInfo(**self.record["info"])
        self.weights = {
            name.removeprefix("encoder."): value
            for name, value in checkpoint["state_dict"].items()
            if name.startswith("encoder.")
        }

    @property
    def architecture(self) -> dict[str, Any]:
        """The encoder's arguments, less the dropout rates, which fine-tuning may change."""
        arguments = self.spec["init_args"]
        return {name: arguments[name] for name in arguments if not name.endswith("dropout")}

    def encoder(self, asked: Encoder | None) -> Encoder:
        """The run's encoder, unbuilt. One that was asked for must have the same architecture."""
        if asked is None:
            encoder: Encoder = create(self.spec, "encoder")
            return encoder
        wanted = {"encoder": asked.spec["class_path"], **asked.spec["init_args"]}
        for name, value in {"encoder": self.spec["class_path"], **self.architecture}.items():
            if wanted.get(name) != value:
                raise UserError(
                    f"{name}: {self.path} has {value!r}, but {wanted.get(name)!r} was asked for. "
                    "Leave it out to take the pretrained run's."
                )
        return asked


def freeze(encoder: Encoder, trainable_layers: int) -> list[nn.Module]:
    """Freeze all but the last layers, and return the norms whose statistics must stay too."""
    encoder.requires_grad_(False)
    layers = encoder.layers()
    frozen = max(len(layers) - trainable_layers, 0)
    for layer in layers[frozen:]:
        layer.requires_grad_(True)
    modules = (module for layer in layers[:frozen] for module in layer.modules())
    return [module for module in modules if getattr(module, "track_running_stats", False)]
