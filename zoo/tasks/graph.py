"""Tasks that predict something of each graph, or of each sample of signals on one."""

from collections.abc import Iterator
from typing import Any, ClassVar

import pyarrow as pa
import torch
from torch import Tensor, nn

from zoo import ops
from zoo.graph import Graph, GraphInfo
from zoo.graph.samples import tiled
from zoo.models import Linear
from zoo.ops.dispatch import widened
from zoo.options import DropRate, NonNegative, Positive, SearchSpace, Size
from zoo.registry import register, small_part
from zoo.tasks.base import Task
from zoo.tasks.labelled import Classifier, Regressor
from zoo.tasks.nearest import nearest_labelled
from zoo.tasks.optimization import Schedule
from zoo.tasks.predicting import Passes, Request, Vectors
from zoo.tasks.readouts import ReadoutName
from zoo.tasks.signals import sample_vectors

# A deep network learns so few by heart, unless their edges have features to go on, as bonds do.
_FEW_GRAPHS = 2_000
_SMALL: dict[str, Any] = {"hidden_channels": 32, "dropout": 0.0}
_DEEP = {"num_layers": 5, "dropout": 0.1, "norm": "batch", "residual": "add", "project_input": True}
_WITH_EDGE_FEATURES = {"num_layers": 4, "dropout": 0.0, "norm": "batch", "jumping_knowledge": "cat"}


class GraphTask(Task):
    """Pools the nodes' vectors, and applies a perceptron.

    The encoder and each option that is null are chosen for the data, and written to the config.

    Args:
        readout: How to pool: `sum`, `mean`, `max`, `mean_max`, `attention`, `sort` (SortPool) or
            `diffpool`.
        readout_size: How many nodes `sort` keeps, or how many clusters `diffpool` makes.
        head_dropout: The share of the perceptron's hidden layer to drop.
        lr: The learning rate.
        weight_decay: The pull of the weights toward zero.
        schedule: How the learning rate falls between the warm-up and the last epoch.
    """

    units = "graphs"
    max_epochs = 100
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 3e-4, "high": 1e-2, "log": True},
        "weight_decay": None,
        "readout": ["sum", "mean", "mean_max"],
    }

    def __init__(
        self,
        *,
        readout: ReadoutName | None = None,
        readout_size: Size = 10,
        head_dropout: DropRate = 0.2,
        lr: Positive = 0.003,
        weight_decay: NonNegative = 0.0,
        schedule: Schedule = "cosine",
        **kwargs: Any,
    ) -> None:
        super().__init__(lr=lr, weight_decay=weight_decay, schedule=schedule, **kwargs)
        self.readout_size, self.head_dropout = readout_size, head_dropout

    def defaults(self, info: GraphInfo) -> dict[str, Any]:
        if info.window:
            name, readout, shape = "STDiffusion", "mean_max", {}
        elif info.num_edge_features:
            name, readout, shape = "GINE", "sum", _WITH_EDGE_FEATURES
        elif info.num_graphs < _FEW_GRAPHS:
            name, readout, shape = "GIN", "mean_max", _SMALL
        else:
            name, readout, shape = "GIN", "sum", _DEEP
        return {"encoder": {"class_path": name, "init_args": shape}, "readout": readout}

    def build_head(self, info: GraphInfo) -> None:
        self.objective = self.make_objective(info)
        if self.encoder is not None:
            width = self.encoder.out_channels
            self.pool = small_part("readout", self.arguments["readout"])(width, self.readout_size)
            hidden = min(max(width, 32), 128)
            self.hidden = Linear(self.pool.out_channels, hidden)
            self.head = Linear(hidden, self.objective.width)
            # A sum over many nodes would start with outputs far from any label.
            nn.init.uniform_(self.head.weight, -1e-3, 1e-3)

    def forward(self, batch: Graph) -> Tensor:
        """The outputs for the batch's graphs."""
        if self.method is not None:
            return self.objective.outputs(self.method.score(batch))
        return self._outputs(self._pooled(batch)[0])

    def loss(self, batch: Graph) -> Tensor:
        pooled, extra = self._pooled(batch)
        return self.objective.loss(self._outputs(pooled), batch.y) + extra

    def embed(self, batch: Graph) -> Tensor:
        """What the perceptron's hidden layer makes of each graph."""
        pooled = self._pooled(batch)[0]
        return widened(self.hidden(pooled))

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        """A graph that could not be read keeps its row, with blanks."""
        rows = passes.select(request)
        readable = passes.examples.is_readable(rows)
        columns = self.objective.columns(passes.joined(rows[readable]), passes.info.label_names)
        columns |= nearest_labelled(passes, rows[readable], request.nearest)
        places = pa.array((readable.cumsum(0) - 1).numpy(), mask=~readable.numpy())
        found = dict(zip(columns, pa.table(columns).take(places).columns, strict=True))
        yield passes.table(rows, found)

    def embeddings(self, passes: Passes, request: Request) -> Vectors:
        """A graph that could not be read has no vector."""
        rows = passes.select(request)
        rows = rows[passes.examples.is_readable(rows)]
        names = passes.examples.names(rows) | nearest_labelled(passes, rows, request.nearest)
        return names, passes.joined(rows, vectors=True)

    def _pooled(self, batch: Graph) -> tuple[Tensor, Tensor | float]:
        encoder = self.require_encoder()
        if "num_samples" in batch:
            h = sample_vectors(encoder, batch).transpose(0, 1).flatten(0, 1)
            batch = batch.derived(tiled, copies=batch.num_samples)
        else:
            batch = batch if "ptr" in batch else _as_one(batch)
            h = encoder(batch)
        # A sum over a large graph can overflow 16 bits.
        with torch.autocast(h.device.type, enabled=False):
            pooled = self.pool(batch, h.to(self.dtype))
        return (pooled, 0.0) if isinstance(pooled, Tensor) else pooled

    def _outputs(self, pooled: Tensor) -> Tensor:
        with torch.autocast(pooled.device.type, enabled=False):
            hidden = ops.dropout(self.hidden(pooled), self.head_dropout, self.training, relu=True)
            return widened(self.head(hidden))


def _as_one(graph: Graph) -> Graph:
    batch = graph.edge_index.new_zeros(graph.num_nodes)
    return graph.replace(batch=batch, ptr=batch.new_tensor([0, len(batch)]))


@register
class GraphClassification(Classifier, GraphTask):
    """Predicts a class, or several labels, for each graph.

    Selects by accuracy; with two classes or several labels, by AUROC.
    """


@register
class GraphRegression(Regressor, GraphTask):
    """Predicts one or several numbers for each graph, and reports errors in their own units.

    Selects by RMSE under the squared loss, and otherwise by MAE.
    """
