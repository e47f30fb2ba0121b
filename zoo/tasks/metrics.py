"""Scores over a whole evaluation set. One that is undefined there is NaN."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor
from torchmetrics.functional import classification as scores

from zoo.errors import UserError
from zoo.ops import precise
from zoo.registry import Choice, SmallPart, register, small_part, small_parts

Direction = Literal["min", "max"]
MetricName = Annotated[str, Choice("metric")]

# Of the scores that one task computes for itself. What follows an `@` is a cut-off or a channel.
_DIRECTIONS: dict[str, Direction] = {
    **dict.fromkeys(["loss", "feature_loss", "structure_loss"], "min"),
    **dict.fromkeys(["nmi", "ari", "mrr_all", "recall", "ndcg", "known_auroc"], "max"),
    **dict.fromkeys(["new_auroc", "hard_auroc", "hard_ap", "hard_mrr", "hard_hits"], "max"),
}


class Metric(SmallPart):
    """It has a method for each kind of prediction that it can score, and these give a number.

    `classes(probabilities, labels)` gets a column for each class. `binary(log_odds, positive)`
    and `values(predicted, true)` get one column at a time. `ranks(ranks)` gets them from 1 up.

    Attributes:
        direction: Whether `min` or `max` is the best.
        cut: The number after an `@` in its name, as in `hits@10`.
    """

    kind = "metric"
    direction: ClassVar[Direction | None] = None

    def __init__(self, cut: int | None = None) -> None:
        self.cut = cut


def metric_for(name: str, *readings: str) -> tuple[str, Callable[..., Tensor | float]]:
    """The first of these methods that the metric of that name has, and its name."""
    own, _, cut = name.partition("@")
    if cut and not cut.isdigit():
        raise UserError(f"{name}: a whole number must follow the @.")
    metric = small_part("metric", own)(int(cut) if cut else None)
    for reading in readings:
        if hasattr(metric, reading):
            return reading, getattr(metric, reading)
    known = small_parts("metric").items()
    able = [name for name, cls in known if any(hasattr(cls, each) for each in readings)]
    others = f"These can: {', '.join(able)}." if able else "It has only its own."
    raise UserError(f"The metric {name} cannot score this task. {others}")


def direction_of(metric: str, declared: dict[str, Direction]) -> Direction | None:
    registered = {name: cls.direction for name, cls in small_parts("metric").items()}
    known = _DIRECTIONS | registered | declared
    return known.get(metric) or known.get(metric.partition("@")[0])


@register
class Accuracy(Metric):
    """The share that is right."""

    direction = "max"

    def classes(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        return precise((probabilities.argmax(1) == labels).sum()) / len(labels)

    def binary(self, log_odds: Tensor, positive: Tensor) -> Tensor:
        return precise((log_odds > 0) == positive).mean()


@register
class MacroF1(Metric):
    """The mean F1 of the classes that are true or predicted at least once."""

    direction = "max"

    def classes(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        predicted, count = probabilities.argmax(1), probabilities.size(1)
        hits = torch.bincount(labels[predicted == labels], minlength=count)
        mentions = torch.bincount(torch.cat([predicted, labels]), minlength=count)
        return (2 * hits / mentions).nanmean()

    def binary(self, log_odds: Tensor, positive: Tensor) -> Tensor:
        return 2 * ((log_odds > 0) & positive).sum() / ((log_odds > 0).sum() + positive.sum())


@register
class AUROC(Metric):
    """The chance that a positive is scored above a negative."""

    direction = "max"

    def binary(self, log_odds: Tensor, positive: Tensor) -> Tensor:
        return _of_ranking(scores.binary_auroc, log_odds, positive)


@register
class AP(Metric):
    """Average precision: the area under the curve of precision against recall."""

    direction = "max"

    def binary(self, log_odds: Tensor, positive: Tensor) -> Tensor:
        return _of_ranking(scores.binary_average_precision, log_odds, positive)


@register
class MAE(Metric):
    """The mean absolute error."""

    direction = "min"

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        return (predicted - true).abs().mean()


@register
class RMSE(Metric):
    """The root of the mean squared error."""

    direction = "min"

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        return (predicted - true).square().mean().sqrt()


@register
class R2(Metric):
    """The share of the variance that is explained."""

    direction = "max"

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        spread = (true - true.mean()).square().sum()
        return 1 - (predicted - true).square().sum() / spread.masked_fill(spread == 0, torch.nan)


@register
class MRR(Metric):
    """The mean reciprocal rank."""

    direction = "max"

    def ranks(self, ranks: Tensor) -> Tensor:
        return ranks.reciprocal().mean()


@register
class Hits(Metric):
    """The share that is ranked among the first few, as in `hits@10`."""

    direction = "max"

    def ranks(self, ranks: Tensor) -> Tensor:
        return precise(ranks <= (self.cut or 1)).mean()


def _of_ranking(curve: Callable[..., Tensor], score: Tensor, positive: Tensor) -> Tensor:
    if positive.all() or not positive.any():
        return torch.tensor(torch.nan)
    # The same order and ties within [0, 1], where torchmetrics applies no saturating sigmoid.
    distinct, rank = score.unique(return_inverse=True)
    ranks = precise(rank) / len(distinct)
    return curve(ranks, positive.to(ranks.device, torch.long), validate_args=False)
