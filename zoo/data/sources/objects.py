"""Finds the data module for graphs that are given from Python."""

from collections.abc import Mapping
from typing import Any

from torch_geometric.data import Batch, Data, Dataset, HeteroData

from zoo.data.module import DataModule
from zoo.data.sources.graph_set import GraphSet
from zoo.data.sources.pyg_objects import PyGGraph, PyGGraphs
from zoo.data.sources.table_objects import NetworkXGraph, PyGHeteroGraph
from zoo.errors import UserError
from zoo.registry import Spec, find, parameters


def holds_graphs(data: object) -> bool:
    """Whether it is the data itself, and no data module, name or spec."""
    if isinstance(data, Mapping):
        return "train" in data and not isinstance(data["train"], str)
    return not isinstance(data, DataModule | str | None)


def module_for(data: Any, many: bool = False) -> Any:
    """With `many`, even one graph is a set."""
    if isinstance(data, Dataset | list | tuple) and len(data) == 1 and not many:
        data = data[0]
    if isinstance(data, HeteroData):
        return PyGHeteroGraph
    if isinstance(data, Data):
        return PyGGraphs if many or isinstance(data, Batch) else PyGGraph
    if isinstance(data, Dataset | list | tuple | Mapping):
        return PyGGraphs
    if hasattr(data, "is_multigraph"):
        return NetworkXGraph
    raise UserError(
        f"data cannot be a {type(data).__name__}. Give a graph or a dataset of PyG, a graph of "
        "NetworkX, or a data module: for DataFrames, zoo.GraphTables(nodes=..., edges=...)."
    )


def module_like(spec: Spec, data: Any, changes: dict[str, Any]) -> DataModule:
    """For other graphs than a run's, with those of its options that still hold."""
    before = find(spec["class_path"])
    kind = module_for(data, many=issubclass(before, GraphSet))
    shared = next(cls for cls in kind.__mro__ if issubclass(before, cls))
    kept = {name: x for name, x in spec["init_args"].items() if name in parameters(shared)}
    # Another kind may have had a column for its split.
    kept |= {} if kind is before else {"split": None}
    module: DataModule = kind(**kept | changes | {"data": data})
    return module
