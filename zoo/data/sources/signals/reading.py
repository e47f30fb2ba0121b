"""Reads wide and long tables of readings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from zoo.data.ids import Ids
from zoo.data.series import Grid, Series, empty_values, regular_grid
from zoo.errors import UserError, some, unknown
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.cells import TEXT, date_readings, packed_dates, plain_numbers, without_missing
from zoo.tables.lines import with_first_row_as_header
from zoo.tables.matrices import is_array, read_array
from zoo.tables.names import is_counter_name, is_id_name, plain_name
from zoo.tables.reading import Readable, read_table
from zoo.tables.table import Column, Dialect, Table

_TIME_NAME = re.compile(
    r"time(stamp|step|point)?|date(time)?|ts|t|step|frame|day|week|month|year|时间|日期"
)
_NODE_NAME = re.compile(r"(node|sensor|station|site|joint|detector|entity)(id|name)?|id")


@dataclass(frozen=True)
class SignalLayout:
    """The options of `SignalTables` that describe its tables of readings."""

    files: dict[str, Readable]
    time: Column | None
    node: Column | None
    channels: list[Column]
    recording: list[Column]
    answers: list[Column]
    ignore: list[Column]
    missing: float | None
    dialect: Dialect

    @property
    def reserved(self) -> list[Column]:
        return [*self.recording, *self.answers, *self.ignore]


def read_series(layout: SignalLayout, is_node: Callable[[str], bool], longest_gap: int) -> Series:
    """Several files are the channels of wide tables."""
    parts = {name: _read(layout, name, is_node, longest_gap) for name in sorted(layout.files)}
    first, *others = parts.values()
    for other in others:
        if other.ids.text != first.ids.text or not torch.equal(other.clock, first.clock):
            raise UserError(
                f"{first.table.name} and {other.table.name} need the same nodes and times."
            )
    values = torch.cat([part.values for part in parts.values()], 2) if others else first.values
    if layout.missing is not None:
        values.masked_fill_(values == layout.missing, torch.nan)
    if count := int(values.isnan().sum()):
        tell(f"{count:,} of {values.numel():,} readings are missing, and are not scored.")
    return replace(first, values=values, channels=sum((p.channels for p in parts.values()), ()))


def _read(layout: SignalLayout, name: str, is_node: Callable[[str], bool], gap: int) -> Series:
    if isinstance(file := layout.files[name], Path) and is_array(file):
        return _from_array(file, name, layout)
    named = [layout.time, layout.node, *layout.channels, *layout.reserved]
    given = [str(each) for each in named if each is not None]
    table = read_table(layout.files[name], "values", layout.dialect, given)
    if table.is_headless and layout.dialect.header is None and _starts_with_ids(table, is_node):
        table = with_first_row_as_header(table)
    reserved = [table.need(column, "") for column in layout.recording + layout.ignore]
    reserved += [found for column in layout.answers if (found := table.find(column))]
    free = [column for column in table.columns if column not in reserved]
    others = [column for column in free if not is_node(column)]
    counters = [column for column in others if _is_counter(table, column)]
    time = _time_column(table, layout.time, [c for c in others if c not in counters], counters)
    free = [column for column in free if column != time and column not in counters]
    node = _node_column(table, layout.node, free)
    if node is not None:
        free = [column for column in free if column == node or not is_id_name(column)]
    roles = [f"the time in {table.title(time)}" if time else "no time"]
    roles.append(f"the nodes in {table.title(node)}" if node else "a column for each node")
    tell(f"{table.name}: {len(table):,} rows, with {' and '.join(roles)}.")
    words = [c for c in free if c != node and not is_node(c) and table.numbers(c, False) is None]
    if words and not layout.channels:
        tell(f"{table.name}: {some(words)}: not used, since they hold no numbers.")
        free = [column for column in free if column not in words]
    if node is not None and time is None:
        raise UserError(f"{table.name} has a row for each node and step. Name its --data.time.")
    grid = regular_grid(table, time, _recordings(table, reserved[: len(layout.recording)]), gap)
    if node is None:
        ids, channels, values = _wide(table, free, grid, time)
    else:
        columns = [table.need(each, "See --data.channels.") for each in layout.channels]
        columns = columns or sorted(column for column in free if column != node)
        ids, channels, values = _long(table, node, columns, grid)
    rows = np.full(len(grid.clock), len(table))
    np.minimum.at(rows, grid.step, np.arange(len(table)))
    for column in filter(None, map(table.find, layout.answers)):
        text = table.text(column).fill_null("")
        if (differs := pc.not_equal(text, text.take(rows[grid.step])).to_numpy(False)).any():
            raise table.fault(column, differs, "unlike another of their step", "Give a step one.")
    kept = replace(table, columns={column: table.columns[column] for column in reserved})
    return Series(
        values,
        ids,
        tuple(f"{name} {channel}".strip() or "value" for channel in channels),
        torch.from_numpy(grid.recording),
        torch.from_numpy(grid.clock),
        grid.pace,
        time is not None and table.is_dated(time),
        kept.take(pa.array(rows, mask=rows == len(table))),
    )


def _from_array(file: Path, name: str, layout: SignalLayout) -> Series:
    """`[steps, nodes]` or `[steps, nodes, channels]`, whose nodes and channels count from 0."""
    given = np.asarray(read_array(file))
    if given.ndim not in (2, 3) or given.dtype.kind not in "fiub" or np.isinf(given).any():
        raise UserError(
            f"{file.name} must hold finite numbers by step, node and perhaps channel. It has the "
            f"shape {given.shape}, of {given.dtype}."
        )
    given = given[:, :, None] if given.ndim == 2 else given
    steps, known = len(given), [*map(str, range(given.shape[2]))]
    for channel in {*map(str, layout.channels)} - {*known}:
        raise unknown(f"channel of {file.name} called", channel, known)
    channels = [*map(str, layout.channels)] or known
    nodes = Ids.counting(given.shape[1]).text
    values = empty_values(steps, len(nodes), len(channels))
    values.numpy()[:] = given[:, pc.sort_indices(nodes).to_numpy()][:, :, [*map(int, channels)]]
    names = (
        [f"{name} {channel}".strip() for channel in channels]
        if len(known) > 1
        else [name or "value"]
    )
    return Series(
        values,
        Ids({"": nodes.sort()}, tuple(nodes.to_pylist())),
        tuple(names),
        torch.zeros(steps, dtype=torch.long),
        torch.arange(steps).double(),
        1.0,
        False,
        Table(file.name, {}, np.arange(1, steps + 1), layout.dialect),
    )


def _recordings(table: Table, columns: list[str]) -> Array:
    """A number for each distinct set of values in these columns."""
    numbers = np.zeros(len(table), np.int64)
    for column in columns:
        distinct = pc.unique(text := table.filled(column, "its recording")).sort()
        numbers = numbers * len(distinct) + pc.index_in(text, distinct).to_numpy()
    return np.unique(numbers, return_inverse=True)[1]


def _wide(
    table: Table, columns: list[str], grid: Grid, time: str | None
) -> tuple[Ids, list[str], torch.Tensor]:
    if time is not None:
        remedy = (
            "Keep one. In a long table, name --data.node; for several recordings, --data.subject."
        )
        table.refuse_repeats(time, grid.step, "repeats of a time", remedy)
    if not columns:
        raise UserError(f"{table.name} has no column of readings.")
    values = empty_values(len(grid.clock), len(columns), 1)
    for number, column in enumerate(names := sorted(columns)):
        values.numpy()[grid.step, number, 0] = table.numbers(column)
    return Ids({"": pa.array(names, TEXT)}, tuple(columns)), [""], values


def _long(
    table: Table, node: str, columns: list[str], grid: Grid
) -> tuple[Ids, list[str], torch.Tensor]:
    text = table.filled_ids(node, "a node")
    ids = Ids({"": pc.unique(text).sort()}, tuple(pc.unique(text).to_pylist()))
    nodes: Array = ids.numbers("", text).numpy()
    remedy = "Keep one. For several recordings, name --data.subject."
    table.refuse_repeats(node, grid.step * len(ids) + nodes, "repeats of a node at a time", remedy)
    if not columns:
        raise UserError(f"{table.name} has no column of readings.")
    values = empty_values(len(grid.clock), len(ids), len(columns))
    for number, column in enumerate(columns):
        values.numpy()[grid.step, nodes, number] = table.numbers(column)
    return ids, columns, values


def _starts_with_ids(table: Table, is_node: Callable[[str], bool]) -> bool:
    """Whether a first row of numbers is the nodes' ids and not their first readings."""
    cells = [table.text(column)[0].as_py() for column in table.columns]
    numbered = [i for i, cell in enumerate(cells) if cell and cell.isdigit()]
    if len(numbered) < max(len(cells) - 4, 1) or len(set(cells)) < len(cells):
        return False
    if all(is_node(cells[i]) for i in numbered):
        return True
    unlike = 0
    for i in numbered:
        below = plain_numbers(without_missing(table.text(str([*table.columns][i]))[1:200]))
        below = np.array([0.5]) if below is None else below[np.isfinite(below)]
        spread, value = np.ptp(below) if len(below) else 0, float(cells[i])
        has_decimals = (below != below.round()).sum() > len(below) / 2
        unlike += bool(has_decimals or (np.abs(value - below) > spread).all())
    if 0 < unlike <= len(numbered) / 2:
        raise UserError(
            f"{table.name}: the row {some(cells)} could be ids or readings. "
            "Say which: --data.header true or false"
        )
    return unlike > 0


def _holds_dates(table: Table, column: str) -> bool:
    text = without_missing(table.text(column, slice(50)))
    return (
        bool(date_readings(text, table.dialect.day_first)) or packed_dates(text, False) is not None
    )


def _is_counter(table: Table, column: str) -> bool:
    """A row's number or id, which is no reading and, beside a time, no time."""
    if table.is_row_number(column):
        return True
    is_named = is_counter_name(column) or is_id_name(column)
    return (
        is_named and len(table) > 2 and table.counts_rows(column) and not table.has_repeats(column)
    )


def _counts_evenly(table: Table, column: str) -> bool:
    """As a row's number does, or a spreadsheet's serial date."""
    values = plain_numbers(table.text(column))
    if (
        values is None
        or not ((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
        or len(np.unique(values)) < 10
    ):
        return False
    steps = np.diff(np.unique(values))
    return bool(np.isclose(steps, np.median(steps), rtol=0.01).mean() > 0.9)


def _time_column(
    table: Table, given: Column | None, free: list[str], counters: list[str]
) -> str | None:
    if given is not None:
        return table.need(given, "See --data.time.")
    found = [column for column in free[:5] + free[5:][-2:] if _holds_dates(table, column)]
    found = found or [column for column in free if _TIME_NAME.fullmatch(plain_name(column))]
    found = found or [column for column in free[:1] if _counts_evenly(table, column)]
    found = found or counters[:1]
    if len(found) > 1:
        raise UserError(
            f"{table.name}: the time could be {' or '.join(found)}. Name it with --data.time, and "
            "list the others in --data.ignore."
        )
    return found[0] if found else None


def _node_column(table: Table, given: Column | None, free: list[str]) -> str | None:
    if given is not None:
        return table.need(given, "See --data.node.")
    return next((column for column in free if _NODE_NAME.fullmatch(plain_name(column))), None)
