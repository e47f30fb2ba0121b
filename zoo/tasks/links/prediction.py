"""Tasks that predict which nodes are linked."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, ClassVar

import pyarrow as pa
import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, PairNeeds
from zoo.models.heuristics import LinkMethod
from zoo.ops.dispatch import widened
from zoo.options import NonNegative, Positive, SearchSpace, Size
from zoo.registry import Choice, register, small_part
from zoo.tasks.divergence import diverged
from zoo.tasks.links.base import PairTask
from zoo.tasks.links.defaults import link_defaults, pretraining_defaults
from zoo.tasks.links.evaluation import Evaluation, link_metric, link_metrics
from zoo.tasks.links.scorers import Scorer, ScorerName
from zoo.tasks.links.scoring import MethodScoring, NetworkScoring, Scoring, of_right_type
from zoo.tasks.links.tables import new_links, scored_pairs
from zoo.tasks.losses import LossName, make_loss
from zoo.tasks.optimization import Optimizer
from zoo.tasks.predicting import Passes, Request


@register
class LinkPrediction(PairTask):
    """Predicts missing or future links: plain, temporal, bipartite or typed.

    Selects by AUROC; bipartite links by NDCG, and typed ones by filtered MRR. The encoder and each
    option that is null are chosen for the kind of link, and written to the run's config.

    Args:
        scorer: `dot`, `bilinear`, an `mlp` on the two ends, or `ncn`, which adds their common
            neighbours. For typed links, `distmult` or `complex`.
        criterion: `binary` judges each pair alone; `softmax` sets a link against its negatives,
            which then share its source. Typed links are always set against every node.
        negatives: How to draw the training negatives' ends: `uniform`, by `degree`, `mixed` (half
            of each), or `hard`, two or three steps from the link's source.
        num_negatives: How many for each link.
        remove_targets: Take each batch's links out of the graph that the encoder reads.
        regularization: The weight of the N3 penalty on the vectors of typed links.
        top_k: The length of the list that recall and NDCG judge.
    """

    units = "links"
    target = None
    holds_out_links = True
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 1e-3, "high": 3e-1, "log": True},
        "weight_decay": None,
    }

    def __init__(
        self,
        *,
        scorer: ScorerName | None = None,
        criterion: LossName | None = None,
        negatives: Annotated[str, Choice("negative sampler")] = "uniform",
        num_negatives: Size | None = None,
        remove_targets: bool = True,
        regularization: NonNegative | None = None,
        top_k: Size = 20,
        lr: Positive | None = None,
        weight_decay: NonNegative | None = None,
        optimizer: Optimizer | None = None,
        **kwargs: Any,
    ) -> None:
        # What is null is replaced once the data is known.
        super().__init__(
            lr=lr or 0.01, weight_decay=weight_decay or 0, optimizer=optimizer or "adam", **kwargs
        )
        self.negatives, self.remove_targets, self.top_k = negatives, remove_targets, top_k

    def defaults(self, info: GraphInfo) -> dict[str, Any]:
        chosen = link_defaults(info)
        scorer = small_part("scorer", self.arguments["scorer"] or chosen["scorer"])
        return chosen if scorer.reads_features else chosen | {"pair_features": None}

    def pair_needs(self) -> PairNeeds:
        assert self.encoder is not None
        remove = self.remove_targets and (self.encoder.hops != 0 or self.scorer.reads_graph)
        count = self.arguments["num_negatives"]
        return PairNeeds(self.negatives, count, self.criterion.keeps_source, remove)

    def build_head(self, info: GraphInfo) -> None:
        if self.encoder is None:
            return
        kind, relations = small_part("scorer", self.arguments["scorer"]), len(info.link_types)
        if relations > 1 and not kind.typed:
            raise UserError(
                f"These links have {relations} relations, which need --model.scorer "
                "distmult or complex. To predict one of them, name it with --data.links."
            )
        if relations == 1 and kind.typed:
            raise UserError("These links have one relation. Use --model.scorer bilinear or ncn.")
        if self.pair_features and not kind.reads_features:
            raise UserError("pair_features need --model.scorer mlp or ncn.")
        if kind.typed and self.arguments["criterion"] not in ("softmax", "binary"):
            raise UserError("Typed links are set against every node. Leave out --model.criterion.")
        self.criterion = make_loss(self.arguments["criterion"], "pairs")
        self.scorer: Scorer = kind(self.build_vectors(), info, self.pair_options)
        self.reads_common = kind.reads_common

    def scoring(self, graph: Graph) -> Scoring:
        """Encode a graph once, to score any number of its pairs."""
        if self.method is not None:
            assert isinstance(self.method, LinkMethod)
            return MethodScoring(graph, self.method)
        z = self.vectors(graph).to(self.dtype)
        if not (z.isfinite().all() and all(p.isfinite().all() for p in self.scorer.parameters())):
            raise diverged(self, partial(self.vectors, graph), self.current_epoch)
        return NetworkScoring(graph, self.scorer, z)

    def forward(self, batch: Graph) -> Tensor:
        """The score of each of `batch.pair_index`, whose relations are `batch.pair_type`."""
        if self.method is not None:
            return self.method.score(batch)
        z = self.pair_vectors(batch)
        return widened(self.scorer(batch, z, batch.pair_index, batch.get("pair_type")))

    def loss(self, batch: Graph) -> Tensor:
        if self.scorer.typed:
            return self._against_all(batch)
        scores = self(batch).view(1 + self.arguments["num_negatives"], -1)
        losses: Tensor = self.criterion.pairs(scores[0], scores[1:])
        return losses.mean()

    def _against_all(self, batch: Graph) -> Tensor:
        z, (row, node) = self.vectors(batch), batch.answer_index
        scores = self.scorer.against_all(batch, z, batch.query_index, batch.query_type)
        chances = of_right_type(scores, batch).log_softmax(1, dtype=torch.float32)
        loss = -chances[row, node].mean()
        if weight := self.arguments["regularization"]:
            sources, targets = (z.index_select(0, ends) for ends in (batch.query_index[row], node))
            loss = loss + weight * self.scorer.penalty(sources, batch.query_type[row], targets)
        return loss

    def answers(self, batch: Graph) -> Tensor:
        ones: Tensor = batch.y
        return ones

    def metrics(self) -> dict[str, Callable[..., Any]]:
        assert self.info is not None
        own = link_metrics(self.info, self.top_k)
        if self.encoder is None:
            # A heuristic's scores are not logits.
            del own["loss"]
        return own | {name: link_metric(name, self.info) for name in self.more_metrics(own)}

    def evaluate(self, batch: Graph) -> Evaluation:
        return Evaluation(self.scoring(batch))

    def collect(self, evaluated: list[Any]) -> tuple[Any, ...]:
        """A stage is one batch."""
        return tuple(evaluated)

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return self.forward(batch)

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        if request.pairs is None:
            return new_links(self.scoring, passes, request)
        return iter([scored_pairs(self.scoring, passes, request)])


@register
class EdgePretraining(LinkPrediction):
    """Learns an encoder with no labels, by hiding edges and predicting them.

    It holds out the same links as a `LinkPrediction` run with the same data options, which can
    therefore start from it.
    """

    def defaults(self, info: GraphInfo) -> dict[str, Any]:
        return pretraining_defaults(info)
