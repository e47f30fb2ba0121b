"""Graph attention networks. A node attends to itself too; an edge of weight w counts w times."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.errors import UserError
from zoo.graph import GraphInfo, looped_adjacency
from zoo.models.conv import Conv, Ending, Step
from zoo.models.layers import Linear
from zoo.models.stack import Activation, Stack
from zoo.ops import Features
from zoo.options import DropRate, SearchSpace, Size
from zoo.registry import register

_SLOPE = 0.2


class Attention(nn.Module):
    """Σ_j softmax_j(score(query_i, key_j)) value_j."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(
        self, step: Step, query: Tensor, key: Tensor, values: Tensor, mix: Tensor | None = None
    ) -> Tensor:
        matrix = step.matrix(looped_adjacency, values)
        query = ops.dense(ops.first_rows(query, step.rows))
        scores = ops.pair_scores(matrix.pattern, query, key, _SLOPE, mix)
        if step.graph.edge_weight is not None:
            scores = scores + matrix.values.float().clamp(min=1e-30).log()[:, None]
        return ops.attend(matrix.pattern, scores, values, self.dropout if self.training else 0)


def _vectors(heads: int, width: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))


class GATConv(Conv):
    """Scores an edge by leaky_relu(a_target · x_i W + a_source · x_j W)."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.linear, self.edge_values = Linear(in_channels, out_channels), 6 * heads
        self.target = _vectors(heads, out_channels // heads)
        self.source = _vectors(heads, out_channels // heads)
        self.attention = Attention(dropout)

    def forward(self, x: Features, step: Step) -> Tensor:
        h = self.linear.product(x)
        # One thin product gives both ends' terms for all heads.
        vectors = torch.cat([torch.block_diag(*self.target), torch.block_diag(*self.source)])
        query, key = (h @ vectors.T).chunk(2, dim=1)
        return self.linear.add_bias(self.attention(step, query, key, h))


class GATEnding(Ending):
    """One head. Its scores are linear in x, so they need not wait for the task's projection."""

    hops = 1
    signals = False

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        self.scores = Linear(channels, 2, bias=False)
        self.attention = Attention(dropout)

    def forward(self, x: Features, step: Step, head: Linear | None) -> Tensor:
        query, key = self.scores(x).chunk(2, dim=1)
        values = ops.dense(x) if head is None else head.product(x)
        out: Tensor = self.attention(step, query, key, values)
        return out if head is None else head.add_bias(out)


class GATv2Conv(Conv):
    """Scores an edge by a · leaky_relu(x_i W_target + x_j W_source)."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.node_vectors, self.edge_values = 5, 5 * heads
        self.target = Linear(in_channels, out_channels)
        self.source = Linear(in_channels, out_channels)
        self.mix = _vectors(heads, out_channels // heads)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.attention = Attention(dropout)

    def forward(self, x: Features, step: Step) -> Tensor:
        query, key = self.target(ops.first_rows(x, step.rows)), self.source(x)
        out: Tensor = self.attention(step, query, key, key, self.mix)
        return out.add_(self.bias)


class _Attentive(Stack):
    """A stack of attention layers.

    Args:
        heads: How many attention heads share `hidden_channels`.
        attention_dropout: The share of attention weights to drop.
        activation: What follows each layer.
    """

    search_space: ClassVar[SearchSpace] = {
        "heads": [1, 2, 4, 8],
        "attention_dropout": {"low": 0.0, "high": 0.6, "step": 0.2},
    }

    def __init__(
        self,
        *,
        heads: Size = 8,
        attention_dropout: DropRate = 0.0,
        activation: Activation = "elu",
        **kwargs: Any,
    ) -> None:
        super().__init__(activation=activation, **kwargs)
        if self.hidden_channels % heads:
            raise UserError(
                f"hidden_channels ({self.hidden_channels}) is the width of all heads together, "
                f"so it must be a multiple of heads ({heads})."
            )
        self.heads, self.attention_dropout = heads, attention_dropout


@register
class GAT(_Attentive):
    """Graph attention network (Veličković et al., 2018).

    Args:
        classic: The last layer has one head, and its weights are the task's head, as in the paper.
            Otherwise, and with jumping knowledge, every layer is a full one and the head follows.
    """

    def __init__(self, *, classic: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head_is_layer = classic and not self.jumping_knowledge

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GATConv(in_channels, self.hidden_channels, self.heads, self.attention_dropout)

    def ending(self, channels: int) -> Ending:
        return GATEnding(channels, self.attention_dropout) if self.head_is_layer else Ending()


@register
class GATv2(_Attentive):
    """Attention whose ranking of neighbours depends on the attending node (Brody et al., 2022)."""

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return GATv2Conv(in_channels, self.hidden_channels, self.heads, self.attention_dropout)
