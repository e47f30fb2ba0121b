"""Grouping nodes with no labels."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo
from zoo.notices import tell
from zoo.ops import rows_of
from zoo.options import SearchSpace, Size
from zoo.registry import Spec, register
from zoo.tasks.node import NodeTask
from zoo.tasks.objectives import Measure, Objective

# k-means is fitted on a random sample of so many nodes.
_MOST_NODES = 100_000


class Clusters(Objective):
    """An output is the squared distance to each centre."""

    def __init__(self, width: int, has_classes: bool) -> None:
        super().__init__(width)
        self.has_classes = has_classes

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        return out.amin(1).mean()

    def metrics(self) -> dict[str, Measure]:
        from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

        def of(score: Any) -> Measure:
            return lambda out, y: float(score(y.cpu(), out.argmin(1).cpu()))

        scores = {"nmi": of(normalized_mutual_info_score), "ari": of(adjusted_rand_score)}
        return scores if self.has_classes else {}

    def predict(self, out: Tensor) -> Tensor:
        return out

    def columns(self, predicted: Tensor, names: Sequence[str]) -> dict[str, Any]:
        squared, cluster = predicted.min(1)
        return {"prediction": cluster.numpy(), "distance": squared.sqrt().numpy()}


@register
class NodeClustering(NodeTask):
    """k-means on the directions of an encoder's vectors. It takes no gradient steps.

    Give it a `pretrained` encoder; by default it smooths the features over the edges. Labels, if
    there are any, only score it.

    Args:
        num_clusters: By default, as many as the labels have classes.
    """

    units = "clusters"
    target = "classes"
    default_encoder: ClassVar[Spec | None] = {"class_path": "SGC", "init_args": {"steps": 8}}
    search_space: ClassVar[SearchSpace] = {"lr": None, "weight_decay": None}
    centres: Tensor

    def __init__(self, *, num_clusters: Size | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_clusters, self.automatic_optimization = num_clusters, False
        self._sample: list[Tensor] = []

    def build_head(self, info: GraphInfo) -> None:
        assert self.encoder is not None
        if not (count := self.num_clusters or info.num_classes):
            raise UserError("The nodes have no classes to count. Give --model.num_clusters.")
        self.objective = Clusters(count, bool(info.label_names))
        self.register_buffer("centres", torch.zeros(count, self.encoder.out_channels))

    def fit_labels(self, labels: Tensor) -> None:
        if len(labels) < len(self.centres):
            raise UserError(f"{len(labels)} nodes cannot form {len(self.centres)} clusters.")
        if not self.pretrained and next(self.model.parameters(), None) is not None:
            tell("The encoder's weights are random. Give --model.pretrained for trained ones.")

    def forward(self, batch: Graph) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return torch.cdist(self._directions(batch), self.centres).square()

    @torch.no_grad()
    def training_step(self, batch: Graph, batch_idx: int) -> None:
        from sklearn.cluster import KMeans

        self.model.eval()
        z, share = self._directions(batch), _MOST_NODES / self.trainer.num_training_batches
        self._sample.append(rows_of(z, torch.randperm(len(z))[: int(share) + 1]).cpu())
        if self.trainer.is_last_batch:
            seed = int(torch.randint(1 << 31, ()))
            means = KMeans(len(self.centres), n_init=10, random_state=seed)
            self.centres.copy_(
                torch.from_numpy(means.fit(torch.cat(self._sample)).cluster_centers_)
            )
            self._sample, self.trainer.should_stop = [], True

    def _directions(self, batch: Graph) -> Tensor:
        return F.normalize(self.embed(batch))
