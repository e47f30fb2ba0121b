"""Models that propagate many hops with no weights between them."""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, normalized_adjacency, structural
from zoo.models.conv import Conv, Ending, Step
from zoo.models.layers import Dropout, Linear
from zoo.models.mlp import MLP, DenseLayer
from zoo.models.stack import Stack
from zoo.ops import Features, SparseMatrix
from zoo.options import DropRate, Fraction, SearchSpace, Size
from zoo.registry import register

_PERCEPTRON: SearchSpace = {"num_layers": None, "norm": None, "residual": None}


def _walk(step: Step, hops: int) -> Iterator[Step]:
    """The steps of so many propagations that end at `step`."""
    return (step.before(left) for left in reversed(range(hops)))


def _power(x: Features, step: Step, hops: int) -> Tensor:
    h = ops.dense(x)
    for hop in _walk(step, hops):
        h = ops.spmm(hop.matrix(normalized_adjacency, h), h)
    return h


def _propagated_features(graph: Graph, hops: int, hops_left: int | None) -> Tensor:
    return _power(graph.x, Step(graph, hops_left, graph.x), hops)


class SGCEnding(Ending):
    """Âᴷ x W + b."""

    def __init__(self, hops: int) -> None:
        super().__init__()
        self.hops = hops

    def forward(self, x: Features, step: Step, head: Linear | None) -> Tensor:
        if step.is_fixed(x):
            h = step.graph.derived(_propagated_features, hops=self.hops, hops_left=step.hops_left)
            return h if head is None else head.forward(h)
        if head is None:
            return _power(x, step, self.hops)
        return head.add_bias(_power(head.product(x), step, self.hops))


@register
class SGC(Stack):
    """A linear model on propagated features (Wu et al., 2019).

    Args:
        steps: How many times to propagate.
        input_dropout: The share of input features to drop.
    """

    head_is_layer = True
    search_space: ClassVar[SearchSpace] = {
        **dict.fromkeys(["hidden_channels", "num_layers", "dropout", "norm", "residual"]),
        "steps": {"low": 1, "high": 8},
    }

    def __init__(self, *, steps: Size = 2, input_dropout: DropRate = 0.0) -> None:
        super().__init__(num_layers=1, input_dropout=input_dropout)
        self.steps = steps

    def ending(self, channels: int) -> Ending:
        return SGCEnding(self.steps)


@structural
def _damped(graph: Graph, alpha: float) -> SparseMatrix:
    matrix = graph.derived(normalized_adjacency)
    return matrix.with_values((1 - alpha) * matrix.values)


class APPNPEnding(Ending):
    """z ← (1 - alpha) Â z + alpha h, starting from the prediction h."""

    def __init__(self, hops: int, alpha: float, dropout: float) -> None:
        super().__init__()
        self.hops, self.alpha, self.dropout = hops, alpha, dropout

    def forward(self, x: Features, step: Step, head: Linear | None) -> Tensor:
        z = super().forward(x, step, head)
        start = self.alpha * z
        for hop in _walk(step, self.hops):
            matrix = step.graph.derived(_damped, alpha=self.alpha).corner(hop.rows, len(z))
            if self.training and self.dropout:
                matrix = matrix.with_values(ops.dropout(matrix.values, self.dropout))
            z = ops.spmm(matrix, z).add_(ops.dense(ops.first_rows(start, hop.rows)))
        return z


@register
class APPNP(MLP):
    """A perceptron whose predictions spread by personalised PageRank (Gasteiger et al., 2019).

    Args:
        steps: How many times to propagate.
        alpha: The chance of returning to the start at each step.
        propagation_dropout: The share of the adjacency's entries to drop at each step.
    """

    uses = Stack.uses
    search_space: ClassVar[SearchSpace] = {
        **_PERCEPTRON,
        "steps": [5, 10, 20],
        "alpha": {"low": 0.05, "high": 0.3, "step": 0.05},
    }

    def __init__(
        self,
        *,
        steps: Size = 10,
        alpha: Fraction = 0.1,
        propagation_dropout: DropRate = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.steps, self.alpha, self.propagation_dropout = steps, alpha, propagation_dropout

    def ending(self, channels: int) -> Ending:
        return APPNPEnding(self.steps, self.alpha, self.propagation_dropout)


class RandomPropagation(Conv):
    """mean(x, Â x, ..., Âᴷ x) W + b, with whole nodes' features dropped from x in training."""

    def __init__(
        self, linear: Linear, hops: int, dropout: float, between: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.linear, self.hops, self.dropout, self.between = linear, hops, dropout, between

    def forward(self, x: Features, step: Step) -> Tensor:
        if self.between is None:
            # All of it is linear, so the product can come first and narrow the propagation.
            return self.linear.add_bias(self._spread(self.linear.product(x), step))
        h = step.graph.x if x is step.graph.features else ops.dense(x)
        out: Tensor = self.linear(self.between(self._spread(h, step)))
        return out

    def _spread(self, x: Tensor, step: Step) -> Tensor:
        kept = x.new_full((len(x), 1), 1 - self.dropout)
        total = x = x * ((torch.bernoulli(kept) if self.training else kept) / (self.hops + 1))
        for hop in _walk(step, self.hops):
            total = ops.spmm(hop.matrix(normalized_adjacency, total), total)
            total.add_(ops.dense(ops.first_rows(x, hop.rows)))
        return total


@register
class GRAND(MLP):
    """Random propagation and a perceptron (Feng et al., 2020). Use it with `consistency`.

    Args:
        steps: The highest power of the adjacency in the mean.
        node_dropout: The share of nodes whose features are dropped whole.
        classic: As in the paper: propagate the features themselves, then apply BatchNorm (if that
            is the norm) and input dropout, and let each norm follow its activation. Otherwise input
            dropout comes first and only hidden vectors are propagated, many times faster.
    """

    uses = Stack.uses
    search_space: ClassVar[SearchSpace] = {
        **_PERCEPTRON,
        "steps": {"low": 2, "high": 10},
        "node_dropout": {"low": 0.3, "high": 0.7, "step": 0.1},
    }

    def __init__(
        self, *, steps: Size = 8, node_dropout: DropRate = 0.5, classic: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if self.num_layers < 2:
            raise UserError("GRAND needs num_layers of 2 or more: the task's head is one of them.")
        self.steps, self.node_dropout = steps, node_dropout
        self.late_dropout = self.input_dropout if classic else None
        if classic:
            self.input_dropout, self.norm_follows_activation = 0, True

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        if index > 0:
            return DenseLayer(in_channels, self.hidden_channels)
        between = None
        if self.late_dropout is not None:
            norm = nn.BatchNorm1d(in_channels) if self.norm == "batch" else nn.Identity()
            between = nn.Sequential(norm, Dropout(self.late_dropout))
        linear = Linear(in_channels, self.hidden_channels)
        return RandomPropagation(linear, self.steps, self.node_dropout, between)
