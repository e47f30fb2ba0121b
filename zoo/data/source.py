"""What a source hands to its data module."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage
from zoo.data.scaling import compact
from zoo.errors import UserError
from zoo.files import digest
from zoo.graph import Graph
from zoo.ops import Features, SparseMatrix


@dataclass
class Source:
    """One graph, with its labels kept apart.

    Attributes:
        graph: Raw features and edges.
        labels: A class number or a row of values for each node. -1 or NaN means unknown.
        label_names: The classes, or the columns of `labels`.
        splits: The dataset's own splits: for each stage, a `[nodes, splits]` mask.
    """

    graph: Graph
    labels: Tensor | None = None
    label_names: tuple[str, ...] = ()
    splits: dict[Stage, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        graph = self.graph
        edges = graph.edge_index
        if edges.numel() and not 0 <= edges.min() <= edges.max() < graph.num_nodes:
            raise UserError(f"edge_index names nodes outside 0 to {graph.num_nodes - 1}.")
        for name in ("x", "edge_weight", "edge_attr"):
            value = graph.stored.get(name)
            values = value.values if isinstance(value, SparseMatrix) else value
            if values is not None and (count := int((~values.isfinite()).sum())):
                raise UserError(f"{name} holds {count} NaN or infinite values. Replace them.")
        if graph.edge_weight is not None and (count := int((graph.edge_weight < 0).sum())):
            raise UserError(f"{count} edge weights are negative. Use them as edge features.")
        if graph.features is not None:
            self.graph = graph.replace(x=compact(graph.features))

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.graph)

    @staticmethod
    def from_pyg(data: Any) -> "Source":
        """From a PyG `Data` with `y` and, if it has splits, `train_mask` and the like."""
        edge_attr = None if data.edge_attr is None else _matrix(data.edge_attr)
        graph = Graph(
            x=None if data.x is None else _features(data.x),
            edge_index=data.edge_index.long(),
            edge_weight=None if data.edge_weight is None else data.edge_weight.float(),
            edge_attr=edge_attr,
            edge_type=data.get("edge_type"),
            num_nodes=data.num_nodes,
        )
        splits = {}
        if all(f"{stage}_mask" in data for stage in STAGES):
            masks = [data[f"{stage}_mask"].bool().view(data.num_nodes, -1) for stage in STAGES]
            splits = dict(zip(STAGES, torch.broadcast_tensors(*masks), strict=True))
        return Source(graph, data.y, splits=splits)


def fingerprint(*values: Any) -> str:
    """A hash of graphs, tensors and builtins."""
    return digest(*(part for value in values for part in _hashable(value)))


def _hashable(value: Any) -> list[object]:
    if isinstance(value, Graph):
        return _hashable(value.stored)
    if isinstance(value, dict):
        return _hashable(sorted(value.items()))
    if isinstance(value, list | tuple):
        return [part for item in value for part in _hashable(item)]
    if isinstance(value, SparseMatrix):
        return _hashable([value.shape, value.pattern.rowptr, value.pattern.col, value.values])
    if isinstance(value, Tensor):
        return [tuple(value.shape), value.cpu().contiguous().numpy().reshape(-1).data]
    return [value]


def _matrix(values: Tensor) -> Tensor:
    return (values[:, None] if values.dim() == 1 else values.flatten(1)).float()


def _features(x: Tensor) -> Features:
    return _matrix(x) if x.layout == torch.strided else SparseMatrix.from_tensor(x.float())
