"""For each kind of label: the loss, the metrics, and the meaning of a model's output."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.errors import UserError
from zoo.ops import precise, send
from zoo.ops.dispatch import Array
from zoo.tasks import metrics

Metric = Callable[[Tensor, Tensor], Tensor]
ClassWeights = Literal["balanced"] | list[float] | None


class Objective(nn.Module):
    """Relates outputs of `width` columns to labels.

    Attributes:
        directions: For each metric that is not built in, whether `min` or `max` is the best.
    """

    directions: ClassVar[dict[str, metrics.Direction]] = {}

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def fit(self, labels: Tensor) -> None:
        """Take what it needs from the training labels."""

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def metrics(self) -> dict[str, Metric]:
        """Functions of outputs and labels. The first is the one to select by."""
        raise NotImplementedError

    def predict(self, out: Tensor) -> Tensor:
        """Probabilities, or values in the user's units."""
        raise NotImplementedError

    def columns(self, predicted: Tensor, names: Sequence[str]) -> dict[str, Any]:
        """A prediction table's columns, starting with `prediction`."""
        raise NotImplementedError

    def answers(self, labels: Tensor) -> Tensor:
        """The labels as a `Method` is given them."""
        raise NotImplementedError

    def outputs(self, estimates: Tensor) -> Tensor:
        """A `Method`'s estimates of those answers, as a network would have put them."""
        raise NotImplementedError


class Classes(Objective):
    """One class of two or more. Of two, `positive` is the number of the one that `ap` is for."""

    weights: Tensor
    positive = 1

    def __init__(self, width: int, smoothing: float, class_weights: ClassWeights) -> None:
        super().__init__(width)
        self.smoothing, self.balanced = smoothing, class_weights == "balanced"
        given = class_weights if isinstance(class_weights, list) else [1.0] * width
        if len(given) != width or min(given) <= 0:
            raise UserError(f"class_weights needs {width} positive numbers, one for each class.")
        self.register_buffer("weights", torch.tensor(given))

    def fit(self, labels: Tensor) -> None:
        if self.balanced:
            counts = labels.bincount(minlength=self.width).clamp(min=1)
            self.weights.copy_(len(labels) / (self.width * counts))

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        weights = self.weights.to(out.dtype)
        return F.cross_entropy(out, labels, weights, label_smoothing=self.smoothing)

    def metrics(self) -> dict[str, Metric]:
        found: dict[str, Metric] = {
            "accuracy": lambda out, y: precise((out.argmax(1) == y).sum()) / len(y),
            "macro_f1": lambda out, y: metrics.macro_f1(out.argmax(1), y, self.width),
        }
        if self.width > 2:
            return found
        return {
            "auroc": lambda out, y: metrics.auroc(self._log_odds(out), y == self.positive),
            "ap": lambda out, y: metrics.average_precision(self._log_odds(out), y == self.positive),
            **found,
        }

    def _log_odds(self, out: Tensor) -> Tensor:
        return out[:, self.positive] - out[:, 1 - self.positive]

    def predict(self, out: Tensor) -> Tensor:
        return out.softmax(1)

    def columns(self, predicted: Tensor, names: Sequence[str]) -> dict[str, Any]:
        chances = dict(zip(names, predicted.float().T.numpy(), strict=True))
        chosen = self.chosen(predicted, np.array(names, object))
        return {"prediction": chosen, **{f"probability_{name}": p for name, p in chances.items()}}

    def chosen(self, predicted: Tensor, names: Array) -> Any:
        return names[predicted.argmax(1).numpy()]

    def answers(self, labels: Tensor) -> Tensor:
        return F.one_hot(labels, self.width).float()

    def outputs(self, estimates: Tensor) -> Tensor:
        return estimates.clamp(min=1e-30).log()


class MultiLabel(Classes):
    """Any number of labels, each perhaps unknown. A class weight is that of a label's positives."""

    def fit(self, labels: Tensor) -> None:
        if self.balanced:
            negatives, positives = ((labels == value).sum(0).clamp(min=1) for value in (0, 1))
            self.weights.copy_(negatives / positives)

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        known = labels.isfinite()
        smoothed = labels.nan_to_num() * (1 - self.smoothing) + self.smoothing / 2
        total = F.binary_cross_entropy_with_logits(
            out, smoothed.to(out.dtype), known, reduction="sum", pos_weight=self.weights
        )
        return total / known.sum()

    def metrics(self) -> dict[str, Metric]:
        return {
            "auroc": _by_column(lambda out, y: metrics.auroc(out, y == 1)),
            "ap": _by_column(lambda out, y: metrics.average_precision(out, y == 1)),
            "accuracy": _by_column(lambda out, y: precise((out > 0) == (y == 1)).mean()),
            "macro_f1": _by_column(lambda out, y: metrics.binary_f1(out, y == 1)),
        }

    def predict(self, out: Tensor) -> Tensor:
        return out.sigmoid()

    def chosen(self, predicted: Tensor, names: Array) -> Any:
        return ["|".join(names[row]) for row in (predicted > 0.5).numpy()]

    def answers(self, labels: Tensor) -> Tensor:
        return labels

    def outputs(self, estimates: Tensor) -> Tensor:
        return send(precise(estimates).logit(eps=1e-12), estimates.device)


class Values(Objective):
    """Numbers, each perhaps unknown. The model works on them standardised."""

    def __init__(self, width: int, loss: Literal["mse", "mae", "huber"], log: bool) -> None:
        super().__init__(width)
        self.error = {"mse": F.mse_loss, "mae": F.l1_loss, "huber": F.huber_loss}[loss]
        self.selects_by, self.log = "rmse" if loss == "mse" else "mae", log
        # Not buffers, which a change of precision would round.
        self.shift, self.spread = [0.0] * width, [1.0] * width

    def fit(self, labels: Tensor) -> None:
        values = self._warped(labels)
        shift = values.nanmean(0)
        spread = (values - shift).square().nanmean(0).sqrt().nan_to_num()
        self.shift = shift.nan_to_num().tolist()
        self.spread = spread.masked_fill(spread == 0, 1).tolist()

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        answers = self.answers(labels).to(out.dtype)
        known = answers.isfinite()
        errors: Tensor = self.error(out, answers.nan_to_num(), reduction="none")  # type: ignore[operator]
        return (errors * known).sum() / known.sum()

    def metrics(self) -> dict[str, Metric]:
        def in_units(metric: Metric) -> Metric:
            return lambda out, y: _by_column(metric)(self.predict(out), precise(y))

        found = {
            "mae": in_units(lambda out, y: (out - y).abs().mean()),
            "rmse": in_units(lambda out, y: (out - y).square().mean().sqrt()),
            "r2": in_units(metrics.r2),
        }
        return {self.selects_by: found[self.selects_by], **found}

    def predict(self, out: Tensor) -> Tensor:
        shift, spread = self._scale(values := precise(out))
        values = values * spread + shift
        return values.sign() * values.abs().expm1() if self.log else values

    def columns(self, predicted: Tensor, names: Sequence[str]) -> dict[str, Any]:
        values = predicted.T.numpy()
        each = {f"prediction_{name}": column for name, column in zip(names, values, strict=True)}
        return {"prediction": values[0], **(each if len(names) > 1 else {})}

    def answers(self, labels: Tensor) -> Tensor:
        shift, spread = self._scale(values := precise(labels))
        return send(((self._warped(values) - shift) / spread).float(), labels.device)

    def outputs(self, estimates: Tensor) -> Tensor:
        return estimates

    def get_extra_state(self) -> list[list[float]]:
        return [self.shift, self.spread]

    def set_extra_state(self, state: list[list[float]]) -> None:
        self.shift, self.spread = state

    def _scale(self, like: Tensor) -> tuple[Tensor, ...]:
        both = torch.tensor([self.shift, self.spread], dtype=like.dtype)
        return send(both, like.device).unbind()

    def _warped(self, labels: Tensor) -> Tensor:
        return labels.abs().log1p().copysign(labels) if self.log else labels


def _by_column(metric: Metric) -> Metric:
    """The mean over the columns where it is defined, each taken on its known labels."""

    def mean(out: Tensor, labels: Tensor) -> Tensor:
        columns = zip(out.T, labels.T, labels.isfinite().T, strict=True)
        values = [float(metric(column[known], y[known])) for column, y, known in columns]
        return torch.tensor(values, dtype=torch.float64).nanmean()

    return mean
