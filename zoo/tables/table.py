"""A user's table: finds its columns, reads their cells, and points at the bad ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zoo.errors import UserError, some, unknown
from zoo.ops.dispatch import Array
from zoo.tables import cells, identifiers
from zoo.tables.cells import TEXT
from zoo.tables.names import is_counter_name, plain_name

Column = str | int

# A column with this share of numbers or dates is one of them, with mistakes in it.
_MOSTLY = 0.8
_SAMPLE = 2_000
# Unix seconds from 1990 to 2100.
_UNIX = (6.3e8, 4.1e9)


@dataclass(frozen=True)
class Dialect:
    """What the user has said of their files. None leaves it to be seen from each file.

    Attributes:
        exact_ids: Whether `2.0` is another id than `2`, as in a run of 0.1.0 that has such ids.
    """

    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: cells.Decimal | None = None
    day_first: bool | None = None
    exact_ids: bool = False


@dataclass(frozen=True)
class Table:
    """Columns by name. With no header, their names are their positions, from 0.

    Attributes:
        rows: The number that each row has in the file, for messages.
        comments: The lines of comment at the file's top.
        skipped: The numbers of the others.
        is_counted: Whether a line at the top gave the count of its rows.
        nodes: For edges, ids that are nodes whether or not a row has them.
    """

    name: str
    columns: dict[str, pa.Array]
    rows: Array
    dialect: Dialect
    is_headless: bool = False
    separator: str = ""
    comments: tuple[str, ...] = ()
    skipped: tuple[int, ...] = ()
    is_counted: bool = False
    nodes: pa.Array = field(default_factory=lambda: pa.array([], TEXT))

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, column: Column) -> str | None:
        """The column of that name, in any case, or at that position."""
        if (name := str(column)) in self.columns:
            return name
        names = list(self.columns)
        if re.fullmatch(r"-?\d+", name):
            return names[int(name)] if -len(names) <= int(name) < len(names) else None
        alike = [other for other in names if plain_name(other) == plain_name(name)]
        if len(alike) > 1:
            raise UserError(f"{self.name}: {name!r} could be {' or '.join(alike)}. Say which.")
        return alike[0] if alike else None

    def title(self, name: str) -> str:
        """A column in a message."""
        return f"column {name}" if self.is_headless else name

    def need(self, column: Column, purpose: str) -> str:
        if (name := self.find(column)) is None:
            raise unknown(f"column of {self.name} called", str(column), self.columns, purpose)
        return name

    def take(self, rows: pa.Array) -> "Table":
        """These rows. A null gives a row of blanks."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        numbers = pa.array(self.rows).take(rows).fill_null(0).to_numpy()
        return replace(self, columns=columns, rows=numbers)

    def where(self, mask: Array) -> "Table":
        return self.take(pa.array(np.flatnonzero(mask)))

    def after(self, count: int) -> "Table":
        """Without its first rows."""
        columns = {name: column[count:] for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[count:])

    def without_blank_columns(self) -> "Table":
        return replace(
            self, columns={k: x for k, x in self.columns.items() if x.null_count < len(x)}
        )

    def text(self, name: str, rows: slice = slice(None)) -> pa.Array:
        """The cells as text, with null for a blank."""
        column = self.columns[name][rows]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            # Whole numbers turn into floats as soon as pandas meets a blank.
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
        try:
            return column.cast(TEXT)
        except pa.ArrowException:
            raise UserError(f"{self.name}: {name} holds {column.type}, not text.") from None

    def filled(self, name: str, what: str) -> pa.Array:
        text = self.text(name)
        if text.null_count:
            blank = text.is_null().to_numpy(zero_copy_only=False)
            raise self.fault(name, blank, "blank", f"Every row needs {what}.")
        return text

    def ids(self, name: str, rows: slice = slice(None)) -> pa.Array:
        """The cells, with one spelling for each id."""
        return self.as_ids(self.text(name, rows))

    def as_ids(self, text: pa.Array) -> pa.Array:
        return text if self.dialect.exact_ids else identifiers.canonical(text)

    def filled_ids(self, name: str, what: str) -> pa.Array:
        """`ids`, of which none is blank and none has lost its last digits."""
        text, column = self.filled(name, what), self.columns[name]
        cut = identifiers.rounded(text)
        if pa.types.is_floating(column.type):
            cut = np.abs(np.asarray(column)) >= 2.0 ** (
                np.finfo(column.type.to_pandas_dtype()).nmant + 1
            )
        if cut is not None and cut.any() and not self.dialect.exact_ids:
            remedy = "A spreadsheet or a float keeps only 15 digits. Export the ids again, as text."
            raise self.fault(name, cut, "ids that have been rounded", remedy)
        return self.as_ids(text)

    def could_be_ids(self, name: str) -> bool:
        """Unless its first cells are mostly blank, measurements or dates."""
        if hasattr(self.columns[name].type, "value_type") or pa.types.is_nested(
            self.columns[name].type
        ):
            return False
        sample = self.text(name, slice(50))
        values = cells.plain_numbers(sample.drop_null())
        if values is not None:
            return bool((values == values.round()).all())
        return not cells.date_readings(sample, True)

    def holds_numbers(self, name: str) -> bool:
        """By its first cells."""
        return cells.plain_numbers(cells.without_missing(self.text(name, slice(50)))) is not None

    def has_repeats(self, name: str) -> bool:
        texts = (self.text(name, slice(rows)).drop_null() for rows in (_SAMPLE, None))
        return any(len(pc.unique(text)) < len(text) for text in texts)

    def counts_rows(self, name: str) -> bool:
        """Whether its first cells go up by one."""
        values = cells.plain_numbers(self.text(name, slice(_SAMPLE)))
        return values is not None and len(values) > 1 and bool((np.diff(values) == 1).all())

    def is_row_number(self, name: str) -> bool:
        """As pandas and R write it, also of rows that have since been sorted or filtered."""
        return (
            is_counter_name(name)
            and self.holds_numbers(name)
            and self.could_be_ids(name)
            and (plain_name(name).startswith("unnamed") or not self.has_repeats(name))
        )

    def is_dated(self, name: str) -> bool:
        """Whether its times are dates or Unix seconds, and not numbers in a unit of their own."""
        sample = cells.without_missing(self.text(name).drop_null()[:_SAMPLE])
        if cells.date_readings(sample[:50], True) or cells.packed_dates(sample, True) is not None:
            return True
        values = cells.plain_numbers(sample.drop_null())
        return (
            values is not None
            and len(values) > 0
            and _UNIX[0] < float(np.median(values)) < _UNIX[1]
        )

    def numbers(self, name: str, required: bool = True) -> Array | None:
        """The cells as numbers, with NaN for a missing one. None if it holds something else."""
        column = self.columns[name]
        if pa.types.is_temporal(column.type) and not required:
            return None
        if column.type != TEXT and not pa.types.is_temporal(column.type):
            values: Array | None = self._typed_numbers(name)
        else:
            values = self._written_numbers(name, required)
        if values is not None and np.isinf(values).any():
            raise self.fault(name, np.isinf(values), "infinite", "Mend them, or leave them blank.")
        return values

    def times(self, name: str, required: bool = True) -> Array | None:
        """Dates as seconds since 1970. None if it holds something else."""
        text = cells.without_missing(self.text(name))
        if (packed := cells.packed_dates(text, required)) is not None:
            return packed
        readings = cells.date_readings(text, self.dialect.day_first)
        if not readings:
            return self.numbers(name) if required else None
        if self._fits(name, text, readings[0], "not dates", required) is None:
            return None
        self._refuse_ambiguity(name, readings, "--data.day_first true or false")
        return readings[0]

    def weights(self, name: str) -> Array:
        weights = np.asarray(self.numbers(name))
        if (bad := ~(weights >= 0)).any():
            remedy = "A weight is a number from 0 up. For others, use --data.edge_features."
            raise self.fault(name, bad, "blank or negative", remedy)
        return weights

    def refuse_repeats(self, name: str, keys: Array, what: str, remedy: str) -> None:
        """Refuse the rows whose key an earlier one has."""
        repeated = np.ones(len(keys), bool)
        repeated[np.unique(keys, return_index=True)[1]] = False
        if repeated.any():
            raise self.fault(name, repeated, what, remedy)

    def fault(self, name: str, bad: Array, what: str, remedy: str) -> UserError:
        rows = np.flatnonzero(bad)
        rows = rows[np.argsort(self.rows[rows])]
        values = self.text(name).take(rows[:4]).to_pylist()
        examples = (
            f"row {self.rows[row]}" + ("" if value is None else f" ({value[:40]!r})")
            for row, value in zip(rows, values, strict=False)
        )
        return UserError(
            f"{self.name}, column {name}: {len(rows):,} of {len(self):,} cells are {what}: "
            f"{some(examples, 3)}. {remedy}"
        )

    def _typed_numbers(self, name: str) -> Array:
        try:
            column = self.columns[name].cast(pa.float64(), safe=False)
        except pa.ArrowException:
            kind = self.columns[name].type
            raise UserError(f"{self.name}: {name} holds {kind}. Use --data.ignore.") from None
        values: Array = column.to_numpy(zero_copy_only=False)
        return values

    def _written_numbers(self, name: str, required: bool) -> Array | None:
        text = self.text(name)
        # Where semicolons separate cells, a full stop may well group digits.
        may_group = self.separator == ";" and self._decimal is None
        if (
            self._decimal != ","
            and not may_group
            and (values := cells.plain_numbers(text)) is not None
        ):
            return values
        text = cells.without_missing(text)
        if not required and not _could_be_numbers(text):
            return None
        readings = {mark: cells.spelt_numbers(text, mark) for mark in get_args(cells.Decimal)}
        unread = {mark: np.isnan(reading).sum() for mark, reading in readings.items()}
        marks = [mark for mark in readings if unread[mark] == min(unread.values())]
        # A full stop is a decimal point unless something says otherwise; a comma could be either.
        has_comma = pc.any(pc.match_substring(text, ",")).as_py()
        preferred = self._decimal or (None if has_comma or may_group else ".")
        marks = [preferred] if preferred in marks or self.dialect.decimal else marks
        if self._fits(name, text, readings[marks[0]], "not numbers", required) is None:
            return None
        self._refuse_ambiguity(name, [readings[mark] for mark in marks], "--data.decimal . or ,")
        return readings[marks[0]]

    @cached_property
    def _decimal(self) -> cells.Decimal | None:
        """The decimal mark, if it is given or the cells that can be read only one way agree."""
        if self.dialect.decimal:
            return self.dialect.decimal
        written = [column[:200] for column in self.columns.values() if column.type == TEXT]
        sample = pc.unique(pa.concat_arrays([pa.array([], TEXT), *written]))
        point, comma = (~np.isnan(cells.spelt_numbers(sample, mark)) for mark in (".", ","))
        by_point, by_comma = (point & ~comma).any(), (comma & ~point).any()
        return None if by_point == by_comma else "." if by_point else ","

    def _fits(
        self, name: str, text: pa.Array, values: Array, what: str, required: bool
    ) -> Array | None:
        present = text.is_valid().to_numpy(zero_copy_only=False)
        if not (bad := present & np.isnan(values)).any():
            return values
        if required or bad.sum() <= (1 - _MOSTLY) * present.sum():
            other = (
                ""
                if required
                else f" If it is a category, add --data.kinds '{{{name}: category}}'."
            )
            raise self.fault(name, bad, what, f"Mend them, or leave them blank.{other}")
        return None

    def _refuse_ambiguity(self, name: str, readings: list[Array], option: str) -> None:
        differs = np.isfinite(readings[0]) & (readings[0] != readings[-1])
        if differs.any():
            raise self.fault(name, differs, "open to two readings", f"Say which: {option}")


def _could_be_numbers(text: pa.Array) -> bool:
    """A quick look, which spares long texts the full parse."""
    numeric = pc.match_substring_regex(
        text, r"(?i)^[^\p{L}]*\p{Nd}(e[+-]?\d+)?[^\p{L}]*[万萬亿億]?[元円圆块]?$|^[+-]?inf"
    )
    return bool(text.null_count == len(text) or pc.mean(numeric.cast(pa.int8())).as_py() > 0.5)


def need_in_any(tables: Iterable[Table], column: Column) -> None:
    tables = list(tables)
    if not any(table.find(column) for table in tables):
        names = " or ".join(table.name for table in tables) or "any table"
        choices = [name for table in tables for name in table.columns]
        raise unknown(f"column of {names} called", str(column), choices)
