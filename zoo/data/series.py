"""Readings on a regular grid of steps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.ids import Ids
from zoo.errors import UserError
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.table import Table

MAX_READINGS = 2**31
DAY = 86_400
_MONTH = 30.436875 * DAY


@dataclass(frozen=True)
class Series:
    """One or several recordings, one after another.

    Attributes:
        values: `[steps, nodes, channels]`, with NaN for a missing reading.
        recording: The number of each step's.
        clock: Each step's time, or else its number in its recording.
        pace: How far the clock moves in a step.
        dated: Whether the clock is in seconds since 1970.
        table: A row of the user's for each step, blank in a gap: the first, in a long table.
    """

    values: Tensor
    ids: Ids
    channels: tuple[str, ...]
    recording: Tensor
    clock: Tensor
    pace: float
    dated: bool
    table: Table

    def __len__(self) -> int:
        return len(self.values)

    @property
    def ends(self) -> Tensor:
        """One past the last step of each recording."""
        return self.recording.bincount().cumsum(0)

    def times(self, steps: Tensor, ahead: Tensor) -> pa.Array:
        """The time so many steps after each of these, for a table."""
        clock = self.clock[steps].numpy()
        if not self.dated:
            later = clock + ahead.numpy() * self.pace
            return pa.array(later.astype(np.int64) if (later == later.round()).all() else later)
        times = pd.to_datetime(clock, unit="s").round("us")
        if (months := round(self.pace / _MONTH)) and abs(self.pace / _MONTH - months) < 0.1:
            offset = pd.offsets.MonthEnd if times.is_month_end.all() else _months
            return pa.array(
                [t + offset(months * n) for t, n in zip(times, ahead.tolist(), strict=True)]
            )
        return pa.array(times + pd.to_timedelta(ahead.numpy() * self.pace, unit="s").round("us"))


def _months(count: int) -> pd.DateOffset:
    return pd.DateOffset(months=count)


@dataclass(frozen=True)
class Grid:
    """Where a table's rows go among regular steps.

    Attributes:
        step: Of each row.
    """

    step: Array
    recording: Array
    clock: Array
    pace: float


def regular_grid(table: Table, column: str | None, recording: Array, longest_gap: int) -> Grid:
    """Rows are put in order, and gaps become empty steps: at most `longest_gap`, since no window
    can tell a longer one from that."""
    if column is None:
        clock = _counted_steps(table, recording)
    else:
        clock = np.asarray(table.times(column))
        if (blank := np.isnan(clock)).any():
            raise table.fault(column, blank, "blank", "Every row needs a time.")
    # Complex numbers sort by their real part and then their imaginary one.
    moments, first, moment = np.unique(
        recording + 1j * clock, return_index=True, return_inverse=True
    )
    continues = np.diff(moments.real) == 0
    spans = np.diff(moments.imag)[continues]
    if not len(spans):
        raise UserError(f"{table.name} has one step in each recording. A signal needs many.")
    if disorder := int((np.diff(first)[continues] < 0).sum()):
        tell(f"{table.name}: {disorder:,} rows are out of the order of time, and are put in order.")
    pace = float(np.quantile(spans, 0.5, method="lower"))
    steps = np.ones(len(continues), np.int64)
    steps[continues] = np.round(spans / pace)
    if column is not None and (steps == 0).any():
        early = np.isin(moment, np.flatnonzero(steps == 0) + 1)
        remedy = f"Most are {pace:g} apart. Resample the readings to even steps."
        raise table.fault(column, early, "less than half a step after another time", remedy)
    if (gaps := steps > 1).any():
        row = table.rows[first[np.flatnonzero(gaps)[0] + 1]]
        tell(
            f"{table.name}: {int((steps - 1).sum()):,} steps are absent, in {gaps.sum():,} gaps, "
            f"the first before row {row}. Their readings count as missing."
        )
    lengths = np.append(np.minimum(steps, longest_gap + 1), 1)
    starts, origin = lengths.cumsum() - lengths, np.repeat(np.arange(len(lengths)), lengths)
    filled = moments.imag[origin] + (np.arange(len(origin)) - starts[origin]) * pace
    return Grid(starts[moment], moments.real[origin].astype(np.int64), filled, pace)


def _counted_steps(table: Table, recording: Array) -> Array:
    """Each row is a step, and so is a blank one between two rows of a recording."""
    lines = np.diff(table.rows - np.searchsorted(table.skipped, table.rows), prepend=0)
    # Some programs leave a blank line after every row.
    blanks = np.maximum(lines // lines[1:].min(initial=lines.max()) - 1, 0)
    steps = 1 + blanks * (np.diff(recording, prepend=-1) == 0)
    clock: Array = pd.Series(steps).groupby(recording).cumsum().to_numpy(float) - 1
    return clock


def empty_values(steps: int, nodes: int, channels: int) -> Tensor:
    if steps * nodes * channels > MAX_READINGS:
        raise UserError(
            f"{steps:,} steps of {nodes:,} nodes and {channels} channels are more than the "
            f"{MAX_READINGS:,} readings that a signal can hold."
        )
    return torch.full((steps, nodes, channels), torch.nan)
