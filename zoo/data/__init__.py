"""Data modules. Importing a source registers it."""

from zoo.data.examples.base import Question
from zoo.data.module import DataModule
from zoo.data.problem import Problem
from zoo.data.sources.digits import Digits
from zoo.data.sources.graph_set import GraphSet
from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.pairs.module import GraphPair
from zoo.data.sources.pyg import Heterophilous, Planetoid, PyGDataset
from zoo.data.sources.pyg_objects import PyGGraph, PyGGraphs
from zoo.data.sources.sets.smiles import MoleculeNet, Smiles
from zoo.data.sources.sets.tables import GraphSetTables
from zoo.data.sources.sets.tu import TUDataset
from zoo.data.sources.signals.module import SignalTables
from zoo.data.sources.table_objects import NetworkXGraph, PyGHeteroGraph
from zoo.data.sources.tables.module import GraphTables
from zoo.data.sources.tensors import Source, TensorSet
from zoo.data.sources.triples import Triples

__all__ = [
    "DataModule",
    "Digits",
    "GraphPair",
    "GraphSet",
    "GraphSetTables",
    "GraphTables",
    "Heterophilous",
    "MoleculeNet",
    "NetworkXGraph",
    "OneGraph",
    "Planetoid",
    "Problem",
    "PyGDataset",
    "PyGGraph",
    "PyGGraphs",
    "PyGHeteroGraph",
    "Question",
    "SignalTables",
    "Smiles",
    "Source",
    "TUDataset",
    "TensorSet",
    "Triples",
]
