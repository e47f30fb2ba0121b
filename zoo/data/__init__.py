"""Data modules. Importing a source registers it."""

from zoo.data.base import DataModule
from zoo.data.digits import Digits
from zoo.data.one_graph import OneGraph
from zoo.data.pairs.module import GraphPair
from zoo.data.pyg import Heterophilous, Planetoid, PyGDataset
from zoo.data.sets.module import GraphSet
from zoo.data.sets.smiles import MoleculeNet, Smiles
from zoo.data.sets.source import TensorSet
from zoo.data.sets.tables import GraphSetTables
from zoo.data.sets.tu import TUDataset
from zoo.data.signals.module import SignalTables
from zoo.data.source import Source
from zoo.data.tables.module import GraphTables
from zoo.data.tables.triples import Triples

__all__ = [
    "DataModule",
    "Digits",
    "GraphPair",
    "GraphSet",
    "GraphSetTables",
    "GraphTables",
    "Heterophilous",
    "MoleculeNet",
    "OneGraph",
    "Planetoid",
    "PyGDataset",
    "SignalTables",
    "Smiles",
    "Source",
    "TUDataset",
    "TensorSet",
    "Triples",
]
