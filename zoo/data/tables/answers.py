"""Reads the columns that hold labels and splits."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage, Target
from zoo.data.ids import TEXT
from zoo.data.labels import Labels, read_labels
from zoo.data.tables.cells import MISSING, plain_numbers, without_missing
from zoo.data.tables.joining import need_in_any
from zoo.data.tables.table import Column, Table
from zoo.errors import UserError, some

_STAGES: dict[Stage, list[str]] = {
    "train": ["train", "training"],
    "val": ["val", "valid", "validation", "dev"],
    "test": ["test", "testing"],
}
_TRUTHS = {
    "true": 1,
    "yes": 1,
    "y": 1,
    "1": 1,
    "1.0": 1,
    "false": 0,
    "no": 0,
    "n": 0,
    "0": 0,
    "0.0": 0,
}


Reader = Callable[[Table, str], Any]


@dataclass(frozen=True)
class Columns:
    """Reads a column down several tables, each with its count of rows. Any may lack it."""

    parts: list[tuple[Table | None, int]]

    def name(self, column: Column) -> str:
        need_in_any(tables := [table for table, _ in self.parts if table is not None], column)
        return next(name for table in tables if (name := table.find(column)))

    def text(self, column: Column, read: Reader) -> pa.Array:
        return pa.concat_arrays(self._each(column, read, lambda rows: pa.nulls(rows, TEXT)))

    def values(self, column: Column, read: Reader) -> Tensor:
        found = self._each(column, read, lambda rows: np.full(rows, np.nan))
        return torch.from_numpy(np.concatenate(found, dtype=np.float64))

    def splits(self, column: Column) -> dict[Stage, Tensor]:
        """For each stage, a `[rows, 1]` mask."""
        parts = self.values(column, stages)
        return {stage: (parts == number)[:, None] for number, stage in enumerate(STAGES)}

    def groups(self, column: Column) -> Tensor:
        text = self.text(column, Table.text)
        numbers = pc.index_in(text, pc.unique(text.drop_null()).sort()).fill_null(-1)
        groups = torch.tensor(numbers.to_numpy()).long()
        # A row in no group is one of its own.
        return torch.where(groups < 0, -1 - torch.arange(len(groups)), groups)

    def _each(self, column: Column, read: Reader, blank: Callable[[int], Any]) -> list[Any]:
        self.name(column)
        return [
            read(table, name) if table is not None and (name := table.find(column)) else blank(rows)
            for table, rows in self.parts
        ]


def read(
    columns: Columns, label: list[Column], unknown: list[str] | None, target: Target, units: str
) -> Labels:
    """The labels in these columns, as a task wants them."""

    def known(read: Reader) -> Reader:
        return lambda table, name: read(without_unknown(table, name, unknown), name)

    names = tuple(map(columns.name, label))
    if target == "classes" and len(names) == 1:
        text = columns.text(label[0], known(Table.text))
        labels, names = classes(text, names[0], unknown is not None)
    else:
        reader = known(Table.numbers if target == "values" else truths)
        labels = torch.stack([columns.values(column, reader) for column in label], 1)
    return read_labels(labels, names, len(labels), target, units)


def without_unknown(table: Table, name: str, unknown: Sequence[str] | None) -> Table:
    """The table with the cells that stand for no label made blank."""
    if not unknown:
        return table
    is_unknown = pc.is_in(table.text(name), pa.array(unknown, TEXT))
    return replace(
        table, columns=table.columns | {name: pc.if_else(is_unknown, None, table.columns[name])}
    )


def classes(text: pa.Array, name: str, unknown_given: bool) -> tuple[Tensor, tuple[str, ...]]:
    """A class number for each node, or -1, and the classes' names."""
    certain = without_missing(text)
    if not unknown_given and plain_numbers(certain) is not None:
        text = certain
    found = pc.unique(text.drop_null()).sort()
    names: list[str] = found.to_pylist()
    if not unknown_given and (unclear := [n for n in names if n.lower() in MISSING]):
        raise UserError(
            f"The label {unclear[0]!r} in {name} could be a class, or mean that there is none. "
            f"Give --data.unknown_labels '[\"{unclear[0]}\"]' if it means none, or else '[]'."
        )
    if (values := plain_numbers(found)) is not None and len(names) > 1:
        if len(names) > 20 and (values != values.round()).any():
            raise UserError(f"{name} holds measurements ({some(names)}). Use a regression task.")
        names = [names[i] for i in np.argsort(values, kind="stable")]
    spellings: dict[str, str] = {}
    for each in names:
        loose = " ".join(unicodedata.normalize("NFKC", each).casefold().split())
        if (other := spellings.setdefault(loose.removesuffix(".0").rstrip("."), each)) != each:
            raise UserError(f"{name} has both {other!a} and {each!a}. Spell each class one way.")
    if len(names) > max(20, (len(text) - text.null_count) / 2):
        raise UserError(
            f"{name} has {len(names):,} distinct values, too many to be classes: {some(names)}. "
            "For numbers, use a regression task."
        )
    numbers = pc.index_in(text, pa.array(names, TEXT)).fill_null(-1)
    return torch.tensor(numbers.to_numpy()).long(), tuple(names)


def truths(table: Table, name: str) -> Tensor:
    """One label of several: 1, 0, or NaN where it is unknown."""
    found = _looked_up(table, name, list(_TRUTHS), "With several labels, each column is 0 or 1.")
    return torch.tensor([*_TRUTHS.values(), torch.nan], dtype=torch.float64)[found]


def stages(table: Table, name: str) -> Tensor:
    """0, 1 and 2 for training, validation and test, and -1 for a row in none."""
    spellings = {word: number for number, words in enumerate(_STAGES.values()) for word in words}
    found = _looked_up(table, name, list(spellings), "Write train, val or test, or nothing.")
    return torch.tensor([*spellings.values(), -1])[found]


def _looked_up(table: Table, name: str, words: list[str], remedy: str) -> Tensor:
    text = pc.utf8_lower(without_missing(table.text(name)))
    found = pc.index_in(text, pa.array(words, TEXT))
    if found.null_count > text.null_count:
        bad = pc.and_(found.is_null(), text.is_valid()).to_numpy(zero_copy_only=False)
        raise table.fault(name, bad, "not understood", remedy)
    return torch.tensor(found.fill_null(-1).to_numpy()).long()
