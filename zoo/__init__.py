"""A graph neural network model zoo. Names load on first use, so that `zoo --help` is instant."""

from typing import TYPE_CHECKING, Any

from zoo.memory import import_quickly

if TYPE_CHECKING:
    from zoo.analysis.commands import inspect as inspect
    from zoo.analysis.commands import report as report
    from zoo.data import GraphSet as GraphSet
    from zoo.data import OneGraph as OneGraph
    from zoo.data import Source as Source
    from zoo.data import TensorSet as TensorSet
    from zoo.data.samplers.base import Sampler as Sampler
    from zoo.data.samplers.negatives import NegativeSampler as NegativeSampler
    from zoo.errors import UserError as UserError
    from zoo.graph import Graph as Graph
    from zoo.graph import GraphInfo as GraphInfo
    from zoo.inference.predictor import Predictor as Predictor
    from zoo.inference.predictor import embed as embed
    from zoo.inference.predictor import predict as predict
    from zoo.models import Encoder as Encoder
    from zoo.models import Method as Method
    from zoo.registry import register as register
    from zoo.runs.fit import Run as Run
    from zoo.runs.fit import fit as fit
    from zoo.tasks import Task as Task
    from zoo.tasks import load as load
    from zoo.tasks.links.scorers import Scorer as Scorer
    from zoo.tasks.losses import Loss as Loss
    from zoo.tasks.metrics import Metric as Metric
    from zoo.tasks.readouts import Readout as Readout

_HOMES = {
    "Encoder": "zoo.models",
    "Graph": "zoo.graph",
    "GraphInfo": "zoo.graph",
    "GraphSet": "zoo.data",
    "Loss": "zoo.tasks.losses",
    "Method": "zoo.models",
    "Metric": "zoo.tasks.metrics",
    "NegativeSampler": "zoo.data.samplers.negatives",
    "OneGraph": "zoo.data",
    "Predictor": "zoo.inference.predictor",
    "Readout": "zoo.tasks.readouts",
    "Run": "zoo.runs.fit",
    "Sampler": "zoo.data.samplers.base",
    "Scorer": "zoo.tasks.links.scorers",
    "Source": "zoo.data",
    "Task": "zoo.tasks",
    "TensorSet": "zoo.data",
    "UserError": "zoo.errors",
    "embed": "zoo.inference.predictor",
    "fit": "zoo.runs.fit",
    "inspect": "zoo.analysis.commands",
    "load": "zoo.tasks",
    "predict": "zoo.inference.predictor",
    "register": "zoo.registry",
    "report": "zoo.analysis.commands",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_quickly(_HOMES[name]), name)
    if name[:1].isupper():
        import_quickly("zoo.tasks")
        if part := import_quickly("zoo.registry").parts().get(name):
            return part
    raise AttributeError(f"module 'zoo' has no attribute {name!r}")
