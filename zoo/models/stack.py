"""The layer stack that the built-in encoders share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import JumpingKnowledge, PairNorm

from zoo import ops
from zoo.graph import Graph, GraphInfo, keep_edges
from zoo.models.base import Encoder
from zoo.models.conv import Conv, Ending, Step
from zoo.models.layers import Input, Linear
from zoo.models.layerwise import layer_by_layer
from zoo.models.virtual_node import VirtualNode
from zoo.ops import Features
from zoo.ops.dispatch import full_range
from zoo.options import DropRate, SearchSpace, Size

Activation = Literal["relu", "elu", "gelu", "tanh", "none"]

_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
    "pair": lambda _: PairNorm(),
}


class Stack(Encoder):
    """Convolutions, each followed by a skip connection, a norm, an activation and dropout.

    Args:
        hidden_channels: The width of each layer.
        num_layers: How many layers.
        dropout: The share of hidden values to drop.
        input_dropout: The share of input features to drop.
        edge_dropout: The share of edges to drop at each training step.
        activation: What follows each layer.
        norm: BatchNorm, LayerNorm or PairNorm.
        residual: `linear` adds a learned map of a layer's input before the norm; `add` adds
            the input itself after the activation, where the widths agree.
        jumping_knowledge: How to combine the outputs of all layers, in place of the last one's.
        project_input: Start with a linear layer.
        id_embeddings: Add a learned vector for each node. Unseen nodes then cannot be embedded.
        virtual_node: Between layers, let every node hear from all the others of its graph.
        normalize_input: Project the input, and give each node's vector the length 1.
    """

    uses = frozenset({"edge_weight"})
    trims = True
    # Whether the task's head holds the weights of the last of `num_layers`.
    head_is_layer = False
    norm_follows_activation = False
    search_space: ClassVar[SearchSpace] = {
        "hidden_channels": [32, 64, 128, 256],
        "num_layers": {"low": 1, "high": 4},
        "dropout": {"low": 0.0, "high": 0.8, "step": 0.1},
        "input_dropout": {"low": 0.0, "high": 0.8, "step": 0.1},
        "norm": [None, "layer"],
        "residual": [None, "linear"],
    }

    def __init__(
        self,
        *,
        hidden_channels: Size = 64,
        num_layers: Size = 2,
        dropout: DropRate = 0.5,
        input_dropout: DropRate = 0.0,
        edge_dropout: DropRate = 0.0,
        activation: Activation = "relu",
        norm: Literal["batch", "layer", "pair"] | None = None,
        residual: Literal["add", "linear"] | None = None,
        jumping_knowledge: Literal["cat", "max", "lstm"] | None = None,
        project_input: bool = False,
        id_embeddings: bool = False,
        virtual_node: bool = False,
        normalize_input: bool = False,
    ) -> None:
        super().__init__()
        self.hidden_channels = hidden_channels
        self.num_layers = num_layers
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.edge_dropout = edge_dropout
        self.activation = activation
        self.norm = norm
        self.residual = residual
        self.jumping_knowledge = jumping_knowledge
        self.project_input = project_input or id_embeddings or normalize_input
        self.normalize_input = normalize_input
        self.virtual_node = virtual_node
        self.inductive = not id_embeddings
        self.trains_on_all_nodes = norm == "batch" or edge_dropout > 0

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        """The convolution of layer `index`, from that width to `hidden_channels`."""
        raise NotImplementedError

    def ending(self, channels: int) -> Ending:
        """What follows the last convolution."""
        return Ending()

    def sampled(self, graph: Graph) -> Graph:
        """The edges that a training step reads."""
        if not self.edge_dropout:
            return graph
        draws = torch.rand(graph.num_edges, device=graph.edge_index.device)
        return keep_edges(graph, draws >= self.edge_dropout)

    def build(self, info: GraphInfo) -> None:
        projection = self.hidden_channels if self.project_input else None
        self.input = Input(
            info, self.input_dropout, projection, not self.inductive, self.normalize_input
        )
        width = self.input.out_channels
        self.blocks = nn.ModuleList()
        self.block_hops = []
        for index in range(self.num_layers - self.head_is_layer):
            conv = self.conv(width, index, info)
            self.blocks.append(_Block(conv, width, self))
            self.block_hops.append(conv.hops)
            width = self.hidden_channels
        self.jump = None
        if self.jumping_knowledge and len(self.blocks) > 1:
            self.jump = JumpingKnowledge(self.jumping_knowledge, width, len(self.blocks))
            width *= len(self.blocks) if self.jumping_knowledge == "cat" else 1
        self.end = self.ending(width)
        self.out_channels = width
        # PairNorm centres on every node, in evaluation too.
        local = self.trims and self.norm != "pair" and not self.virtual_node
        between = range(len(self.blocks) - 1 + bool(self.end.hops)) if self.virtual_node else ()
        self.virtual = nn.ModuleList(
            VirtualNode(self.hidden_channels, self.dropout) for _ in between
        )
        parts = [self.end, *(module for module in self.modules() if isinstance(module, Conv))]
        plain = local and self.norm != "batch" and self.inductive and not self.jump
        self.signals = plain and all(part.signals for part in parts)
        self.sums = any(part.sums for part in parts if isinstance(part, Conv))
        self.hops = sum(self.block_hops) + self.end.hops if local else None

    def footprint(self) -> tuple[int, int]:
        convs = [block.get_submodule("conv") for block in self.blocks]
        own = [(conv.node_vectors, conv.edge_values) for conv in convs if isinstance(conv, Conv)]
        jump = {None: 0, "cat": 1, "max": 2, "lstm": 20}[self.jumping_knowledge]
        vectors = sum(count + bool(self.norm) + jump for count, _ in own) + 2 * self.project_input
        ending = self.out_channels // (1 if own else 2)
        return vectors * self.hidden_channels + ending, sum(count for _, count in own)

    def forward(self, graph: Graph) -> Tensor:
        return self._finish(graph, None)

    def project(self, graph: Graph, head: Linear) -> Tensor:
        return self._finish(graph, head)

    def layer_outputs(self, graph: Graph) -> list[Tensor]:
        outputs, step = self._run_blocks(graph)
        ending = [self.end(self.combine(outputs), step, None)] if self.end.hops else []
        return [*map(ops.dense, outputs[1:]), *ending]

    def sweep(
        self, graph: Graph, nodes: Tensor, head: Linear | None, device: torch.device
    ) -> Tensor:
        with self._precision(device):
            return layer_by_layer(self, graph, nodes, head, device)

    def start(self, graph: Graph) -> Features:
        x: Features = self.input(graph, graph.within(self.hops))
        return _activation(self.activation)(ops.dense(x)) if self.project_input else x

    def _finish(self, graph: Graph, head: Linear | None) -> Tensor:
        with self._precision(graph.edge_index.device):
            outputs, step = self._run_blocks(graph)
            out: Tensor = self.end(self.combine(outputs), step, head)
        return out

    def _precision(self, device: torch.device) -> AbstractContextManager[object]:
        return full_range(device) if self.sums else nullcontext()

    def _run_blocks(self, graph: Graph) -> tuple[list[Features], Step]:
        """The input and each block's output, and the step at which the ending stands."""
        graph = self.sampled(graph) if self.training else graph
        x = self.start(graph)
        step = Step(graph, self.hops, x)
        outputs = [
            ops.dropout(ops.dense(x), self.dropout, self.training) if self.project_input else x
        ]
        state = None
        for index, (block, hops) in enumerate(zip(self.blocks, self.block_hops, strict=True)):
            step = step.before(-hops)
            h = block(outputs[-1], step)
            if index < len(self.virtual):
                h, state = self.virtual[index](graph, h, state)
            outputs.append(h)
        return outputs, step.before(-self.end.hops)

    def combine(self, outputs: list[Features]) -> Features:
        if self.jump is None:
            return outputs[-1]
        rows = outputs[-1].shape[0]
        layers = [ops.dense(ops.first_rows(h, rows)) for h in outputs[1:]]
        if self.jump.lstm is not None:
            layers = [h.to(self.jump.att.weight.dtype) for h in layers]
        # oneDNN has no 16-bit LSTM on many processors.
        with torch.autocast("cpu", enabled=False):
            combined: Tensor = self.jump(layers)
        return combined


def _activation(name: str) -> Callable[[Tensor], Tensor]:
    return (lambda h: h) if name == "none" else getattr(nn.functional, name)


class _Block(nn.Module):
    def __init__(self, conv: Conv, in_channels: int, stack: Stack) -> None:
        super().__init__()
        width = stack.hidden_channels
        self.conv = conv
        self.skip = Linear(in_channels, width, bias=False) if stack.residual == "linear" else None
        self.norm = _NORMS[stack.norm](width) if stack.norm else nn.Identity()
        self.activation, self.dropout = _activation(stack.activation), stack.dropout
        self.norm_last = stack.norm_follows_activation
        self.adds_input = stack.residual == "add" and in_channels == width

    def forward(self, x: Features, step: Step) -> Tensor:
        h: Tensor = self.conv(x, step)
        if self.skip is not None:
            h = self.skip.add_product(h, ops.first_rows(x, step.rows))
        fused = self.activation is nn.functional.relu and not self.norm_last
        if fused and isinstance(self.norm, nn.BatchNorm1d):
            h, fused = ops.batch_norm_relu(h, self.norm), False
        elif self.norm_last:
            h = self.norm(self.activation(h))
        else:
            h = self.norm(h) if fused else self.activation(self.norm(h))
        h = ops.dropout(h, self.dropout, self.training, relu=fused)
        return h + ops.dense(ops.first_rows(x, step.rows)) if self.adds_input else h
