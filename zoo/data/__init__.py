"""Data modules. Importing a source registers it."""

from zoo.data.base import DataModule
from zoo.data.digits import Digits
from zoo.data.one_graph import OneGraph
from zoo.data.pyg import Heterophilous, Planetoid, PyGDataset
from zoo.data.source import Source

__all__ = ["DataModule", "Digits", "Heterophilous", "OneGraph", "Planetoid", "PyGDataset", "Source"]
