"""Encoders and methods. Importing a family registers it."""

from zoo.models.base import Encoder, Method
from zoo.models.compgcn import CompGCN
from zoo.models.conv import Conv, Step
from zoo.models.dual_amn import DualAMN
from zoo.models.edge_convs import GINE, MPNN, GENConv
from zoo.models.embeddings import Embeddings, LightGCN
from zoo.models.forecasters import Autoregression, LastValue, SeasonalMean
from zoo.models.gat import GAT, GATv2
from zoo.models.gcn import GCN, GCNII
from zoo.models.gin import GIN
from zoo.models.graph_bert import GraphBert
from zoo.models.heuristics import (
    AdamicAdar,
    CommonNeighbours,
    LinkMethod,
    Popularity,
    ResourceAllocation,
)
from zoo.models.label_propagation import LabelPropagation
from zoo.models.layers import Linear
from zoo.models.mean_label import MeanLabel
from zoo.models.mlp import MLP
from zoo.models.propagation import APPNP, GRAND, SGC
from zoo.models.pyg_conv import PyGConv
from zoo.models.rgcn import RGCN
from zoo.models.sage import GraphSAGE
from zoo.models.soft_matching import SoftMatching
from zoo.models.stack import Stack
from zoo.models.temporal import TGCN, STDiffusion
from zoo.models.trees import BoostedTrees, NeighbourTrees

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GCNII",
    "GIN",
    "GINE",
    "GRAND",
    "MLP",
    "MPNN",
    "RGCN",
    "SGC",
    "TGCN",
    "AdamicAdar",
    "Autoregression",
    "BoostedTrees",
    "CommonNeighbours",
    "CompGCN",
    "Conv",
    "DualAMN",
    "Embeddings",
    "Encoder",
    "GATv2",
    "GENConv",
    "GraphBert",
    "GraphSAGE",
    "LabelPropagation",
    "LastValue",
    "LightGCN",
    "Linear",
    "LinkMethod",
    "MeanLabel",
    "Method",
    "NeighbourTrees",
    "Popularity",
    "PyGConv",
    "ResourceAllocation",
    "STDiffusion",
    "SeasonalMean",
    "SoftMatching",
    "Stack",
    "Step",
]
