"""The baseline that ignores edges."""

from torch import Tensor

from zoo.graph import GraphInfo
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features
from zoo.registry import register


class DenseLayer(Conv):
    hops = 0
    signals = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)

    def forward(self, x: Features, step: Step) -> Tensor:
        out: Tensor = self.linear(x)
        return out


@register
class MLP(Stack):
    """A multi-layer perceptron on each node's own features; the task's head is its last layer."""

    uses: frozenset[str] = frozenset()
    head_is_layer = True

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return DenseLayer(in_channels, self.hidden_channels)
