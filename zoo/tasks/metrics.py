"""Scores over a whole evaluation set. One that is undefined there is NaN."""

from typing import Literal

import torch
from torch import Tensor
from torchmetrics.functional import classification as scores

from zoo.ops import precise

Direction = Literal["min", "max"]

# Which way each built-in metric improves. What follows an `@` is a cut-off, a step or a channel.
DIRECTIONS: dict[str, Direction] = {
    **dict.fromkeys(["loss", "feature_loss", "structure_loss", "mae", "rmse"], "min"),
    **dict.fromkeys(["accuracy", "macro_f1", "auroc", "ap", "r2", "nmi", "ari"], "max"),
    **dict.fromkeys(["mrr", "mrr_all", "hits", "recall", "ndcg", "known_auroc"], "max"),
    **dict.fromkeys(["new_auroc", "hard_auroc", "hard_ap", "hard_mrr", "hard_hits"], "max"),
}


def direction_of(metric: str, declared: dict[str, Direction]) -> Direction | None:
    known = DIRECTIONS | declared
    return known.get(metric) or known.get(metric.partition("@")[0])


def auroc(score: Tensor, positive: Tensor) -> Tensor:
    if positive.all() or not positive.any():
        return torch.tensor(torch.nan)
    return scores.binary_auroc(*_ranked(score, positive), validate_args=False)


def average_precision(score: Tensor, positive: Tensor) -> Tensor:
    if positive.all() or not positive.any():
        return torch.tensor(torch.nan)
    return scores.binary_average_precision(*_ranked(score, positive), validate_args=False)


def macro_f1(predicted: Tensor, true: Tensor, classes: int) -> Tensor:
    """The mean over the classes that are true or predicted at least once."""
    hits = torch.bincount(true[predicted == true], minlength=classes)
    mentions = torch.bincount(torch.cat([predicted, true]), minlength=classes)
    return (2 * hits / mentions).nanmean()


def binary_f1(score: Tensor, positive: Tensor) -> Tensor:
    return 2 * ((score > 0) & positive).sum() / ((score > 0).sum() + positive.sum())


def r2(predicted: Tensor, true: Tensor) -> Tensor:
    spread = (true - true.mean()).square().sum()
    return 1 - (predicted - true).square().sum() / spread.masked_fill(spread == 0, torch.nan)


def _ranked(score: Tensor, positive: Tensor) -> tuple[Tensor, Tensor]:
    """The same order and ties within [0, 1], where torchmetrics applies no saturating sigmoid."""
    distinct, rank = score.unique(return_inverse=True)
    ranks = precise(rank) / len(distinct)
    return ranks, positive.to(ranks.device, torch.long)
