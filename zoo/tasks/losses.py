"""What training minimises."""

from typing import Annotated, Any

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.errors import UserError
from zoo.registry import Choice, SmallPart, register, small_part, small_parts

LossName = Annotated[str, Choice("loss")]

_HARDEST, _SHARPNESS, _SAMPLE = 16, 30, 1024


class Loss(SmallPart):
    """It has a method for each kind of prediction that it serves. zoo takes their mean.

    `classes(logits, labels)` gets a column for each class, and `binary(logits, labels)` one for
    each of several labels. `values(predicted, true)` gets them standardised. `pairs(links,
    negatives)` gets the scores of some links, and a row of negatives for each round of them.

    Attributes:
        margin: The task's `margin` or `huber_delta`, if it has one.
        keeps_source: Whether a link's negatives are to start where it does.
    """

    kind = "loss"
    keeps_source = True

    def __init__(self, margin: float = 1.0) -> None:
        self.margin = margin


def make_loss(name: str, reading: str, margin: float = 1.0) -> Any:
    """The loss of that name, which must have this method."""
    if not hasattr(loss := small_part("loss", name), reading):
        able = [name for name, cls in small_parts("loss").items() if hasattr(cls, reading)]
        raise UserError(f"The criterion {name} has no `{reading}`. These do: {', '.join(able)}.")
    return loss(margin)


@register
class CrossEntropy(Loss):
    """Minus the log of the chance that is given to the truth."""

    def classes(self, logits: Tensor, labels: Tensor, **options: Any) -> Tensor:
        return F.cross_entropy(logits, labels, **options)

    def binary(self, logits: Tensor, labels: Tensor, **options: Any) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, labels, reduction="none", **options)


@register
class MSE(Loss):
    """The squared error."""

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        return F.mse_loss(predicted, true, reduction="none")


@register
class MAE(Loss):
    """The absolute error."""

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        return F.l1_loss(predicted, true, reduction="none")


@register
class Huber(Loss):
    """Squared for small errors, and absolute for large ones."""

    def values(self, predicted: Tensor, true: Tensor) -> Tensor:
        return F.smooth_l1_loss(predicted, true, reduction="none", beta=self.margin)


@register
class Binary(Loss):
    """Judges each pair alone, as a link or as none."""

    keeps_source = False

    def pairs(self, links: Tensor, negatives: Tensor) -> Tensor:
        return (F.softplus(-links).mean() + F.softplus(negatives).mean()) / 2


@register
class Margin(Loss):
    """Wants a pair above each of its negatives by a margin."""

    def pairs(self, links: Tensor, negatives: Tensor) -> Tensor:
        return (self.margin - links + negatives).relu()


@register
class Softmax(Loss):
    """Sets a pair against all its negatives at once."""

    def pairs(self, links: Tensor, negatives: Tensor) -> Tensor:
        return -torch.cat([links[None], negatives]).log_softmax(0)[0]

    def matches(self, left: Tensor, z: Tensor, pairs: Tensor) -> Tensor:
        """Dual-AMN's: a sharp one over the nodes of both graphs, in units of their scores' spread.

        Only the hardest few have any weight in it, so only they are given a gradient.
        """
        anchors, partners = torch.cat([pairs, pairs.flip(0)], 1)
        with torch.no_grad():
            hardest = ops.nearest(left[anchors], z, _HARDEST + 2)[1]
            sample = z[torch.randint(len(z), (_SAMPLE,), device=z.device)]
            spread = (left[anchors] @ sample.T).float().std(1, keepdim=True).clamp(min=1e-4)
        others = torch.cat([partners[:, None], hardest], 1)
        scores = ops.pair_dots(
            left, z, torch.stack([anchors.repeat_interleave(others.size(1)), others.flatten()])
        ).view_as(others)
        own = (hardest == anchors[:, None]) | (hardest == partners[:, None])
        gaps = (self.margin + scores[:, 1:] - scores[:, :1]).masked_fill(own, -torch.inf)
        return (F.pad(gaps, (1, 0)) * (_SHARPNESS / spread)).logsumexp(1).mean() / _SHARPNESS
