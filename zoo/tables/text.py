"""Splits a text file into cells: finds its separator, its comments and how it quotes."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import batched, chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from zoo.errors import UserError
from zoo.tables.cells import TEXT, is_number
from zoo.tables.places import unpacked
from zoo.tables.table import Dialect

HEAD_LINES = 200
# Between equals, the first is taken: tabs seldom stand in a cell, and bars often do.
_SEPARATORS = ("\t", ",", ";", "|")
_COMMENT = re.compile(r"([#%]+|//)(\s|$)|%%")
_EXCEL_HINT = re.compile(r"sep=.\s*")
_QUOTED = r'^"((?:[^"]|"")*)"$'
_END = "\0"
# Short rows are padded with blanks. Beyond this, they would be nearly all of the table.
_MOST_PADDING = 20_000_000


class TextFile:
    """A file of lines.

    Args:
        spaces: Whether spaces may separate its cells. They are tried last.

    Attributes:
        comments: The lines at its top that start with `#` or `%` and are no row.
        head: Its first rows after those, blank ones too.
    """

    def __init__(self, path: Path, dialect: Dialect, spaces: bool = True) -> None:
        self.path, self.dialect, self.start = path, dialect, 0
        with closing(self._lines()) as lines:
            self.comments, first = self._top(lines)
        sample = [line for line in first if line.strip() and not _COMMENT.match(line)]
        self.separator = dialect.separator or self._separator(sample, spaces)
        self.separator = "\t" if self.separator == r"\t" else self.separator
        self.has_quotes = True
        self.is_aligned = self.separator == " " and _regularity(
            map(str.split, sample)
        ) >= _regularity(_split(sample, " "))
        self._is_spaced = any(f'{self.separator} "' in line for line in sample)
        # In a file of tabs, a quote is seldom more than a letter.
        if self.separator == "\t" and _regularity(line.split("\t") for line in sample[1:]) == 1:
            self.has_quotes = False
        self.head = [*islice(self.rows(), HEAD_LINES)]

    def rows(self) -> Iterator[list[str]]:
        """The cells of each line after the comments at the top."""
        csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
        self._read = self.start
        with closing(self._lines()) as lines:
            for row in self._parsed(chain(self._counted(islice(lines, self.start, None)), [_END])):
                if row == [_END]:
                    return
                yield row
        raise UserError(f"{self.path.name} has a quote that is never closed. Remove or double it.")

    def columns(self, head_only: bool = False) -> list[pa.Array]:
        """A row for each line after the comments at the top, with blanks where one is short."""
        if head_only:
            return self._unquoted(self._padded(self.head))
        found = self._regular_columns() if len(self.head) == HEAD_LINES else None
        if found is None and self.separator == "\t" and not self.has_quotes:
            # A quoted cell further down may hold a tab or a line break.
            rows = (row for row in self.rows() if any(row))
            usual = _usual_width(self.head)
            self.has_quotes = any(len(row) != usual and '"' in "".join(row) for row in rows)
        columns = self._unquoted(found or self._padded(self.rows()))
        for column in columns if self.has_quotes else ():
            self._refuse_stray_quotes(column, _usual_width(self.head))
        return columns

    def _lines(self) -> Generator[str, None, None]:
        with unpacked(self.path) as stream:
            lines = io.TextIOWrapper(stream, self.dialect.encoding, newline="")
            yield lines.readline().removeprefix("\ufeff")
            yield from lines

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._read += 1
            yield line

    def _top(self, lines: Iterator[str]) -> tuple[list[str], list[str]]:
        """The comments at the top, and the first lines after them."""
        comments, first = [], []
        for line in lines:
            if line.strip() and not (_COMMENT.match(line.lstrip()) or _EXCEL_HINT.fullmatch(line)):
                first = [line, *islice(lines, HEAD_LINES - 1)]
                break
            comments.append(line.strip())
        if any("\0" in line for line in first):
            raise UnicodeError("It is not text.")
        self.start = len(comments)
        return comments, first

    def _separator(self, lines: list[str], spaces: bool) -> str:
        lines = [line for line in lines if line[0] not in "#%"] or lines
        suffixes = {suffix.lower() for suffix in self.path.suffixes}
        if suffixes & {".tsv", ".tab"} and any("\t" in line for line in lines):
            return "\t"
        words = [line.split() for line in lines]
        is_numbers = all(map(is_number, chain(*words))) and not re.search("[,;]", "".join(lines))
        if spaces and is_numbers and any(" " in line.strip() for line in lines):
            return " "
        if any("::" in line for line in lines) and _regularity(x.split("::") for x in lines) == 1:
            return "::"
        splits = {each: _split(lines, each) for each in [*_SEPARATORS, *" " * spaces]}
        splits = {each: rows for each, rows in splits.items() if _most_divide(rows)}
        # The wrong separator cuts quoted cells open.
        whole = [each for each, rows in splits.items() if '"' not in "".join(chain(*rows))]
        able = {each: _regularity(splits[each]) for each in whole or splits if each != " "}
        best = [each for each in able if able[each] == max(able.values())]
        is_prose = all(line.count(",") == line.count(", ") for line in lines)
        if len(lines) > 1 and (best[:2] == [",", ";"] or (best[:2] == [",", "|"] and is_prose)):
            other = "semicolons" if best[1] == ";" else "bars"
            raise UserError(
                f"{self.path.name} could be split at commas or at {other}. Give --data.separator."
            )
        # As in NetworkX's `1 2 {'weight': 1, 'time': 2}`.
        starts_spaced = all(len(row) > 2 and row[2][0] in "{[" for row in words)
        if " " in splits and (not best or starts_spaced):
            return " "
        return best[0] if best else ","

    def _parsed(self, lines: Iterable[str]) -> Iterator[list[str]]:
        separator = self.separator
        if len(separator) > 1 or not self.has_quotes:
            return (line.rstrip("\r\n").split(separator) for line in lines)
        if self.is_aligned:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        spaced = self.is_aligned or self._is_spaced
        return csv.reader(lines, delimiter=separator, skipinitialspace=spaced)

    def _regular_columns(self) -> list[pa.Array] | None:
        """The usual case, many times faster: below the head, every line has as many cells."""
        if len(self.separator) > 1 or self._is_spaced:
            return None
        head = [*islice(self.rows(), HEAD_LINES)]
        names = [str(position) for position in range(_usual_width(head))]
        block = max(1 << 22, 4 * sum(len(cell) + 3 for row in head for cell in row))
        reading = {"skip_rows": self._read, "block_size": block, "encoding": self.dialect.encoding}
        parsing = {"quote_char": '"' if self.has_quotes else False, "ignore_empty_lines": False}
        with suppress(pa.ArrowInvalid), unpacked(self.path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=names, **reading),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=self.has_quotes, **parsing
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
            )
            if len(table) and not self._is_irregular(table):
                top, rest = self._padded(head), table.columns
                del table
                blank = pa.chunked_array([pa.nulls(len(rest[0]), TEXT)])
                return [
                    pa.concat_arrays([each, *(rest.pop(0) if rest else blank).chunks])
                    for each in top
                ]
        return None

    def _is_irregular(self, table: pa.Table) -> bool:
        """Whether a quote may run to the end, or a run of spaces has been taken for cells."""
        if any("\n" in column[-1].as_py() for column in table.columns):
            return True
        if not self.is_aligned:
            return False
        blanks = {pc.sum(pc.equal(column, "")).as_py() for column in table.columns}
        return len(blanks) > 1 or any(_holds(column, "\t") for column in table.columns)

    def _padded(self, rows: Iterable[list[str]]) -> list[pa.Array]:
        batches = (pa.array(batch, pa.large_list(TEXT)) for batch in batched(rows, 1 << 16))
        lists = pa.concat_arrays([pa.array([], pa.large_list(TEXT)), *batches])
        starts, cells = lists.offsets.to_numpy(), lists.values
        widths = np.diff(starts)
        if (width := int(widths.max(initial=0))) * len(widths) > 4 * len(cells) + _MOST_PADDING:
            raise UserError(
                f"{self.path.name} is no table: row {self.start + widths.argmax() + 1} has "
                f"{width:,} cells. For an adjacency list, give --data.edge_format adjacency."
            )
        return [cells.take(pa.array(starts[:-1] + n, mask=widths <= n)) for n in range(width)]

    def _unquoted(self, columns: list[pa.Array]) -> list[pa.Array]:
        """Where quotes were read as letters, a cell that is all within them loses them."""
        for position, column in enumerate([] if self.has_quotes else columns):
            if _holds(column, '"'):
                bare = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
                columns[position] = pc.if_else(
                    pc.match_substring_regex(column, _QUOTED), bare, column
                )
        return columns

    def _refuse_stray_quotes(self, column: pa.Array, width: int) -> None:
        """A cell that holds whole rows lies between two quotes that were meant as letters."""
        if width < 2 or not _holds(column, "\n"):
            return
        rows = pc.indices_nonzero(pc.greater(pc.count_substring(column, "\n"), 1))[:1000]
        for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
            inner = [line.split(self.separator) for line in cell.splitlines()[1:-1] if line]
            if inner and all(len(cells) == width and cells[0] for cells in inner):
                raise UserError(
                    f"{self.path.name}, row {self.start + row + 1}: a quote makes one cell of "
                    f"{len(inner) + 2:,} rows. Remove it, or quote that cell and double its quote."
                )


def _holds(column: pa.Array, letter: str) -> bool:
    """In one pass over the bytes, many times faster than asking cell by cell."""
    chunks = getattr(column, "chunks", [column])
    buffers = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in chunks)
    steps = (part[n : n + (1 << 20)] for part in buffers for n in range(0, len(part), 1 << 20))
    return any((step == ord(letter)).any() for step in steps)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    with suppress(csv.Error):
        return [*csv.reader(lines, delimiter=separator)]
    return []


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _regularity(rows: Iterable[list[str]]) -> float:
    """The share of the rows that have the usual count of cells, if that is over one."""
    rows = [row for row in rows if any(row)]
    width = _usual_width(row for row in rows if len(row) > 1)
    return sum(len(row) == width > 1 for row in rows) / max(len(rows), 1)


def _most_divide(rows: list[list[str]]) -> bool:
    return 2 * sum(len(row) > 1 for row in rows) >= max(len(rows), 1)
