"""Finds the data module for graphs that are given from Python."""

from collections.abc import Mapping
from typing import Any

from torch_geometric.data import Data, Dataset, HeteroData

from zoo.data.module import DataModule
from zoo.data.sources.pyg_objects import PyGGraph, PyGGraphs
from zoo.data.sources.table_objects import NetworkXGraph, PyGHeteroGraph
from zoo.errors import UserError


def holds_graphs(data: object) -> bool:
    """Whether it is the data itself, and no data module, name or spec."""
    if isinstance(data, Mapping):
        return "train" in data and not isinstance(data["train"], str)
    return not isinstance(data, DataModule | str | None)


def module_for(data: Any, many: bool = False) -> type[DataModule]:
    """With `many`, even one graph is a set."""
    if isinstance(data, Dataset | list | tuple) and len(data) == 1 and not many:
        data = data[0]
    if isinstance(data, HeteroData):
        return PyGHeteroGraph
    if isinstance(data, Data):
        return PyGGraphs if many else PyGGraph
    if isinstance(data, Dataset | list | tuple | Mapping):
        return PyGGraphs
    if hasattr(data, "is_multigraph"):
        return NetworkXGraph
    raise UserError(
        f"data cannot be a {type(data).__name__}. Give a graph or a dataset of PyG, a graph of "
        "NetworkX, or a data module: for DataFrames, zoo.GraphTables(nodes=..., edges=...)."
    )
