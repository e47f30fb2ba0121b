"""Scales readings, fills their gaps, and makes features of their times."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from zoo.data.ids import Ids
from zoo.data.series import DAY, Series
from zoo.data.signals import Signals
from zoo.data.stages import Fitted, Stage
from zoo.data.transforms.base import Transforms
from zoo.data.view import GraphAt, View
from zoo.errors import UserError, some
from zoo.graph import Graph

_HARMONICS = 4
# 1 January 1970 was a Thursday.
_FIRST_WEEKDAY = 3
# Months differ in length by a tenth.
_SAME_PACE = 0.15
_SCALE, _READINGS = (
    ("shift", "spread", "cycle", "weekly", "gaps"),
    ("ids", "channels", "pace", "dated"),
)


@dataclass(frozen=True, eq=False)
class SignalTransforms(Transforms):
    """The last four fields describe training's readings, which any others must be like.

    Attributes:
        window: How many steps a model reads.
        shift: Each node's and channel's mean.
        cycle: The length of the main cycle, if there is one.
        weekly: Whether the day of the week is a feature.
        gaps: Whether that a reading is missing is one.
    """

    window: int
    shift: Tensor
    spread: Tensor
    cycle: float | None
    weekly: bool
    gaps: bool
    ids: dict[str, Any]
    channels: tuple[str, ...]
    pace: float
    dated: bool

    @classmethod
    def fit(cls, series: Series, training: Tensor, window: int, period: int | None) -> Self:
        """From the steps of a mask."""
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
        readings = (series.ids.pack(), series.channels, series.pace, series.dated)
        return cls(window, shift, spread, cycle, weekly, gaps, *readings)

    @classmethod
    def load(cls, state: Fitted, window: int) -> Self:
        if "channels" not in state:
            raise UserError("This model was not trained on signals.")
        return cls(window, **state["signals"], **{name: state[name] for name in _READINGS})

    def state_dict(self) -> Fitted:
        scale, readings = ({n: getattr(self, n) for n in names} for names in (_SCALE, _READINGS))
        return {"signals": scale, **readings}

    def apply(self, source: Signals, view: View) -> Graph:
        """The graph, with the whole series in attributes that start with `signal_`."""
        self._refuse_unlike(series := source.series)
        scaled = _filled((series.values - self.shift) / self.spread, series.recording)
        parts = [scaled, series.values.isnan().float()] if self.gaps else [scaled]
        clock, slot = self._time_features(series)
        return source.graph.replace(
            # `[nodes, steps * channels]`, in which a window is a run of neighbouring values.
            signal_inputs=[part.transpose(0, 1).flatten(1) for part in parts],
            signal_values=series.values,
            signal_clock=clock,
            signal_slot=slot,
            signal_shift=self.shift,
            signal_spread=self.spread,
        )

    def describe(self, graph_at: GraphAt, views: dict[Stage, View]) -> dict[str, Any]:
        graph = graph_at(views["test"])
        times = graph.signal_clock.size(1)
        return {
            "num_node_features": (1 + self.gaps) * self.window * len(self.channels) + times,
            "num_nodes": graph.num_nodes,
            "weighted": graph.edge_weight is not None,
            "window": self.window,
            "num_channels": len(self.channels),
            "num_time_features": times,
            "period": self._cycle_steps,
        }

    def knows_nodes(self, source: Signals) -> bool:
        """Any others are refused."""
        return True

    @property
    def _cycle_steps(self) -> int:
        return max(round(self.cycle / self.pace), 1) if self.cycle else 0

    def _time_features(self, series: Series) -> tuple[Tensor, Tensor]:
        """For each step: waves of the cycle, and the weekday; and its place in the cycle."""
        clock, columns = series.clock, [torch.zeros(len(series), 0)]
        slot = torch.zeros(len(series), dtype=torch.long)
        if cycle := self.cycle:
            turns = torch.arange(1, _HARMONICS + 1)
            angles = (2 * torch.pi * (clock % cycle) / cycle)[:, None] * turns
            columns += [angles.sin(), angles.cos()]
            slot = ((clock % cycle) / series.pace).round().long() % self._cycle_steps
        if self.weekly:
            columns.append(((clock // DAY + _FIRST_WEEKDAY) % 7)[:, None] == torch.arange(7))
        return torch.cat([column.float() for column in columns], 1), slot

    def _refuse_unlike(self, series: Series) -> None:
        before, now = (set(ids.text.to_pylist()) for ids in (Ids.unpack(self.ids), series.ids))
        if before != now:
            raise UserError(f"Either training or these readings lack {some(sorted(before ^ now))}.")
        if tuple(self.channels) != series.channels:
            raise UserError(f"The model reads {some(self.channels)}, not {some(series.channels)}.")
        if self.dated != series.dated:
            raise UserError("Either training or these readings have no dates. Both need them.")
        if abs(series.pace / self.pace - 1) > _SAME_PACE:
            raise UserError(f"The model's steps are {self.pace:g} apart, not {series.pace:g}.")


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
