"""Tasks. Importing them registers every built-in part, since they stand on the others."""

from zoo.tasks.base import Task, load
from zoo.tasks.node import NodeClassification, NodeRegression

__all__ = ["NodeClassification", "NodeRegression", "Task", "load"]
