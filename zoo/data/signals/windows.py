"""Cuts batches of windows from a series."""

from typing import Any

import torch
from torch import Tensor

from zoo.data.batches import Chunks
from zoo.data.signals.series import DAY, Series
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.ops import send

_HARMONICS = 4
# 1 January 1970 was a Thursday.
_FIRST_WEEKDAY = 3


def fit_signals(series: Series, training: Tensor, period: int | None) -> dict[str, Any]:
    """Each node's and channel's mean and spread over these steps, and which features to make."""
    values = series.values[training]
    counts = values.isfinite().sum(0)
    for channel in (counts.sum(0) == 0).nonzero()[:, 0]:
        raise UserError(f"The training period has no reading of {series.channels[channel]}.")
    shift = values.nansum(0, dtype=torch.float64) / counts
    shift = torch.where(counts > 0, shift, shift.nanmean(0)).float()
    spread = values.sub_(shift).square_().nanmean(0).sqrt()
    usual = spread.square().nanmean(0).sqrt()
    usual = usual.masked_fill(usual == 0, 1)
    # A node that hardly moved in training must not magnify what it does later.
    spread = torch.where(spread > 0, spread, usual).maximum(usual / 100)
    cycle = period * series.pace if period else None
    days = float(series.clock[training].max() - series.clock[training].min()) / DAY
    if cycle is None and series.dated:
        cycle = DAY if series.pace < DAY else 365.2425 * DAY if days > 730 else None
    weekly = series.dated and series.pace <= DAY and days >= 7
    gaps = bool((counts < len(values)).any())
    return {"shift": shift, "spread": spread, "cycle": cycle, "weekly": weekly, "gaps": gaps}


class Windows:
    """A series, scaled once. Its windows are views until a batch copies some.

    A window is named by its end: the first step after it. A node's features are its window's
    readings, step by step; then, if training had gaps, which of them were missing; and then the
    time of the window's end.
    """

    def __init__(
        self, graph: Graph, series: Series, state: dict[str, Any], window: int, horizon: int
    ) -> None:
        self.graph, self.window, self.horizon = graph, window, horizon
        self.shift, self.spread = state["shift"], state["spread"]
        self.values = series.values
        scaled = _filled((series.values - self.shift) / self.spread, series.recording)
        parts = [scaled, series.values.isnan().float()] if state["gaps"] else [scaled]
        # `[nodes, steps * channels]`, in which a window is a run of neighbouring values.
        self.inputs = [part.transpose(0, 1).flatten(1) for part in parts]
        self.clock, self.slot = _time_features(series, state)

    @property
    def width(self) -> int:
        return len(self.inputs) * self.window * self.values.size(2) + self.clock.size(1)

    def move(self, graph: Graph, device: torch.device) -> None:
        """Take this form of the graph, and go to the device, where windows are then cut."""
        self.graph = send(graph, device)
        self.inputs = [part.to(device) for part in self.inputs]
        for name in ("values", "shift", "spread", "clock", "slot"):
            setattr(self, name, getattr(self, name).to(device))

    def batch(self, ends: Tensor) -> Graph:
        ends, channels = send(ends, self.values.device), self.values.size(2)
        views = [part.unfold(1, self.window * channels, channels) for part in self.inputs]
        clock = self.clock[ends - 1].expand(self.graph.num_nodes, -1, -1)
        x = torch.cat([*(view[:, ends - self.window] for view in views), clock], 2)
        scale = {"signal_shift": self.shift, "signal_spread": self.spread}
        return self.graph.replace(
            x=x, num_samples=len(ends), signal_slot=self.slot[ends - 1], **scale
        )

    def future(self, ends: Tensor, channels: list[int]) -> Tensor:
        """`[samples, nodes, horizon, channels]`, in the user's units."""
        views = self.values.unfold(0, self.horizon, 1)
        return views[send(ends, views.device)][
            :, :, send(torch.tensor(channels), views.device)
        ].transpose(2, 3)


def window_batches(
    windows: Windows, ends: Tensor, answers: Tensor | list[int] | None, size: int, training: bool
) -> Chunks:
    """Windows with their labels or, given channels, with the readings that follow them."""

    def batch(chunk: Tensor) -> Graph:
        cut = windows.batch(chunk)
        if answers is not None:
            cut["y"] = (
                windows.future(chunk, answers) if isinstance(answers, list) else answers[chunk - 1]
            )
        return cut

    return Chunks(ends, size, batch, training)


def _filled(scaled: Tensor, recording: Tensor) -> Tensor:
    """A missing reading becomes its recording's last one before it, or else the mean."""
    if not (missing := scaled.isnan()).any():
        return scaled
    missing[recording.diff(prepend=recording[:1] - 1) != 0] = False
    steps = torch.arange(len(scaled))[:, None, None]
    for nodes in torch.arange(scaled.size(1)).split(64):
        latest = torch.where(missing[:, nodes], 0, steps).cummax(0).values
        scaled[:, nodes] = scaled[:, nodes].gather(0, latest).nan_to_num_()
    return scaled


def _time_features(series: Series, state: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """For each step: waves of the cycle and the weekday; and its place in the cycle, in steps."""
    clock, columns = series.clock, [torch.zeros(len(series), 0)]
    slot = torch.zeros(len(series), dtype=torch.long)
    if cycle := state["cycle"]:
        angles = (2 * torch.pi * (clock % cycle) / cycle)[:, None] * torch.arange(1, _HARMONICS + 1)
        columns += [angles.sin(), angles.cos()]
        slot = ((clock % cycle) / series.pace).round().long() % cycle_steps(series, state)
    if state["weekly"]:
        columns.append(((clock // DAY + _FIRST_WEEKDAY) % 7)[:, None] == torch.arange(7))
    return torch.cat([column.float() for column in columns], 1), slot


def cycle_steps(series: Series, state: dict[str, Any]) -> int:
    return max(round(state["cycle"] / series.pace), 1) if state["cycle"] else 0
