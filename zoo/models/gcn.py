"""Graph convolutional networks."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import GraphInfo, normalized_adjacency
from zoo.models.conv import Conv, Ending, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features
from zoo.options import Fraction, NonNegative, Positive, SearchSpace, Size
from zoo.registry import register


class GCNConv(Conv):
    """Â x W + b, where Â = D^-½ (A + I) D^-½."""

    signals = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)

    def forward(self, x: Features, step: Step) -> Tensor:
        return step.aggregate_linear(normalized_adjacency, x, self.linear)


class GCNEnding(Ending):
    hops = 1

    def forward(self, x: Features, step: Step, head: Linear | None) -> Tensor:
        if head is None:
            return step.aggregate(normalized_adjacency, x)
        return step.aggregate_linear(normalized_adjacency, x, head)


@register
class GCN(Stack):
    """Graph convolutional network (Kipf and Welling, 2017).

    Args:
        classic: The last layer's weights are the task's head, as in the paper. Otherwise, and
            with jumping knowledge, every layer is a full one and the head follows.
    """

    def __init__(self, *, classic: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head_is_layer = classic and not self.jumping_knowledge

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GCNConv(in_channels, self.hidden_channels)

    def ending(self, channels: int) -> Ending:
        return GCNEnding() if self.head_is_layer else Ending()


class GCNIIConv(Conv):
    """((1 - alpha) Â x + alpha x₀) ((1 - beta) I + beta W)."""

    signals = True

    def __init__(self, channels: int, alpha: float, beta: float) -> None:
        super().__init__()
        self.alpha, self.beta = alpha, beta
        self.linear = Linear(channels, channels, bias=False)

    def forward(self, x: Features, step: Step) -> Tensor:
        h = step.aggregate(normalized_adjacency, x)
        h = h.lerp(ops.dense(ops.first_rows(step.initial, step.rows)).to(h.dtype), self.alpha)
        identity = torch.eye(h.size(-1), dtype=self.linear.weight.dtype, device=h.device)
        return ops.affine(h, identity.lerp(self.linear.weight, self.beta))


@register
class GCNII(Stack):
    """A deep GCN with initial residuals and identity mappings (Chen et al., 2020).

    Args:
        num_layers: How many layers.
        alpha: The share of the first representation that each layer adds back.
        theta: Layer l moves from the identity toward its weights by log(theta / l + 1).
        conv_weight_decay: The weight decay of the convolutions, in place of the task's.
    """

    search_space: ClassVar[SearchSpace] = {
        "hidden_channels": [64, 128],
        "num_layers": [4, 8, 16, 32],
        "norm": None,
        "residual": None,
        "alpha": {"low": 0.1, "high": 0.5, "step": 0.1},
        "theta": {"low": 0.25, "high": 1.5, "step": 0.25},
    }

    def __init__(
        self,
        *,
        num_layers: Size = 8,
        alpha: Fraction = 0.1,
        theta: Positive = 0.5,
        conv_weight_decay: NonNegative | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_layers=num_layers, **kwargs)
        self.alpha, self.theta, self.conv_weight_decay = alpha, theta, conv_weight_decay
        self.project_input = True

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GCNIIConv(in_channels, self.alpha, beta=math.log(self.theta / (index + 1) + 1))

    def weight_decays(self) -> dict[nn.Parameter, float]:
        if self.conv_weight_decay is None:
            return {}
        convs = [module for module in self.modules() if isinstance(module, GCNIIConv)]
        return {conv.linear.weight: self.conv_weight_decay for conv in convs}
