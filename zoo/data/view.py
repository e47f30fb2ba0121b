"""Which part of a graph a stage may see."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from zoo.graph import Graph


@dataclass(frozen=True, eq=False)
class View:
    """The whole graph, unless something is named.

    Attributes:
        nodes_until: Leave out the nodes that appear later.
        edges_until: Leave out the edges that appear later.
        hidden: Which rows of the source's links to leave out. The graph then has `edge_link`,
            which tells the links that remain from its other edges.
    """

    nodes_until: float | None = None
    edges_until: float | None = None
    hidden: Tensor | None = None


WHOLE = View()

GraphAt = Callable[[View], Graph]
