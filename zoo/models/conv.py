"""What a family gives the shared stack: a convolution, and perhaps an ending."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph
from zoo.models.layers import Linear
from zoo.ops import Features, SparseMatrix

Structure = Callable[[Graph], SparseMatrix]


class Step(NamedTuple):
    """Where a layer stands in a pass.

    Attributes:
        graph: The batch.
        hops_left: How many hops the later layers take, or None if they need every node.
        initial: The input of the first layer.
    """

    graph: Graph
    hops_left: int | None
    initial: Features

    @property
    def rows(self) -> int:
        """How many leading nodes this layer must compute."""
        return self.graph.within(self.hops_left)

    def before(self, hops: int) -> "Step":
        return self if self.hops_left is None else self._replace(hops_left=self.hops_left + hops)

    def matrix(self, structure: Structure, x: Features) -> SparseMatrix:
        """The part of a derived matrix that takes the rows of `x` to this layer's rows."""
        return self.graph.derived(structure).corner(self.rows, x.shape[0])

    def aggregate(self, structure: Structure, x: Features) -> Tensor:
        if self.is_fixed(x):
            return self.graph.derived(_aggregated_features, structure=structure, rows=self.rows)
        return ops.spmm(self.matrix(structure, x), ops.dense(x))

    def aggregate_linear(self, structure: Structure, x: Features, linear: Linear) -> Tensor:
        """`M x W + b`, aggregating on the cheaper side of the product."""
        if linear.narrows(x) and not self.is_fixed(x):
            return linear.add_bias(self.aggregate(structure, linear.product(x)))
        out: Tensor = linear(self.aggregate(structure, x))
        return out

    def is_fixed(self, x: Features) -> bool:
        """Whether `x` is the graph's own dense features, which need aggregating only once."""
        return x is self.graph.features and isinstance(x, Tensor) and not x.requires_grad


def _aggregated_features(graph: Graph, structure: Structure, rows: int) -> Tensor:
    return ops.spmm(graph.derived(structure).corner(rows, graph.num_nodes), graph.x)


class Conv(nn.Module):
    """One layer of a stack: it returns `step.rows` rows, having looked `hops` edges away.

    The stack may add to the result in place. With `signals`, `x` may be `[nodes, samples, width]`.
    With `sums`, the result grows with the degree, so the stack never runs in fp16.
    A training step holds about `node_vectors` hidden vectors a node and `edge_values` an edge.
    """

    hops = 1
    sums = False
    node_vectors = 3
    edge_values = 0
    signals = False

    def forward(self, x: Features, step: Step) -> Tensor:
        raise NotImplementedError


class Ending(nn.Module):
    """What follows the last block. One that propagates does so after the task's head."""

    hops = 0
    signals = True

    def forward(self, x: Features, step: Step, head: Linear | None) -> Tensor:
        out: Tensor = ops.dense(x) if head is None else head(x)
        return out
