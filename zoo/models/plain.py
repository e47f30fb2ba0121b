"""Any module with `forward(x, edge_index)`, as an encoder."""

import copy
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.files import digest
from zoo.graph import Graph, GraphInfo
from zoo.models.base import Encoder
from zoo.registry import register

# The parser finds a class by its module, and these classes are written in none.
_HOME = sys.modules.setdefault("zoo_modules", ModuleType("zoo_modules"))


class PlainEncoder(Encoder):
    """It also gets `edge_weight`, `edge_attr`, `edge_type` and `batch`, if it takes those."""

    make: ClassVar[Callable[[int], nn.Module]]
    module: nn.Module

    def build(self, info: GraphInfo) -> None:
        name = type(self).__name__
        try:
            if not hasattr(self, "module"):
                self.module = type(self).make(info.num_node_features)
            takes = inspect.signature(self.module.forward).parameters
            self.takes_batch = "batch" in takes
            self.uses = frozenset(
                each
                for each in ("edge_weight", "edge_attr", "edge_type")
                if each in takes and _supports(self.module, each)
            )
            if any(getattr(each, "cached", False) is True for each in self.module.modules()):
                raise UserError(f"{name}: `cached` would give every graph the first one's outputs.")
            # This also makes the weights of lazy layers.
            with torch.inference_mode(False), torch.no_grad():
                out = self.eval()(_two_nodes(info))
        except (TypeError, ValueError, RuntimeError, AssertionError) as error:
            raise UserError(
                f"{name} does not run on {info.num_node_features} features ({error}). Its "
                "constructor takes the count of features first, and its forward x and edge_index."
            ) from error
        if not (isinstance(out, Tensor) and out.dim() == 2 and len(out) == 2):
            raise UserError(f"{name} must give a vector for each node. The task adds the head.")
        self.out_channels = out.size(1)
        self.train()

    def forward(self, graph: Graph) -> Tensor:
        inputs = {name: graph[name] for name in self.uses if name in graph}
        if self.takes_batch:
            inputs["batch"] = graph.get("batch", graph.edge_index.new_zeros(graph.num_nodes))
        if "edge_type" in self.uses and "edge_type" not in graph:
            inputs["edge_type"] = torch.zeros_like(graph.edge_index[0])
        out: Tensor = self.module(graph.x, graph.edge_index, **inputs)
        return out

    def layers(self) -> list[nn.Module]:
        return Encoder.layers(self.module)  # type: ignore[arg-type]


def encoder_class(given: Any, name: str | None, arguments: dict[str, Any]) -> type[PlainEncoder]:
    """For a module, of which each run gets a copy; or for its class, which each run constructs."""
    if isinstance(given, nn.Module) and not arguments:
        kind, untrained = type(given), copy.deepcopy(given)
        name = name or f"{kind.__name__}_{digest(_architecture(given))[:6]}"
    elif isinstance(given, type) and issubclass(given, nn.Module):
        kind, untrained = given, None
    else:
        raise UserError(f"{given!r} is neither one of zoo's kinds of part nor an nn.Module.")

    def make(width: int) -> nn.Module:
        return kind(width, **arguments) if untrained is None else copy.deepcopy(untrained)

    own = {"make": staticmethod(make), "wraps": kind, "__module__": _HOME.__name__}
    made = type(name or kind.__name__, (PlainEncoder,), own | {"__doc__": kind.__doc__})
    setattr(_HOME, made.__name__, made)
    return made


def as_encoder(module: nn.Module) -> Encoder:
    """One that trains this very module. It is registered, so that its checkpoints load."""
    if hasattr(module, "_orig_mod"):
        raise UserError("Give the encoder as it is, and compile the task: torch.compile(task).")
    encoder = register(encoder_class(module, None, {}))()
    encoder.module = module
    return encoder


def _supports(module: nn.Module, name: str) -> bool:
    """PyG's models take both, and say which they read."""
    return bool(getattr(module, f"supports_{name}", True))


def _architecture(module: nn.Module) -> list[object]:
    """The same in any process."""
    return [
        (name, type(each).__name__, sorted(filter(_is_setting, vars(each).items())))
        for name, each in module.named_modules()
    ]


def _is_setting(item: tuple[str, object]) -> bool:
    return isinstance(item[1], int | float | str) and item[0] != "training" and item[0][0] != "_"


def _two_nodes(info: GraphInfo) -> Graph:
    graph = Graph(torch.zeros(2, info.num_node_features), torch.tensor([[0, 1], [1, 0]]))
    graph.edge_attr = torch.zeros(2, info.num_edge_features) if info.num_edge_features else None
    return graph
