"""Tasks. Importing them registers every built-in part, since they stand on the others."""

from zoo.tasks.base import Task, load
from zoo.tasks.links.edges import EdgeClassification, EdgeRegression
from zoo.tasks.links.prediction import EdgePretraining, LinkPrediction
from zoo.tasks.node import NodeClassification, NodeRegression

__all__ = [
    "EdgeClassification",
    "EdgePretraining",
    "EdgeRegression",
    "LinkPrediction",
    "NodeClassification",
    "NodeRegression",
    "Task",
    "load",
]
