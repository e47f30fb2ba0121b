"""Reads the columns that hold labels and splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.labels import Labels, read_labels
from zoo.data.stages import STAGES, Stage, Target
from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.tables.cells import MISSING, TEXT, plain_numbers, without_missing
from zoo.tables.names import words_of
from zoo.tables.table import Column, Table, need_in_any

_STAGES: dict[Stage, list[str]] = {
    "train": ["train", "training"],
    "val": ["val", "valid", "validation", "dev"],
    "test": ["test", "testing"],
}
_STAGE_OF = {word: number for number, words in enumerate(_STAGES.values()) for word in words}
MAX_LABEL_CELLS = 1 << 30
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
_UNKNOWN = [*MISSING, "unknown", "unlabeled", "unlabelled", "unk", "missing", "未知"]
_BOUND = r"^(<=?|>=?|[≤≥~≈=])\s*"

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

    def splits(self, column: Column | None) -> dict[Stage, Tensor]:
        """For each stage, a `[rows, 1]` mask: by that column or, with none, by columns of masks."""
        if column is not None:
            parts = self.values(column, stages)
        elif any(table is not None and mask_columns(table) for table, _ in self.parts):
            each = [
                torch.full((rows,), -1) if t is None else masked_stages(t) for t, rows in self.parts
            ]
            parts = torch.cat(each)
        else:
            return {}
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
        text = text if unknown is not None else _certain(text, names[0])
        labels, names = _listed_labels(text) or classes(text, names[0])
    else:
        reader = known(_bounded_numbers if target == "values" else truths)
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


def _certain(text: pa.Array, name: str) -> pa.Array:
    """Beside numbered classes, a word such as `unknown` is no label. Beside words, it may be."""
    is_word = pc.is_in(pc.utf8_lower(text), pa.array(_UNKNOWN, TEXT))
    unclear = pc.unique(text.filter(is_word)).to_pylist()
    values = plain_numbers(pc.unique(text.filter(pc.invert(is_word)).drop_null()))
    if values is not None:
        if unclear:
            tell(f"{name}: {some(unclear)} beside numbered classes means no label.")
        text = pc.if_else(is_word, None, text)
        # Of two, -1 is a class, as it is among other negative ones.
        is_apart = len(values) > 2 and values[values < 0].tolist() == [-1]
        unclear = pc.unique(text.filter(pc.starts_with(text, "-"))).to_pylist() * is_apart
    if unclear:
        raise UserError(
            f"The label {unclear[0]!r} in {name} could be a class, or mean that there is none. "
            f"Give --data.unknown_labels '[\"{unclear[0]}\"]' if it means none, or else '[]'."
        )
    return text


def _listed_labels(text: pa.Array) -> tuple[Tensor, tuple[str, ...]] | None:
    """A column of 0 and 1 for each label, if cells list several, as `red|blue` does."""
    distinct = pc.unique(text.drop_null())
    if not pc.any(pc.match_substring_regex(distinct, "[|;,]")).as_py():
        return None
    cells: list[str] = distinct.to_pylist()
    in_brackets = all(cell[0] == "[" and cell[-1] == "]" for cell in cells)
    mark = next(mark for mark in "|;," if any(mark in cell for cell in cells))
    strip = "[]'\" " if in_brackets else " "
    lists = [{part.strip(strip) for part in cell.split(mark)} - {""} for cell in cells]
    counts = Counter(name for each in lists for name in each)
    # A class's own name may hold a comma, as in "Arts, crafts".
    is_joined = any(len(each) > 1 and each <= {*cells} for each in lists)
    if not (in_brackets or is_joined or (mark == "|" and max(counts.values()) > 1)):
        return None
    names = {name: number for number, name in enumerate(sorted(counts))}
    if len(names) * len(text) > MAX_LABEL_CELLS:
        raise UserError(f"{len(text):,} rows of {len(names):,} labels are too many. Keep fewer.")
    rows = torch.zeros(len(cells) + 1, len(names)).index_fill_(0, torch.tensor(-1), torch.nan)
    for row, each in enumerate(lists):
        rows[row, [names[name] for name in each]] = 1
    return rows[torch.tensor(pc.index_in(text, distinct).fill_null(-1).to_numpy())], tuple(names)


def _bounded_numbers(table: Table, name: str) -> Any:
    """A measurement beyond an instrument's range, such as `<0.5`, counts as that limit."""
    if table.columns[name].type == TEXT:
        count = pc.sum(pc.match_substring_regex(text := table.text(name), _BOUND)).as_py()
        if count:
            tell(f"{table.name}: {count:,} values of {name} are bounds, and count as their limits.")
            table = replace(
                table, columns=table.columns | {name: pc.replace_substring_regex(text, _BOUND, "")}
            )
    return table.numbers(name)


def classes(text: pa.Array, name: str) -> tuple[Tensor, tuple[str, ...]]:
    """A class number for each node, or -1, and the classes' names."""
    found = pc.unique(text.drop_null()).sort()
    if len(composed := pc.unique(pc.utf8_normalize(found, "NFC"))) < len(found):
        text, found = pc.utf8_normalize(text, "NFC"), composed.sort()
    names: list[str] = found.to_pylist()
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
    found = _looked_up(table, name, list(_STAGE_OF), "Write train, val or test, or nothing.")
    return torch.tensor([*_STAGE_OF.values(), -1])[found]


def mask_columns(table: Table) -> dict[str, int]:
    """Those such as `train_mask` or `is_test`, each with its stage's number."""
    found = {}
    for name in [name for name in table.columns if re.search("(?i)train|val|dev|test", name)]:
        words = [word for word in words_of(name) if word not in ("mask", "is", "in", "set")]
        stage = _STAGE_OF.get("".join(words).removesuffix("mask"))
        if stage is not None and _holds_only(table, name, list(_TRUTHS)):
            found[name] = stage
    # A lone column called `valid` or `test` more likely tells of something else.
    is_split = len({*found.values()}) > 1 and 0 in found.values()
    return {name: found[name] for name in found if is_split or "mask" in name.lower()}


def split_columns(table: Table) -> list[str]:
    """Those that tell a row's part of some split, and so are no features."""
    worded = (name for name, column in table.columns.items() if column.type == TEXT)
    return [*mask_columns(table), *(n for n in worded if _holds_only(table, n, list(_STAGE_OF)))]


def masked_stages(table: Table) -> Tensor:
    """As `stages`. With no mask for training or the test, that is the rows in no other."""
    parts, columns = torch.full((len(table),), -1), mask_columns(table)
    for name, stage in columns.items():
        if (twice := (chosen := truths(table, name) == 1) & (parts >= 0)).any():
            remedy = "Mend them, or give --data.split random."
            raise table.fault(name, twice.numpy(), "in another mask too", remedy)
        parts[chosen] = stage
    lacking = [stage for stage in (0, 2) if columns and stage not in columns.values()]
    return parts.masked_fill(parts < 0, lacking[0]) if lacking else parts


def _holds_only(table: Table, name: str, words: list[str]) -> bool:
    for rows in (20, None):
        text = pc.utf8_lower(without_missing(table.text(name, slice(rows)))).drop_null()
        if pc.any(pc.invert(pc.is_in(text, pa.array(words, TEXT)))).as_py():
            return False
    return len(text) > 0


def _looked_up(table: Table, name: str, words: list[str], remedy: str) -> Tensor:
    text = pc.utf8_lower(without_missing(table.text(name)))
    found = pc.index_in(text, pa.array(words, TEXT))
    if found.null_count > text.null_count:
        bad = pc.and_(found.is_null(), text.is_valid()).to_numpy(zero_copy_only=False)
        raise table.fault(name, bad, "not understood", remedy)
    return torch.tensor(found.fill_null(-1).to_numpy()).long()
