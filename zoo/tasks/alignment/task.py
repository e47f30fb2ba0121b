"""The task of alignment."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import ops
from zoo.data import DataModule
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, Needs, PairNeeds
from zoo.models import Encoder, Method
from zoo.models.soft_matching import SoftMatching, vector_hints
from zoo.ops.dispatch import widened
from zoo.options import Count, Fraction, NonNegative, Positive, SearchSpace, Size
from zoo.registry import register
from zoo.tasks.alignment.losses import contrasted, distance_factors
from zoo.tasks.alignment.similarity import Decoder, Similarity, Soft, Vectors, ranks
from zoo.tasks.alignment.table import match_table
from zoo.tasks.base import Task
from zoo.tasks.divergence import diverged
from zoo.tasks.losses import LossName, make_loss
from zoo.tasks.metrics import metric_for
from zoo.tasks.optimization import new_optimizer
from zoo.tasks.predicting import Passes, Request

_DEGREES = {"1-2": (0, 2), "3-5": (3, 5), "6-10": (6, 10), "11+": (11, torch.inf)}
# Soft matching goes on for so many rounds once it is told more pairs.
FINAL_ROUNDS = 6
MAX_TOP_K = 50


@register
class Alignment(Task):
    """Finds the same entity in two graphs, from a few known pairs.

    By default with `SoftMatching`, which needs no training. Selects by `hits@1_all`.

    Args:
        scorer: The `cosine` of two vectors, or a `bilinear` form that starts as it.
            `distance` trains on the squared distance of the raw vectors, and ranks by cosine.
        criterion: `margin` ranks a pair above drawn negatives; `softmax` above the hardest nodes.
        margin: By how much.
        num_negatives: For `margin`, how many replace each end of a pair.
        degree_share: The share of them drawn by degree, and not uniformly.
        decoder: How to rank by the vectors: `nearest`, `csls`, `sinkhorn`, or `soft_matching`,
            which adds their cosines to that method's scores.
        self_training: Every so many epochs, also train on the pairs that are each other's best.
        final_epochs: After the best epoch, train so many more with validation's pairs too.
    """

    units = "matches"
    target = None
    accepts_new_nodes = True
    patience = 10
    max_epochs = 100
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 3e-4, "high": 1e-2, "log": True},
        "weight_decay": None,
        "margin": {"low": 0.1, "high": 1.0},
    }
    slack: Tensor
    rejoined: Tensor

    def __init__(
        self,
        *,
        encoder: Encoder | None = None,
        method: Method | None = None,
        scorer: Literal["cosine", "bilinear", "distance"] = "cosine",
        criterion: LossName = "softmax",
        margin: NonNegative = 0.5,
        num_negatives: Size = 5,
        degree_share: Fraction = 0.7,
        decoder: Decoder = "csls",
        self_training: Size | None = None,
        final_epochs: Count = 0,
        lr: Positive = 0.005,
        weight_decay: NonNegative = 0.0,
        monitor: str | None = "hits@1_all",
        **kwargs: Any,
    ) -> None:
        settings: dict[str, Any] = {"lr": lr, "weight_decay": weight_decay, "monitor": monitor}
        if encoder is None and method is None and not kwargs.get("pretrained"):
            method = SoftMatching()
        super().__init__(encoder=encoder, method=method, **settings, **kwargs)
        self.arguments["method"] = method
        self.scorer, self.criterion = scorer, make_loss(criterion, "pairs", margin)
        self.num_negatives, self.degree_share, self.decoder = num_negatives, degree_share, decoder
        self.self_training, self.final_epochs = self_training, final_epochs
        self._guessed: Tensor | None = None
        self._is_finishing = False

    def needs(self) -> Needs:
        return Needs() if self.encoder is None else replace(super().needs(), pairs=PairNeeds())

    def build_head(self, info: GraphInfo) -> None:
        self.register_buffer("slack", torch.tensor(0.5))
        # Whether validation's pairs have been trained on.
        self.register_buffer("rejoined", torch.tensor(False))
        bilinear = self.encoder is not None and self.scorer == "bilinear"
        self.matrix = nn.Parameter(torch.eye(self.model.out_channels)) if bilinear else None  # type: ignore[arg-type]

    def vectors(self, graph: Graph) -> Tensor:
        """Their products are the scores: the left nodes' are mapped by the bilinear form."""
        z = F.normalize(widened(self.require_encoder().rows(graph, None)))
        if self.matrix is None:
            return z
        left = ops.send((ops.on_host(graph.node_type)[: len(z)] == 0).nonzero()[:, 0], z.device)
        return z.index_copy(0, left, F.normalize(widened(z[left] @ self.matrix)))

    def forward(self, batch: Graph) -> Tensor:
        """The score of each of `batch.pair_index`."""
        z = self.vectors(batch)
        return ops.pair_dots(z, z, batch.pair_index)

    def embed(self, batch: Graph) -> Tensor:
        return self.vectors(batch).index_select(0, ops.send(batch.target_index, self.device))

    def similarity(self, graph: Graph, rounds: int, changed: Tensor | None = None) -> Similarity:
        """Given the pairs `graph.known_index`. The other arguments are soft matching's."""
        if self.method is not None:
            assert isinstance(self.method, SoftMatching)
            return Soft(self.method, self.method.matches(graph, rounds, changed))
        z = self.vectors(graph)
        if not z.isfinite().all():
            raise diverged(self, partial(self.vectors, graph), self.current_epoch)
        if self._is_fitting or self.decoder != "soft_matching":
            return Vectors(z, "nearest" if self._is_fitting else self.decoder, float(self.slack))
        method = SoftMatching()
        return Soft(method, method.scores(graph, vector_hints(z, graph.node_type), method.rounds))

    def loss(self, batch: Graph) -> Tensor:
        pairs = batch.pair_index
        if self.self_training and "origin" in batch:
            raise UserError("self_training needs the whole graph. Use --data.sampler whole.")
        if self.self_training and (self._is_finishing or self.current_epoch >= self.self_training):
            if self._guessed is None:
                self._guessed = self._mutual_best(batch)
            share = pairs.size(1) / batch.known_index.size(1)
            drawn = self._guessed[:, torch.rand(self._guessed.size(1)) < share]
            pairs = torch.cat([pairs, ops.send(drawn, pairs.device)], 1)
        if self.scorer == "distance" and self.encoder is not None:
            left, z = distance_factors(widened(self.encoder(batch)))
        else:
            left = z = self.vectors(batch)
        if hasattr(self.criterion, "matches"):
            losses: Tensor = self.criterion.matches(left, z, pairs)
        else:
            rounds = (self.num_negatives, self.degree_share)
            losses = self.criterion.pairs(*contrasted(batch, left, z, pairs, *rounds))
        return losses.mean()

    def on_train_epoch_start(self) -> None:
        if self.self_training and self.current_epoch % self.self_training == 0:
            self._guessed = None

    @torch.no_grad()
    def _mutual_best(self, batch: Graph) -> Tensor:
        """Among all the nodes that are no seeds, so it cannot know which will be tested."""
        self.eval()
        beliefs = Vectors(self.vectors(batch), "sinkhorn", float(self.slack)).beliefs(
            *unknown_nodes(batch)
        )
        self.train()
        sure = beliefs.where(beliefs.score > 0.5)
        return torch.stack([sure.left, sure.right])

    def finish(self, data: DataModule, make_trainer: Callable[..., Trainer]) -> bool:
        if self.encoder is None or not self.final_epochs:
            return False
        examples: Any = data.problem.examples
        batches = examples.steps(examples.pairs("train", "val"), data.feed)
        self._is_finishing = True
        make_trainer(max_epochs=self.final_epochs).fit(self.train(), batches)
        self._is_finishing = False
        self.rejoined.fill_(True)
        return True

    def setup(self, stage: str) -> None:
        if not self._is_finishing:
            super().setup(stage)

    def configure_optimizers(self) -> Any:
        self._optimized_lr = self.lr
        return new_optimizer(self, 0.3) if self._is_finishing else super().configure_optimizers()

    def on_validation_start(self) -> None:
        if self.rejoined and not self._is_fitting:
            raise UserError("These weights have trained on validation's pairs. See results.json.")

    def answers(self, batch: Graph) -> Tensor:
        known: Tensor = batch.known_index
        return known

    def metrics(self) -> dict[str, Callable[..., Any]]:
        def of(name: str, among: str) -> Callable[..., Any]:
            score = metric_for(name, "ranks")[1]
            return lambda found: score(found[among])

        usual = ("hits@1", "hits@10", "mrr")
        own = {f"{name}{among}": of(name, among) for among in ("", "_all") for name in usual}
        own |= {f"hits@1_all_degree_{span}": of("hits@1", span) for span in _DEGREES}
        return own | {name: of(name, "") for name in self.more_metrics(own)}

    def evaluate(self, batch: Graph) -> Any:
        is_test = self._trainer is not None and self.trainer.testing
        similarity = self.similarity(batch, rounds=FINAL_ROUNDS if is_test else 1)
        if self._is_fitting and isinstance(similarity, Vectors):
            # A match that scores below nearly all of validation's is more likely none.
            scores = ops.pair_dots(similarity.z, similarity.z, batch.pair_index)
            self.slack.copy_(scores.cpu().quantile(0.05))
        return batch, similarity

    def collect(self, evaluated: list[Any]) -> tuple[Any, ...]:
        """The ranks among the stage's nodes, among all, and those of each band of degrees."""
        ((batch, similarity),) = evaluated
        pairs, (left, right) = batch.pair_index.cpu(), unknown_nodes(batch)
        # Between epochs the other left nodes, which only a decoder needs, are spared.
        left = pairs[0] if self._is_fitting and isinstance(similarity, Vectors) else left
        found = {
            "": ranks(similarity.between(*pairs, complete=True), pairs, pairs.size(1)),
            "_all": ranks(similarity.between(left, right, complete=False), pairs, len(right)),
        }
        degree = batch.edge_index[0].bincount(minlength=batch.num_nodes).cpu()[pairs[0]]
        for span, (low, high) in _DEGREES.items():
            found[span] = found["_all"][(degree >= low) & (degree <= high)]
        return (found,)

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return self.forward(batch)

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        nodes, source = passes.select(request, "top_k", "min_confidence"), passes.examples.source
        k, least = (
            request.top_k or 1,
            0.5 if request.min_confidence is None else request.min_confidence,
        )
        if not (1 <= k <= MAX_TOP_K and 0 <= least <= 1):
            raise UserError(
                f"--top_k must be from 1 to {MAX_TOP_K}, and --min_confidence from 0 to 1."
            )
        graph = passes.moved(passes.examples.whole(passes.feed).replace(known_index=source.pairs))
        only_new = isinstance(request.select, str) and request.select == "new"
        similarity = self.similarity(graph, FINAL_ROUNDS, nodes if only_new else None)
        yield match_table(source, nodes, similarity.beliefs(*unknown_nodes(graph)), k, least)

    @property
    def _is_fitting(self) -> bool:
        return (
            self._trainer is not None
            and self.trainer.state.fn == "fit"
            and self.trainer.state.status == "running"
        )


def unknown_nodes(graph: Graph) -> tuple[Tensor, Tensor]:
    """The left and the right nodes that are in no known pair."""
    side = graph.node_type.index_fill(0, graph.known_index.flatten(), -1).cpu()
    return (side == 0).nonzero()[:, 0], (side == 1).nonzero()[:, 0]
