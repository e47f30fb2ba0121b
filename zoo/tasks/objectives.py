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
from zoo.tasks.losses import make_loss
from zoo.tasks.metrics import Direction, metric_for

Measure = Callable[[Tensor, Tensor], Tensor | float]
ClassWeights = Literal["balanced"] | list[float] | None


class Objective(nn.Module):
    """Relates outputs of `width` columns to labels.

    Attributes:
        usual_metrics: The registered ones that it reports.
        directions: For each metric that is not registered, whether `min` or `max` is the best.
    """

    directions: ClassVar[dict[str, Direction]] = {}
    usual_metrics: Sequence[str] = ()

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def fit(self, labels: Tensor) -> None:
        """Take what it needs from the training labels."""

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def metrics(self) -> dict[str, Measure]:
        """Functions of outputs and labels. The first is the one to select by."""
        return {name: self.metric(name) for name in self.usual_metrics}

    def metric(self, name: str) -> Measure:
        """A registered metric, as such a function."""
        return metric_for(name)[1]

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
    reading = "classes"

    def __init__(
        self, width: int, smoothing: float, class_weights: ClassWeights, loss: str | None = None
    ) -> None:
        super().__init__(width)
        self.criterion = make_loss(loss or "cross_entropy", self.reading)
        self.is_weighted, ranks = class_weights is not None, width == 2 or self.reading == "binary"
        self.usual_metrics = ["auroc", "ap"] * ranks + ["accuracy", "macro_f1"]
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
        options: dict[str, Any] = {"weight": self.weights.to(out.dtype)} if self.is_weighted else {}
        options |= {"label_smoothing": self.smoothing} if self.smoothing else {}
        loss: Tensor = self.criterion.classes(out, labels, **options)
        return loss.mean() if loss.dim() else loss

    def metric(self, name: str) -> Measure:
        reading, score = metric_for(name, "classes", *["binary"] * (self.width == 2))
        if reading == "classes":
            return lambda out, y: score(self.predict(out), y)
        return lambda out, y: score(self._log_odds(out), y == self.positive)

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

    reading = "binary"

    def fit(self, labels: Tensor) -> None:
        if self.balanced:
            negatives, positives = ((labels == value).sum(0).clamp(min=1) for value in (0, 1))
            self.weights.copy_(negatives / positives)

    def loss(self, out: Tensor, labels: Tensor) -> Tensor:
        known = labels.isfinite()
        smoothed = labels.nan_to_num() * (1 - self.smoothing) + self.smoothing / 2
        options = {"pos_weight": self.weights} if self.is_weighted else {}
        losses: Tensor = self.criterion.binary(out, smoothed.to(out.dtype), **options)
        return (losses * known).sum() / known.sum()

    def metric(self, name: str) -> Measure:
        score = metric_for(name, "binary")[1]
        return _by_column(lambda out, y: score(out, y == 1))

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

    def __init__(self, width: int, loss: str, log: bool) -> None:
        super().__init__(width)
        self.criterion, self.log = make_loss(loss, "values"), log
        self.usual_metrics = ["rmse", "mae", "r2"] if loss == "mse" else ["mae", "rmse", "r2"]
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
        errors: Tensor = self.criterion.values(out, answers.nan_to_num())
        return (errors * known).sum() / known.sum()

    def metric(self, name: str) -> Measure:
        score = _by_column(metric_for(name, "values")[1])
        return lambda out, y: score(self.predict(out), precise(y))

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


def _by_column(metric: Measure) -> Measure:
    """The mean over the columns where it is defined, each taken on its known labels."""

    def mean(out: Tensor, labels: Tensor) -> Tensor:
        columns = zip(out.T, labels.T, labels.isfinite().T, strict=True)
        values = [float(metric(column[known], y[known])) for column, y, known in columns]
        return torch.tensor(values, dtype=torch.float64).nanmean()

    return mean
