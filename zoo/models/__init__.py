"""Encoders and methods. Importing a family registers it."""

from zoo.models.base import Encoder, Method
from zoo.models.conv import Conv, Step
from zoo.models.embeddings import Embeddings, LightGCN
from zoo.models.gat import GAT, GATv2
from zoo.models.gcn import GCN, GCNII
from zoo.models.gin import GIN
from zoo.models.heuristics import (
    AdamicAdar,
    CommonNeighbours,
    LinkMethod,
    MeanLabel,
    Popularity,
    ResourceAllocation,
)
from zoo.models.label_propagation import LabelPropagation
from zoo.models.layers import Linear
from zoo.models.mlp import MLP
from zoo.models.propagation import APPNP, GRAND, SGC
from zoo.models.pyg_conv import PyGConv
from zoo.models.sage import GraphSAGE
from zoo.models.stack import Stack

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GCNII",
    "GIN",
    "GRAND",
    "MLP",
    "SGC",
    "AdamicAdar",
    "CommonNeighbours",
    "Conv",
    "Embeddings",
    "Encoder",
    "GATv2",
    "GraphSAGE",
    "LabelPropagation",
    "LightGCN",
    "Linear",
    "LinkMethod",
    "MeanLabel",
    "Method",
    "Popularity",
    "PyGConv",
    "ResourceAllocation",
    "Stack",
    "Step",
]
