"""Any of PyG's convolutions, in the shared stack."""

import inspect
from typing import Any

import torch
import torch_geometric.nn.conv
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from zoo import ops
from zoo.errors import UserError, explaining_pyg, unknown
from zoo.graph import Graph, GraphInfo
from zoo.models.conv import Conv, Step
from zoo.models.stack import Stack
from zoo.ops import Features
from zoo.registry import register


class _Wrapped(Conv):
    # Most of PyG's layers add their messages up, and do so in the precision that they are given.
    sums = True

    def __init__(self, conv: nn.Module, edge_inputs: frozenset[str]) -> None:
        super().__init__()
        self.conv, self.edge_inputs = conv, edge_inputs
        self.takes_initial = "x_0" in inspect.signature(conv.forward).parameters

    def forward(self, x: Features, step: Step) -> Tensor:
        inputs = {name: step.graph[name] for name in self.edge_inputs if name in step.graph}
        if self.takes_initial:
            inputs["x_0"] = step.initial
        out: Tensor = self.conv(ops.dense(x), edge_index=step.graph.edge_index, **inputs)
        return out.clone()


@register
class PyGConv(Stack):
    """A stack of one of `torch_geometric.nn`'s convolutions, such as TransformerConv or ChebConv.

    Args:
        conv: The convolution's class name.
        conv_args: Its arguments other than widths, such as `{"heads": 4}`.
        project_input: Start with a linear layer, which keeps sparse features sparse.
    """

    # How far a convolution looks cannot be told from outside.
    trims = False

    def __init__(
        self,
        *,
        conv: str = "GENConv",
        conv_args: dict[str, bool | int | float | str | list[str] | None] | None = None,
        project_input: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(project_input=project_input, **kwargs)
        if conv not in torch_geometric.nn.conv.__all__:
            raise unknown("PyG convolution", conv, torch_geometric.nn.conv.__all__)
        self.conv_class = getattr(torch_geometric.nn.conv, conv)
        self.conv_args: dict[str, Any] = conv_args or {}
        if self.conv_args.get("cached"):
            raise UserError("conv_args: `cached` would give every graph the first one's outputs.")

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        takes = inspect.signature(self.conv_class.__init__).parameters
        reads = set(inspect.signature(self.conv_class.forward).parameters)
        if "edge_dim" not in takes:
            reads.discard("edge_attr")
        self.uses = frozenset(reads & {"edge_weight", "edge_attr", "edge_type"})
        name = self.conv_class.__name__
        try:
            arguments = self._widths(in_channels, info) | self._required(takes)
            arguments = {key: value for key, value in arguments.items() if key in takes}
            with explaining_pyg():
                conv = _Wrapped(self.conv_class(**arguments | self.conv_args), self.uses)
            (width, few), (_, many) = (_try_out(conv, in_channels, info, n) for n in (2, 258))
        except (TypeError, ValueError, RuntimeError, AssertionError, ImportError) as error:
            raise UserError(f"{name} cannot be stacked with these conv_args: {error}") from error
        if width != self.hidden_channels:
            raise UserError(f"{name} gives {width} channels. Set hidden_channels to suit it.")
        conv.edge_values = (many - few) // 256
        return conv

    def footprint(self) -> tuple[int, int]:
        """Beside what the layers keep, one at a time makes its messages and their gradients."""
        node_values, edge_values = super().footprint()
        return node_values, edge_values + 3 * self.hidden_channels // 2

    def _widths(self, in_channels: int, info: GraphInfo) -> dict[str, Any]:
        width = self.hidden_channels
        takes_concat = "concat" in inspect.signature(self.conv_class.__init__).parameters
        concat = takes_concat and self.conv_args.get("concat", True)
        return {
            "in_channels": in_channels,
            "channels": in_channels,
            "out_channels": width // self.conv_args.get("heads", 1) if concat else width,
            "edge_dim": info.num_edge_features or None,
            "num_relations": max(info.num_relations, 1),
            "nn": nn.Sequential(nn.Linear(in_channels, width), nn.ReLU(), nn.Linear(width, width)),
        }

    @staticmethod
    def _required(takes: Any) -> dict[str, Any]:
        """Usual values for arguments to which PyG gives no default."""
        usual = {"K": 2, "alpha": 0.1, "num_layers": 1}
        empty = inspect.Parameter.empty
        return {key: usual[key] for key in usual if key in takes and takes[key].default is empty}


def _try_out(conv: Conv, in_channels: int, info: GraphInfo, edges: int) -> tuple[int, int]:
    """On two nodes: its width, so that a misfit is refused early, and the values that it keeps."""
    kept: dict[int, int] = {}

    def counted(saved: Tensor) -> Tensor:
        if saved.layout == torch.strided:
            kept[saved.untyped_storage().data_ptr()] = saved.untyped_storage().nbytes()
        return saved.detach()

    with torch.inference_mode(False), saved_tensors_hooks(counted, lambda saved: saved):
        x = torch.zeros(2, in_channels, requires_grad=True)
        graph = Graph(x, torch.tensor([[0, 1], [1, 0]]).repeat(1, edges // 2))
        if info.num_edge_features:
            graph.edge_attr = torch.zeros(edges, info.num_edge_features)
        if info.num_relations:
            graph.edge_type = torch.zeros(edges, dtype=torch.long)
        width: int = conv.eval()(x, Step(graph, None, x)).size(-1)
    conv.train()
    return width, sum(kept.values()) // 4
