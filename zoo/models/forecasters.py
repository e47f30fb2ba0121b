"""The baselines of forecasting. `fit` is called with each training batch in turn."""

import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo
from zoo.models.base import Method
from zoo.ops import precise, send
from zoo.options import NonNegative
from zoo.registry import register


class Forecaster(Method):
    """Answers and scores are standardised, as `[samples, nodes, horizon, channels]`."""

    targets = frozenset({"future"})

    def build(self, info: GraphInfo) -> None:
        self.info = info

    def readings(self, graph: Graph) -> Tensor:
        """`[samples, nodes, window, channels]`."""
        return window_readings(graph, self.info)


def window_readings(graph: Graph, info: GraphInfo) -> Tensor:
    """The standardised inputs of the channels to forecast: `[samples, nodes, window, channels]`."""
    shape = (info.window, info.num_channels)
    readings: Tensor = graph.x[..., : shape[0] * shape[1]].unflatten(2, shape).transpose(0, 1)
    return readings[..., send(torch.tensor(info.forecast_channels), readings.device)]


@register
class LastValue(Forecaster):
    """Forecasts that nothing changes."""

    def fit(self, graph: Graph, answers: Tensor) -> None:
        """There is nothing to learn."""

    def score(self, graph: Graph) -> Tensor:
        return self.readings(graph)[:, :, -1:].expand(-1, -1, self.info.horizon, -1)


@register
class SeasonalMean(Forecaster):
    """Forecasts each node's training mean at that point of the cycle, such as the time of day."""

    def build(self, info: GraphInfo) -> None:
        if not info.period:
            raise UserError("SeasonalMean needs a cycle: dates, or its steps in --data.period.")
        super().build(info)

    def fit(self, graph: Graph, answers: Tensor) -> None:
        slots, values = self._slots(graph).flatten(), answers.transpose(1, 2).flatten(0, 1)
        for name, rows in (("total", values.nan_to_num()), ("count", values.isfinite().float())):
            self.add(
                name, rows.new_zeros(self.info.period, *rows.shape[1:]).index_add_(0, slots, rows)
            )

    def score(self, graph: Graph) -> Tensor:
        means = (self.state["total"] / self.state["count"].clamp(min=1)).to(graph.x.device)
        return means[self._slots(graph)].transpose(1, 2)

    def _slots(self, graph: Graph) -> Tensor:
        ahead = torch.arange(1, self.info.horizon + 1, device=graph.x.device)
        slots: Tensor = (graph.signal_slot[:, None] + ahead) % self.info.period
        return slots


@register
class Autoregression(Forecaster):
    """Least squares on a node's own window, with weights that all nodes share.

    Args:
        ridge: The pull of the weights toward zero, for each window.
    """

    def __init__(self, *, ridge: NonNegative = 1e-4) -> None:
        super().__init__()
        self.ridge = ridge

    def fit(self, graph: Graph, answers: Tensor) -> None:
        x, y = self._inputs(graph), precise(answers).flatten(0, 1).flatten(1).T
        self.add("products", torch.stack([x[known].T @ x[known] for known in y.isfinite()]))
        self.add("moments", y.nan_to_num() @ x)

    def score(self, graph: Graph) -> Tensor:
        x = self._inputs(graph)
        products, moments = (self.state[name].to(x.device) for name in ("products", "moments"))
        identity = torch.eye(products.size(1), device=products.device)
        # The last input is 1, so its square counts the windows.
        pull = (self.ridge * products[:, -1:, -1:] + 1e-9) * identity
        weights = torch.linalg.solve(products + pull, moments)
        out: Tensor = (x @ weights.T).float().to(graph.x.device)
        return out.view(graph.num_samples, graph.num_nodes, self.info.horizon, -1)

    def _inputs(self, graph: Graph) -> Tensor:
        x = graph.x[..., : self.info.window * self.info.num_channels].transpose(0, 1).flatten(0, 1)
        return torch.nn.functional.pad(precise(x), (0, 1), value=1)
