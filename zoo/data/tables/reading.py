"""Reads a file, a folder of parts or a frame into a table. Text stays as it was written."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias, cast, runtime_checkable
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.data.ids import TEXT
from zoo.data.tables.cells import is_number
from zoo.data.tables.formats import READERS, Reader, from_frame
from zoo.data.tables.header import (
    SAMPLE_ROWS,
    IsId,
    Row,
    below_spaced_title,
    locate_header,
    names_ends,
)
from zoo.data.tables.names import plain_name
from zoo.data.tables.places import inner_name, not_text, parts_of, suffixes
from zoo.data.tables.table import Dialect, Table
from zoo.data.tables.text import TextFile
from zoo.errors import UserError, some
from zoo.files import data_folder, digest
from zoo.notices import tell
from zoo.ops.dispatch import Array


@runtime_checkable
class ArrowFrame(Protocol):
    """An Arrow table, a Polars frame, or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Readable: TypeAlias = Path | pd.DataFrame | ArrowFrame  # noqa: UP040 (options are parsed by it)

_SPACES = " \t\r\n\u00a0\u200b\u3000\ufeff"


class Empty(UserError):
    """A file with no rows, which may be one part of several."""


def content_hash(readable: Readable) -> str:
    if not isinstance(readable, Path):
        stream, table = pa.BufferOutputStream(), from_frame(readable)
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return digest(memoryview(stream.getvalue()))
    files, inner = parts_of(readable), inner_name(readable)[1]
    # A database keeps its latest changes in a log beside it.
    logs = [
        log for file in files for end in ("-wal", ".wal") if (log := Path(f"{file}{end}")).exists()
    ]
    folders = [folder for file in files if (folder := _partition(file, readable))]
    return digest(*files, *logs, *folders, *[inner] * (inner is not None))


def located[R: Readable](file: R) -> R:
    """A relative path that is not in the working folder may be in the data folder."""
    if isinstance(file, Path) and not inner_name(file)[0].expanduser().exists():
        shared = data_folder(None) / file
        return cast(R, shared) if inner_name(shared)[0].exists() else file
    return file


def read_table(
    readable: Readable,
    role: str,
    dialect: Dialect,
    named: Collection[str] = (),
    is_id: IsId = None,
    *,
    head_only: bool = False,
) -> Table:
    """Blank rows, comments, a title and stray spaces are left out.

    Args:
        readable: A file, a folder or a pattern of files, or a frame.
        role: What it is. Only `edges` may have no rows, and a graph's file gives its `nodes` too.
        dialect: What the user has said of the file.
        named: Columns that the user has named, which show where the header is.
        is_id: Whether a text is the id of a known node, and so no column's name.
        head_only: Whether the first rows are enough.
    """
    if not isinstance(readable, Path):
        table = _typed(f"the {role} DataFrame", from_frame(readable), dialect)
    else:
        files, tables = parts_of(readable), []
        for file in files:
            try:
                tables.append(_read_file(file, readable, role, dialect, named, is_id, head_only))
            except Empty:
                continue
            dialect = replace(dialect, header=not tables[0].is_headless)
            if head_only:
                break
        if not tables:
            raise Empty(f"{readable.name} is empty.")
        table = tables[0] if len(files) == 1 else _joined(readable.name, tables)
    if not len(table) and (role != "edges" or len(table.columns) < 2):
        raise UserError(f"{table.name} has {'a header but ' * bool(table.columns)}no rows.")
    return table


def reader_of(file: Path, dialect: Dialect) -> Reader | None:
    """None for lines of text. With a separator given, so are N-Triples."""
    kinds = suffixes(file) - ({".nt"} if dialect.separator else set())
    return next((READERS[kind] for kind in kinds if kind in READERS), None)


@contextmanager
def parsing(file: Path, encoding: str = "utf-8") -> Iterator[None]:
    """Whatever a library raises on a file becomes a message that names the file."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except UnicodeError:
        raise not_text(file, encoding) from None
    except Exception as error:
        kind = file.suffix.lower() or "text"
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"{file} cannot be read as a {kind} file. It may be cut short, or of another kind "
            f"({cause})."
        ) from None


def _read_file(
    file: Path,
    given: Path,
    role: str,
    dialect: Dialect,
    named: Collection[str],
    is_id: IsId,
    head_only: bool,
) -> Table:
    inner = inner_name(given)[1]
    name = file.name if inner is None else given.name
    if not file.stat().st_size:
        raise Empty(name)
    with parsing(file, dialect.encoding):
        if reader := reader_of(file, dialect):
            found = reader(file, inner, role in ("nodes", "features"))
            table = _typed(name, found.rows, dialect)
            table = replace(table, nodes=pa.array(found.nodes, TEXT))
            table = table if found.is_named else _under_header(table, named, is_id, [])
        elif inner is not None:
            raise UserError(f"There is no file {given}.")
        else:
            # A lone column of ids may hold names such as `New York`.
            text = TextFile(file, dialect, role != "selection" and bool(role != "nodes" or named))
            cells = _tidy(name, dict(enumerate(text.columns(head_only))), dialect, text.start)
            cells = replace(cells, separator=text.separator, comments=tuple(text.comments))
            table = _under_header(_without_comments(cells), named, is_id, text.comments)
    for column, value in _partition(file, given).items():
        table.columns.setdefault(column, pa.repeat(pa.scalar(value, TEXT), len(table)))
    return table


def _partition(file: Path, given: Path) -> dict[str, str]:
    """Spark writes a column by which it has divided a table only in the folders' names."""
    folders = file.parent.parts[len(given.expanduser().parts) :]
    return {k: unquote(v) for k, mark, v in (name.partition("=") for name in folders) if mark}


def _joined(name: str, parts: list[Table]) -> Table:
    filled = [part for part in parts if len(part)] or parts[:1]
    for part in filled:
        if part.columns.keys() != filled[0].columns.keys():
            raise UserError(
                f"The files of {name} are not parts of one table: {filled[0].name} has "
                f"{some(filled[0].columns)}, and {part.name} has {some(part.columns)}."
            )
    columns = {}
    for column in filled[0].columns:
        alike = len({part.columns[column].type for part in filled}) == 1
        cells = [part.columns[column] if alike else part.text(column) for part in filled]
        columns[column] = pa.concat_arrays(cells)
    rows = np.arange(1, sum(map(len, filled)) + 1)
    return replace(filled[0], name=name, columns=columns, rows=rows, skipped=())


def _typed(name: str, table: pa.Table, dialect: Dialect) -> Table:
    names, columns = [], []
    for title, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(TEXT if "string" in str(column.type) else column.type.value_type)
        # A vector in each cell, such as an embedding, becomes a column for each of its values.
        is_list = hasattr(column.type, "value_type")
        if is_list and "string" in str(column.type):
            column = pc.binary_join(column.cast(pa.large_list(TEXT)), pa.scalar("|", TEXT))
        elif is_list and len(lengths := pc.unique(pc.list_value_length(column).drop_null())) == 1:
            names += [f"{title}_{i}" for i in range(lengths[0].as_py())]
            columns += [pc.list_element(column, i) for i in range(lengths[0].as_py())]
            continue
        names.append(title.strip() or f"unnamed_{len(names)}")
        columns.append(column)
    _refuse_repeats(name, names)
    return _tidy(name, dict(zip(names, columns, strict=True)), dialect)


def _tidy(name: str, given: dict[Any, Any], dialect: Dialect, lines_above: int = 0) -> Table:
    columns, filled = {}, np.zeros(len(next(iter(given.values()), ())), bool)
    for title in list(given):
        column = given.pop(title)
        if column.type in (pa.string(), pa.string_view(), TEXT, pa.null()):
            column = pc.utf8_trim(column.cast(TEXT), _SPACES)
            if pc.any(blank := pc.equal(column, "")).as_py():
                column = pc.if_else(blank, None, column)
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        columns[str(title)] = column
        filled |= column.is_valid().to_numpy(zero_copy_only=False)
    table = Table(name, columns, np.arange(1, len(filled) + 1) + lines_above, dialect)
    return table if filled.all() else table.where(filled)


def _without_comments(table: Table) -> Table:
    """A line that starts with `#` or `%` is kept if it could be data or the header."""
    if not len(table):
        return table
    first = next(iter(table.columns.values()))
    marked = np.asarray(pc.or_(*(pc.starts_with(first, mark) for mark in "#%")).fill_null(False))
    if not marked.any():
        return table
    is_comment = marked & _are_prose(table, marked)
    top = int(np.argmin(marked))
    if top:
        rows = _first_rows(table, top + SAMPLE_ROWS)
        width = max(len([*filter(None, row)]) for row in rows[top:])
        is_full = np.array([len([*filter(None, row)]) == width for row in rows[:top]])
        is_comment[:top] |= ~is_full
        # The last above the data may be its header.
        is_comment[top - 1] &= not is_full[-1] or (
            table.separator == " " and not names_ends(rows[top - 1])
        )
    if len(later := table.rows[top:][is_comment[top:]]):
        tell(f"{table.name}: {len(later):,} rows are comments: {some(map(str, later[:6]))}.")
    return replace(table.where(~is_comment), skipped=tuple(table.rows[is_comment]))


def _are_prose(table: Table, marked: Array) -> Array:
    """Which rows would be comments if marked. A hashtag is data, and so is `#` as an id."""
    first, *rest = table.columns.values()
    others = first.filter(~marked)[1:SAMPLE_ROWS].drop_null().to_pylist()
    are_plain = len(others) >= 8 and not any(" " in cell for cell in others)
    if (are_plain or table.separator == " ") and others and all(map(is_number, others)):
        return marked

    def matches(pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(first, pattern).fill_null(False))

    is_short = np.asarray(rest[0].is_null()) if rest else False
    could_be = is_short | (are_plain or table.separator == " ")
    found: Array = (matches(r"^[#%]+(\s|$)") & could_be) | matches(r"^[#%]+\s.*\pL{4}")
    return found


def _first_rows(table: Table, count: int = SAMPLE_ROWS) -> list[Row]:
    return list(
        zip(*(column[:count].to_pylist() for column in table.columns.values()), strict=True)
    )


def _under_header(table: Table, named: Collection[str], is_id: IsId, above: list[str]) -> Table:
    """`above` are the comments at the top, of which the last may be the header."""
    if not len(table):
        raise Empty(table.name)
    rows = _first_rows(table)
    if _counts_the_rest(rows, len(table) - 1):
        tell(f"{table.name}: its first line, {some(filter(None, rows[0]))}, gives its size.")
        table, rows = replace(table.after(1), is_counted=True), rows[1:]
    start, has_header = locate_header(rows, named, is_id, table.dialect.header)
    is_set_apart = len(table) > 2 and table.rows[1] - table.rows[0] > table.rows[2] - table.rows[1]
    if table.separator == " " and is_set_apart and not start and table.dialect.header is None:
        start, has_header = below_spaced_title(rows, named, is_id) or (start, has_header)
    width = max(max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in rows)
    is_alone = not start and (has_header is not True or table.dialect.header)
    if is_alone and table.dialect.header is not False:
        titles = _commented_header(above, table.separator, width, named, rows[0])
        if titles:
            return _named(table, [*titles, *[None] * (len(table.columns) - width)])
    if has_header is None:
        raise UserError(
            f"{table.name}: the row {some(filter(None, rows[start]))} could be a header or data. "
            "Say which: --data.header true or false"
        )
    if start:
        title = some((repr(" ".join(filter(None, row))[:60]) for row in rows[:start]), 3)
        tell(f"{table.name}: skipped {start} rows above the table: {title}.")
    if has_header:
        return _named(table.after(start + 1), rows[start])
    body = table.after(start)
    columns = {name: x for name, x in body.columns.items() if x.null_count < len(x)}
    return replace(body, columns=columns, is_headless=True)


def _counts_the_rest(rows: list[Row], count: int) -> bool:
    """A line such as OpenKE's count, Matrix Market's size or word2vec's shape."""
    first, *widths = ([cell for cell in row if cell] for row in rows)
    is_apart = bool(widths) and all(len(row) != len(first) for row in widths)
    is_sizes = len(first) <= 3 and all(cell.isdigit() for cell in first)
    return is_apart and is_sizes and str(count) in (first[0], first[-1]) and count > 1


def _commented_header(
    comments: list[str], separator: str, width: int, named: Collection[str], first: Row
) -> list[str] | None:
    last = next(filter(None, reversed(comments)), "").lstrip("#% \t")
    cells = [cell.strip() for cell in last.split(None if separator in " \t" else separator)]
    cells = cells if len(cells) == width else [cell.strip() for cell in last.split(separator)]
    if len(cells) != width or any(map(is_number, cells)) or names_ends(first):
        return None
    wanted = {*map(plain_name, named)}
    if wanted & {plain_name(cell) for cell in first if cell}:
        return None
    # Between spaces, any few words of a comment would pass for names.
    are_names = width > 1 and separator != " " and len(last.split(separator)) == width
    is_sure = names_ends(cells) or wanted & {*map(plain_name, cells)}
    return cells if is_sure or (are_names and f"{separator} " not in last) else None


def _named(body: Table, header: Row) -> Table:
    titles = _fitted_to(body, [*header])
    _refuse_repeats(body.name, [title for title in titles if title])
    table = replace(body, columns={})
    for position, (title, column) in enumerate(zip(titles, body.columns.values(), strict=True)):
        if column.null_count == len(column) and not title:
            continue
        table.columns[name := title or f"unnamed_{position}"] = column
        if not any(titles[position:]) and not table.counts_rows(name):
            stray = column.is_valid().to_numpy(zero_copy_only=False)
            raise table.fault(
                name, stray, "beyond the header", "Quote any cell that holds the separator."
            )
    return table


def _fitted_to(body: Table, titles: list[str | None]) -> list[str | None]:
    """A header that is short for every row: R leaves out its rows' names, and JODIE a vector's."""
    columns = [*body.columns.values()]
    count = max(n for n, title in enumerate(titles, 1) if title)
    surplus = sum(column.null_count < len(column) for column in columns[count:])
    if not surplus or any(column.null_count for column in columns[count : count + surplus]):
        return titles
    last, spare = str(titles[count - 1]), titles[count + surplus :]
    if re.search(r"(?i)feat|vector|embedding", last):
        return [*titles[:count], *(f"{last}_{n + 1}" for n in range(surplus)), *spare]
    names = columns[0][:SAMPLE_ROWS].to_pylist()
    are_names = body.counts_rows(next(iter(body.columns))) or {*names} <= {*titles}
    if surplus == 1 and (are_names or (body.separator == "\t" and len({*names}) == len(names))):
        return [None, *titles[:count], *spare]
    return titles


def with_first_row_as_header(table: Table) -> Table:
    cells = [table.text(name)[0].as_py() for name in table.columns]
    names = [cell or f"unnamed_{position}" for position, cell in enumerate(cells)]
    _refuse_repeats(table.name, names)
    body = table.after(1)
    columns = dict(zip(names, body.columns.values(), strict=True))
    return replace(body, columns=columns, is_headless=False)


def _refuse_repeats(table: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{table} has several columns called {some(repeated)}. Rename them.")
