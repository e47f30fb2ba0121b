"""Tasks that predict something of each edge."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.graph import Graph, GraphInfo
from zoo.ops.dispatch import widened
from zoo.registry import Spec, register
from zoo.tasks.labelled import Classifier, Regressor
from zoo.tasks.links.base import PairTask
from zoo.tasks.links.perceptron import PairMLP
from zoo.tasks.links.tables import read_pairs
from zoo.tasks.predicting import Passes, Request

# A node's mean label starts from the overall one, which weighs as much as so many of its own.
_PRIOR_COUNT = 2


class EdgeTask(PairTask):
    """A perceptron on the two ends, the edge's own features, and the labels around its ends."""

    units = "edges"
    default_encoder: ClassVar[Spec | None] = {
        "class_path": "GraphSAGE",
        "init_args": {"dropout": 0.2},
    }
    prior: Tensor

    def edge_inputs(self, info: GraphInfo) -> set[str]:
        return super().edge_inputs(info) | {"edge_attr"}

    def build_head(self, info: GraphInfo) -> None:
        self.objective = self.make_objective(info)
        self.register_buffer("prior", torch.zeros(self.objective.width))
        self.directed, self.num_types = info.directed, len(info.link_types)
        if self.encoder is not None:
            around = 4 * 2 * self.objective.width
            own = info.num_pair_features + (self.num_types if self.num_types > 1 else 0)
            self.reads_common, widths = (
                not info.bipartite,
                (self.build_vectors(), self.objective.width),
            )
            self.mlp = PairMLP(
                *widths, self.pair_options, info.directed, self.reads_common, around + own
            )

    def fit_labels(self, labels: Tensor) -> None:
        super().fit_labels(labels)
        self.prior.copy_(self.objective.answers(labels).nanmean(0).nan_to_num())

    def forward(self, batch: Graph) -> Tensor:
        """The outputs for `batch.pair_index`."""
        if self.method is not None:
            return self.objective.outputs(self.method.score(batch))
        inputs = [self._labels_around(batch)]
        inputs += [batch.pair_attr] if "pair_attr" in batch else []
        inputs += [F.one_hot(batch.pair_type, self.num_types)] if self.num_types > 1 else []
        z, pairs = self.pair_vectors(batch), batch.pair_index
        return widened(self.mlp(batch, z, pairs, ops.pair_terms(z, pairs), *inputs))

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        blank = ["select"] * (isinstance(request.select, str) and request.select == "unlabelled")
        request.allow("pairs", *blank, reason="give --pairs, or leave labels blank in the edges")
        asked = None if request.pairs is None else read_pairs(passes, request.pairs)
        for batch in passes.examples.to_predict(passes.feed, asked):
            names = passes.examples.pair_names(batch.pair_index, batch.pair_type)
            (predicted,) = passes.run([batch])
            yield pa.table(names | self.objective.columns(predicted, passes.info.label_names))

    def _labels_around(self, batch: Graph) -> Tensor:
        """For both ends, the mean and the count of the known labels on edges out and in."""
        answers = self.objective.answers(batch.known_y) - self.prior
        rows = torch.cat([answers.nan_to_num(), answers.isfinite()], 1)
        zeros = rows.new_zeros(batch.num_nodes, rows.size(1))
        sides = [zeros.index_add(0, ends, rows) for ends in batch.known_index]
        summaries = []
        for side in sides if self.directed else [sides[0] + sides[1]]:
            total, count = side.chunk(2, 1)
            summaries += [total / (count + _PRIOR_COUNT), count.log1p() / 4]
        source, target = torch.cat(summaries, 1)[batch.pair_index]
        if self.directed:
            return torch.cat([source, target], 1)
        either = [source + target, source * target, source.maximum(target), source.minimum(target)]
        return torch.cat(either, 1)


@register
class EdgeClassification(Classifier, EdgeTask):
    """Predicts a class, or several labels, for each edge.

    Selects by accuracy; with two classes or several labels, by AUROC.
    """


@register
class EdgeRegression(Regressor, EdgeTask):
    """Predicts one or several numbers for each edge, such as a rating, in their own units.

    Selects by RMSE under the squared loss, and otherwise by MAE.
    """
