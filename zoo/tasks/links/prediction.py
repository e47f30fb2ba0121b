"""Tasks that predict which nodes are linked."""

from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, NegativeKind, PairNeeds
from zoo.models.heuristics import LinkMethod
from zoo.ops.dispatch import widened
from zoo.options import NonNegative, Positive, SearchSpace, Size
from zoo.registry import register
from zoo.tasks.divergence import diverged
from zoo.tasks.links import scorers
from zoo.tasks.links.base import PairTask
from zoo.tasks.links.defaults import link_defaults, pretraining_defaults
from zoo.tasks.links.evaluation import Evaluation, LinkMetric, link_metrics
from zoo.tasks.links.scoring import MethodScoring, NetworkScoring, Scoring, of_right_type
from zoo.tasks.optimization import Optimizer

ScorerName = Literal["dot", "bilinear", "mlp", "ncn", "distmult", "complex"]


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
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 1e-3, "high": 3e-1, "log": True},
        "weight_decay": None,
    }

    def __init__(
        self,
        *,
        scorer: ScorerName | None = None,
        criterion: Literal["binary", "softmax"] | None = None,
        negatives: NegativeKind = "uniform",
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
        reads_pairs = self.arguments["scorer"] in (None, "mlp", "ncn")
        return chosen if reads_pairs else chosen | {"pair_features": None}

    def method_target(self, info: GraphInfo) -> str:
        return "typed links" if len(info.link_types) > 1 else self.units

    def pair_needs(self) -> PairNeeds:
        assert self.encoder is not None
        reads_edges = self.encoder.hops != 0 or not isinstance(self.scorer, scorers.Dot)
        keep_source = self.arguments["criterion"] == "softmax"
        remove = self.remove_targets and reads_edges
        return PairNeeds(self.negatives, self.arguments["num_negatives"], keep_source, remove)

    def build_head(self, info: GraphInfo) -> None:
        self.link_metrics: dict[str, LinkMetric] = link_metrics(info, self.top_k)
        if self.encoder is None:
            # A heuristic's scores are not logits.
            del self.link_metrics["loss"]
            return
        self.scorer = self._scorer(self.arguments["scorer"], info)
        if len(info.link_types) > 1 and not self.scorer.typed:
            raise UserError(
                f"These links have {len(info.link_types)} relations, which need --model.scorer "
                "distmult or complex. To predict one of them, name it with --data.links."
            )
        if len(info.link_types) == 1 and self.scorer.typed:
            raise UserError("These links have one relation. Use --model.scorer bilinear or ncn.")

    def _scorer(self, name: ScorerName, info: GraphInfo) -> scorers.Scorer:
        if name in ("mlp", "ncn"):
            if name == "ncn" and info.bipartite:
                raise UserError("Nodes of two types share no neighbours. Use --model.scorer mlp.")
            return scorers.Perceptron(self.perceptron(info, 1, common=name == "ncn", extra=0))
        if self.pair_features:
            raise UserError("pair_features need --model.scorer mlp or ncn.")
        width = self.build_vectors()
        if name == "complex" and width % 2:
            raise UserError(f"complex needs vectors of an even width, not {width}.")
        if name in ("distmult", "complex"):
            return (scorers.ComplEx if name == "complex" else scorers.DistMult)(width, info)
        return scorers.Dot() if name == "dot" else scorers.Bilinear(width, info.directed)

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
        if isinstance(self.scorer, scorers.DistMult):
            return self._against_all(batch, self.scorer)
        scores: Tensor = self(batch).view(1 + self.arguments["num_negatives"], -1)
        if self.arguments["criterion"] == "softmax":
            return -scores.log_softmax(0)[0].mean()
        return (F.softplus(-scores[0]).mean() + F.softplus(scores[1:]).mean()) / 2

    def _against_all(self, batch: Graph, scorer: scorers.DistMult) -> Tensor:
        z, (row, node) = self.vectors(batch), batch.answer_index
        scores = scorer.against_all(batch, z, batch.query_index, batch.query_type)
        chances = of_right_type(scores, batch).log_softmax(1, dtype=torch.float32)
        loss = -chances[row, node].mean()
        if weight := self.arguments["regularization"]:
            factors = [z.index_select(0, ends) for ends in (batch.query_index[row], node)]
            factors.append(scorer.relations.index_select(0, batch.query_type[row]))
            loss = loss + weight * sum(scorer.cubed_norms(widened(x)).mean() for x in factors)
        return loss

    def batch_size(self, batch: Graph) -> int:
        return len(batch.y) if batch.y is not None else int(batch.answer_index.size(1))

    def answers(self, batch: Graph) -> Tensor:
        ones: Tensor = batch.y
        return ones

    def fit_labels(self, labels: Tensor) -> None:
        """Links have none."""

    def metric_names(self) -> list[str]:
        return list(self.link_metrics)

    def evaluate(self, batch: Graph) -> Evaluation:
        return Evaluation(self.scoring(batch))

    def measure(self, evaluated: list[Any], names: Collection[str]) -> dict[str, float]:
        (evaluation,) = evaluated
        return {name: float(self.link_metrics[name](evaluation)) for name in names}

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return self.embed(batch) if self.predicts_vectors else self(batch)


@register
class EdgePretraining(LinkPrediction):
    """Learns an encoder with no labels, by hiding edges and predicting them.

    It holds out the same links as a `LinkPrediction` run with the same data options, which can
    therefore start from it.
    """

    def defaults(self, info: GraphInfo) -> dict[str, Any]:
        return pretraining_defaults(info)
