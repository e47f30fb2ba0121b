"""Data modules. Importing a source registers it."""

from zoo.data.base import DataModule
from zoo.data.digits import Digits
from zoo.data.one_graph import OneGraph
from zoo.data.pyg import Heterophilous, Planetoid, PyGDataset
from zoo.data.source import Source
from zoo.data.tables.module import GraphTables
from zoo.data.tables.triples import Triples

__all__ = [
    "DataModule",
    "Digits",
    "GraphTables",
    "Heterophilous",
    "OneGraph",
    "Planetoid",
    "PyGDataset",
    "Source",
    "Triples",
]
