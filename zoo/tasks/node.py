"""Tasks that predict something of each node."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa
import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, Needs
from zoo.models import Linear
from zoo.ops import on_host, send
from zoo.ops.dispatch import widened
from zoo.options import NonNegative, Positive, Size
from zoo.registry import Spec, register
from zoo.tasks.base import Task
from zoo.tasks.labelled import Classifier, Regressor
from zoo.tasks.objectives import Objective
from zoo.tasks.predicting import Passes, Request

_DRAWS = 8
# For consistency, an encoder that computes only chosen nodes gets so many random ones a step.
_UNLABELLED = 256


class NodeTask(Task):
    """A linear head on each node's vector."""

    units = "nodes"
    # The skips let it fall back on a node's own features where the edges carry nothing.
    default_encoder: ClassVar[Spec | None] = {
        "class_path": "GCN",
        "init_args": {"classic": False, "residual": "linear", "norm": "layer", "dropout": 0.7},
    }

    def build_head(self, info: GraphInfo) -> None:
        self.objective = self.make_objective(info)
        if self.encoder is not None:
            self.head = Linear(self.encoder.out_channels, self.objective.width)

    def forward(self, batch: Graph) -> Tensor:
        """The outputs for the batch's targets or, if it names none, for every node."""
        if self.method is not None:
            return self.objective.outputs(self.method.score(batch))
        return self._outputs(batch, batch.get("target_index"))

    def loss(self, batch: Graph) -> Tensor:
        if "target_weight" not in batch:
            return super().loss(batch)
        # Rows are drawn by their weights, which weighs any objective's loss.
        rows = torch.multinomial(on_host(batch.target_weight), _DRAWS * len(batch.y), True)
        rows, labels = send((rows, on_host(batch.y)[rows]), self.device)
        return self.objective.loss(self(batch)[rows], labels)

    def embed(self, batch: Graph) -> Tensor:
        return widened(self.require_encoder().rows(batch, batch.target_index))

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        rows, ids = passes.select(request), passes.examples.source.ids
        # A model says nothing of use about a type of node for which it saw no labels.
        if self.units == "nodes" and self.lineage and ids is not None and len(ids.by_type) > 1:
            rows = rows[torch.isin(ids.types[rows], self.lineage[-1]["types"])]
        if not len(rows):
            raise UserError(f"--select {request.select} leaves no node of a type that has labels.")
        return passes.tables(rows)

    def _outputs(self, batch: Graph, nodes: Tensor | None) -> Tensor:
        return widened(self.require_encoder().rows(batch, nodes, self.head))


@register
class NodeClassification(Classifier, NodeTask):
    """Predicts a class, or several labels, for each node.

    Selects by accuracy; with two classes or several labels, by AUROC.

    Args:
        consistency: The weight of GRAND's loss, which pulls several noisy predictions for every
            node, labelled or not, toward their sharpened mean.
        consistency_samples: How many noisy predictions.
        consistency_temperature: Lower sharpens more.
    """

    def __init__(
        self,
        *,
        consistency: NonNegative = 0.0,
        consistency_samples: Size = 4,
        consistency_temperature: Positive = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.consistency, self.samples = consistency, consistency_samples
        self.temperature = consistency_temperature

    def make_objective(self, info: GraphInfo) -> Objective:
        if self.consistency and info.label_kind != "class":
            raise UserError("consistency needs one class a node, not several labels.")
        return super().make_objective(info)

    def needs(self) -> Needs:
        needs = super().needs()
        return replace(needs, trains_on_all_nodes=True) if self.consistency else needs

    def loss(self, batch: Graph) -> Tensor:
        if not self.consistency:
            return super().loss(batch)
        nodes, rows = None, batch.target_index
        if self.encoder is not None and self.encoder.selective:
            chosen = torch.cat([on_host(rows), torch.randint(batch.num_nodes, (_UNLABELLED,))])
            nodes, rows = send(chosen, rows.device), slice(len(rows))
        samples = torch.stack([self._outputs(batch, nodes) for _ in range(self.samples)])
        labelled = samples[:, rows].flatten(0, 1)
        # Classes lead, since softmax over a short last dimension does not vectorise.
        probabilities = samples.transpose(1, 2).contiguous().softmax(1)
        sharpened = (probabilities.detach().mean(0).log() / self.temperature).softmax(0)
        disagreement = (probabilities - sharpened).square().sum(1).mean()
        supervised = self.objective.loss(labelled, batch.y.repeat(self.samples))
        return supervised + self.consistency * disagreement


@register
class NodeRegression(Regressor, NodeTask):
    """Predicts one or several numbers for each node, and reports errors in their own units.

    Selects by RMSE under the squared loss, and otherwise by MAE.
    """
