"""A user's table: finds its columns, reads their cells, and points at the bad ones."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zoo.data.ids import TEXT
from zoo.data.tables import cells
from zoo.errors import UserError, some, unknown
from zoo.ops.dispatch import Array

Column = str | int

# A column with this share of numbers or dates is one of them, with mistakes in it.
_MOSTLY = 0.8


@dataclass(frozen=True)
class Dialect:
    """What the user has said of their files. None leaves it to be seen from each file."""

    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: cells.Decimal | None = None
    day_first: bool | None = None


def plain_name(name: str) -> str:
    """Case, spaces, hyphens and underscores make no difference to a column's name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_id_name(name: str) -> bool:
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).replace("_", " ").lower()
    return bool(re.search(r"\b(id|uid|uuid|guid|key|idx|code|zip|postcode|unnamed)\b", words))


@dataclass(frozen=True)
class Table:
    """Columns by name. With no header, their names are their positions, from 0.

    Attributes:
        rows: The number that each row has in the file, for messages.
    """

    name: str
    columns: dict[str, pa.Array]
    rows: Array
    dialect: Dialect
    is_headless: bool = False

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

    def need(self, column: Column, purpose: str) -> str:
        if (name := self.find(column)) is None:
            raise unknown(f"column of {self.name} called", str(column), self.columns, purpose)
        return name

    def take(self, rows: pa.Array) -> "Table":
        """These rows. A null gives a row of blanks."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        numbers = pa.array(self.rows).take(rows).fill_null(0).to_numpy()
        return replace(self, columns=columns, rows=numbers)

    def text(self, name: str) -> pa.Array:
        """The cells as text, with null for a blank."""
        column = self.columns[name]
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
        if self._decimal != "," and (values := cells.plain_numbers(text)) is not None:
            return values
        text = cells.without_missing(text)
        if not required and not _could_be_numbers(text):
            return None
        readings = {mark: cells.spelt_numbers(text, mark) for mark in get_args(cells.Decimal)}
        unread = {mark: np.isnan(reading).sum() for mark, reading in readings.items()}
        marks = [mark for mark in readings if unread[mark] == min(unread.values())]
        # A full stop is a decimal point unless something says otherwise; a comma could be either.
        has_comma = pc.any(pc.match_substring(text, ",")).as_py()
        preferred = self._decimal or (None if has_comma else ".")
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
    numeric = pc.match_substring_regex(text, r"(?i)^[^\p{L}]*\d(e[+-]?\d+)?[^\p{L}]*$|^[+-]?inf")
    return bool(text.null_count == len(text) or pc.mean(numeric.cast(pa.int8())).as_py() > 0.5)
