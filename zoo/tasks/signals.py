"""Forecasting, and how any encoder reads a batch of signals."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph, GraphInfo
from zoo.graph.samples import tiled
from zoo.models import Encoder, Linear
from zoo.models.forecasters import window_readings
from zoo.ops import precise, send
from zoo.ops.dispatch import widened
from zoo.options import NonNegative, Positive, SearchSpace
from zoo.registry import Spec, register
from zoo.tasks.base import Task
from zoo.tasks.optimization import Schedule


def sample_vectors(encoder: Encoder, batch: Graph) -> Tensor:
    """`[nodes, samples, width]`: at once if the encoder can, and otherwise on a tiled graph."""
    if encoder.signals:
        out: Tensor = encoder(batch)
        return out
    copies = batch.derived(tiled, copies=batch.num_samples)
    each: Tensor = encoder(copies.replace(x=batch.x.transpose(0, 1).flatten(0, 1)))
    return each.view(batch.num_samples, batch.num_nodes, -1).transpose(0, 1)


@register
class Forecasting(Task):
    """Forecasts each node's next steps, as changes from its last reading.

    Selects by MAE. Errors are in the readings' units: pooled, and for each step as `mae@1`.

    Args:
        criterion: The loss. `huber` is squared for errors below `huber_delta`, and linear above.
        huber_delta: In units of the readings' usual spread.
        lr: The learning rate.
        weight_decay: The pull of the weights toward zero.
        schedule: How the learning rate falls between the warm-up and the last epoch.
    """

    units = "future"
    target = None
    max_epochs = 50
    default_encoder: ClassVar[Spec | None] = {"class_path": "STDiffusion"}
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 1e-3, "high": 2e-2, "log": True},
        "weight_decay": None,
    }
    unit: Tensor

    def __init__(
        self,
        *,
        criterion: Literal["mse", "mae", "huber"] = "huber",
        huber_delta: Positive = 0.3,
        lr: Positive = 0.005,
        weight_decay: NonNegative = 1e-5,
        schedule: Schedule = "cosine",
        **kwargs: Any,
    ) -> None:
        super().__init__(lr=lr, weight_decay=weight_decay, schedule=schedule, **kwargs)
        self.criterion, self.huber_delta = criterion, huber_delta

    def build_head(self, info: GraphInfo) -> None:
        self.register_buffer("unit", torch.ones(len(info.forecast_channels)))
        if self.encoder is not None:
            outputs = info.horizon * len(self.unit)
            self.head = Linear(self.encoder.out_channels, outputs)
            # A linear path beside the encoder, so that any encoder can match an autoregression.
            self.direct = Linear(info.window * len(self.unit), outputs, bias=False)
            for layer in (self.head, self.direct):
                nn.init.uniform_(layer.weight, -1e-3, 1e-3)

    def fit_labels(self, labels: Tensor) -> None:
        """From each node's spread, one for each channel."""
        self.unit.copy_(labels.square().mean(0).sqrt())

    def forward(self, batch: Graph) -> Tensor:
        """`[samples, nodes, horizon, channels]`, in the user's units."""
        assert self.info is not None
        if self.encoder is None:
            scaled = self.model.score(batch)  # type: ignore[operator]
        else:
            readings = window_readings(batch, self.info)
            change = widened(self.head(sample_vectors(self.encoder, batch))).transpose(0, 1)
            change = change + self.direct(readings.flatten(2))
            scaled = readings[:, :, -1:] + change.unflatten(2, (self.info.horizon, -1))
        shift, spread = self._scale(batch)
        out: Tensor = scaled * spread + shift
        return out

    def embed(self, batch: Graph) -> Tensor:
        """`[samples, nodes, width]`."""
        return widened(sample_vectors(self.require_encoder(), batch)).transpose(0, 1)

    def loss(self, batch: Graph) -> Tensor:
        errors, known = self._errors(self(batch), batch.y)
        return self._losses(errors).sum() / known.sum()

    def answers(self, batch: Graph) -> Tensor:
        shift, spread = self._scale(batch)
        scaled: Tensor = (batch.y - shift) / spread
        return scaled

    def metric_names(self) -> list[str]:
        assert self.info is not None
        steps = range(1, self.info.horizon + 1)
        by_step = [f"{name}@{step}" for name in ("mae", "rmse") for step in steps]
        channels = self.info.label_names if len(self.info.label_names) > 1 else ()
        return [
            "mae",
            "rmse",
            *by_step,
            *(f"{m}@{c}" for m in ("mae", "rmse") for c in channels),
            "loss",
        ]

    def evaluate(self, batch: Graph) -> Tensor:
        """Sums, as `[4, horizon, channels]`, so that memory does not grow with the series."""
        errors, known = self._errors(self._finite_outputs(batch), batch.y)
        terms = [known, errors.abs(), errors.square(), self._losses(errors)]
        return torch.stack([precise(term).sum((0, 1)) for term in terms])

    def measure(self, evaluated: list[Any], names: Collection[str]) -> dict[str, float]:
        assert self.info is not None
        sums = torch.stack(evaluated).sum(0).cpu()
        parts = {"": sums} | {f"@{c}": sums[..., i] for i, c in enumerate(self.info.label_names)}
        parts |= {f"@{step + 1}": sums[:, step] for step in range(self.info.horizon)}
        found = {"loss": sums[3].sum() / sums[0].sum()}
        for suffix, (count, absolute, squared, _) in parts.items():
            found[f"mae{suffix}"] = absolute.sum() / count.sum()
            found[f"rmse{suffix}"] = (squared.sum() / count.sum()).sqrt()
        return {name: float(found[name]) for name in names}

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return self.embed(batch) if self.predicts_vectors else self._finite_outputs(batch)

    def _scale(self, batch: Graph) -> tuple[Tensor, Tensor]:
        assert self.info is not None
        channels = send(torch.tensor(self.info.forecast_channels), batch.signal_shift.device)
        return batch.signal_shift[:, None, channels], batch.signal_spread[:, None, channels]

    def _errors(self, out: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Zero where the reading is missing, and where it is not."""
        known = y.isfinite()
        return (out - y.nan_to_num()) * known, known

    def _losses(self, errors: Tensor) -> Tensor:
        errors = errors / self.unit
        if self.criterion == "huber":
            return F.smooth_l1_loss(
                errors, torch.zeros_like(errors), reduction="none", beta=self.huber_delta
            )
        return errors.square() if self.criterion == "mse" else errors.abs()
