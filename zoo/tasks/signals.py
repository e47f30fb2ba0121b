"""Forecasting, and how any encoder reads a batch of signals."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

import pyarrow as pa
import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphInfo
from zoo.graph.samples import tiled
from zoo.models import Encoder, Linear
from zoo.models.forecasters import window_readings
from zoo.ops import precise, send
from zoo.ops.dispatch import widened
from zoo.options import NonNegative, Positive, SearchSpace
from zoo.registry import Spec, register
from zoo.tasks.base import Task
from zoo.tasks.divergence import finite_outputs
from zoo.tasks.losses import LossName, make_loss
from zoo.tasks.metrics import metric_for
from zoo.tasks.optimization import Schedule
from zoo.tasks.predicting import Passes, Request, Vectors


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
        criterion: LossName = "huber",
        huber_delta: Positive = 0.3,
        lr: Positive = 0.005,
        weight_decay: NonNegative = 1e-5,
        schedule: Schedule = "cosine",
        **kwargs: Any,
    ) -> None:
        super().__init__(lr=lr, weight_decay=weight_decay, schedule=schedule, **kwargs)
        self.criterion = make_loss(criterion, "values", huber_delta)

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
        y: Tensor = batch.y
        return self._losses(self(batch), y).sum() / y.isfinite().sum()

    def answers(self, batch: Graph) -> Tensor:
        shift, spread = self._scale(batch)
        scaled: Tensor = (batch.y - shift) / spread
        return scaled

    def metrics(self) -> dict[str, Callable[..., Any]]:
        assert self.info is not None
        names = self.info.label_names
        steps: dict[str, Any] = {f"@{n + 1}": (slice(None), n) for n in range(self.info.horizon)}
        channels = {f"@{name}": (..., n) for n, name in enumerate(names) if len(names) > 1}
        own: dict[str, Callable[..., Any]] = {
            f"{name}{suffix}": partial(_pooled, term, place)
            for group in ({"": ...}, steps, channels)
            for term, name in ((1, "mae"), (2, "rmse"))
            for suffix, place in group.items()
        }
        own["loss"] = partial(_pooled, 3, ...)
        more = {name: metric_for(name, "values")[1] for name in self.more_metrics(own)}
        return own | {name: lambda _, both, f=f: f(*both) for name, f in more.items()}

    def evaluate(self, batch: Graph) -> tuple[Tensor, Tensor]:
        """Sums, as `[4, horizon, channels]`, so that memory does not grow with the series.

        Only for a metric of the user's are the forecasts and their readings kept.
        """
        out = finite_outputs(self, batch)
        errors, known = (out - batch.y.nan_to_num()) * batch.y.isfinite(), batch.y.isfinite()
        terms = [known, errors.abs(), errors.square(), self._losses(out, batch.y)]
        sums = torch.stack([precise(term).sum((0, 1)) for term in terms])
        if not self.more_metrics(("mae", "rmse")):
            return sums, torch.empty(2, 0)
        return sums, torch.stack([out[known], batch.y[known]]).cpu()

    def collect(self, evaluated: list[Any]) -> tuple[Any, ...]:
        sums, kept = zip(*evaluated, strict=True)
        return torch.stack(sums).sum(0).cpu(), torch.cat(kept, 1).double()

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return finite_outputs(self, batch)

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        examples, ends, names = passes.examples, passes.select(request), passes.info.label_names
        out = passes.joined(ends)[:, examples.series.ids.given_order]
        rows = examples.node_names(ends, torch.arange(1, out.size(2) + 1))
        values = out.flatten(0, 2).T.contiguous().numpy()
        each = {f"prediction_{name}": column for name, column in zip(names, values, strict=True)}
        first = {"id": rows["id"], "prediction": values[0]}
        yield pa.table(first | rows | (each if len(names) > 1 else {}))

    def embeddings(self, passes: Passes, request: Request) -> Vectors:
        """Each node's vector at the end of each recording."""
        examples, ends = passes.examples, passes.select(request)
        vectors = passes.joined(ends, vectors=True)[:, examples.series.ids.given_order]
        return examples.node_names(ends, torch.zeros(1, dtype=torch.long)), vectors.flatten(0, 1)

    def _scale(self, batch: Graph) -> tuple[Tensor, Tensor]:
        assert self.info is not None
        channels = send(torch.tensor(self.info.forecast_channels), batch.signal_shift.device)
        return batch.signal_shift[:, None, channels], batch.signal_spread[:, None, channels]

    def _losses(self, out: Tensor, y: Tensor) -> Tensor:
        """Zero where the reading is missing."""
        losses: Tensor = self.criterion.values(out / self.unit, y.nan_to_num() / self.unit)
        return losses * y.isfinite()


def _pooled(term: int, place: Any, sums: Tensor, _kept: Tensor) -> Tensor:
    """The mean of a term of `evaluate`'s sums, over some steps or channels."""
    own = sums[place]
    mean = own[term].sum() / own[0].sum()
    return mean.sqrt() if term == 2 else mean
