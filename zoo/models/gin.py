"""Graph isomorphism network."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import GraphInfo, adjacency
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features
from zoo.options import SearchSpace
from zoo.registry import register


class GINConv(Conv):
    """MLP((1 + ε) x + Σ neighbours)."""

    signals = sums = True

    def __init__(self, in_channels: int, out_channels: int, train_eps: bool) -> None:
        super().__init__()
        self.eps = nn.Parameter(torch.zeros(())) if train_eps else None
        self.first = Linear(in_channels, out_channels)
        self.second = Linear(out_channels, out_channels)

    def forward(self, x: Features, step: Step) -> Tensor:
        if self.first.narrows(x):
            h = self.first.add_bias(self._gather(self.first.product(x), step))
        else:
            h = self.first(self._gather(ops.dense(x), step))
        out: Tensor = self.second(h.relu_())
        return out

    def _gather(self, x: Tensor, step: Step) -> Tensor:
        own = ops.dense(ops.first_rows(x, step.rows))
        total = ops.spmm(step.matrix(adjacency, x), x)
        return total.add_(own if self.eps is None else (1 + self.eps) * own)


@register
class GIN(Stack):
    """Sums the neighbours and applies a two-layer perceptron (Xu et al., 2019).

    Args:
        train_eps: Learn how much more a node counts than a neighbour.
        norm: BatchNorm, LayerNorm or PairNorm. Sums grow with the degree, so one is the default.
    """

    search_space: ClassVar[SearchSpace] = {"norm": ["layer", "batch"]}

    def __init__(
        self,
        *,
        train_eps: bool = False,
        norm: Literal["batch", "layer", "pair"] | None = "layer",
        **kwargs: Any,
    ) -> None:
        super().__init__(norm=norm, **kwargs)
        self.train_eps = train_eps

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GINConv(in_channels, self.hidden_channels, self.train_eps)
