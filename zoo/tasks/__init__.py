"""Tasks. Importing them registers every built-in part, since they stand on the others."""

from zoo.tasks.alignment.task import Alignment
from zoo.tasks.base import Task, load
from zoo.tasks.clustering import NodeClustering
from zoo.tasks.graph import GraphClassification, GraphRegression
from zoo.tasks.graph_bert import GraphBertPretraining
from zoo.tasks.links.edges import EdgeClassification, EdgeRegression
from zoo.tasks.links.prediction import EdgePretraining, LinkPrediction
from zoo.tasks.node import NodeClassification, NodeRegression
from zoo.tasks.signals import Forecasting

__all__ = [
    "Alignment",
    "EdgeClassification",
    "EdgePretraining",
    "EdgeRegression",
    "Forecasting",
    "GraphBertPretraining",
    "GraphClassification",
    "GraphRegression",
    "LinkPrediction",
    "NodeClassification",
    "NodeClustering",
    "NodeRegression",
    "Task",
    "load",
]
