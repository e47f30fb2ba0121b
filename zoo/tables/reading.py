"""Reads a file, a folder of parts or a frame into a table. Text stays as it was written."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias, cast, runtime_checkable
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.errors import UserError, some
from zoo.files import data_folder, digest
from zoo.tables.cells import TEXT
from zoo.tables.formats import READERS, Reader, from_frame
from zoo.tables.header import (
    IsId,
)
from zoo.tables.lines import Empty, refuse_repeated_names, under_header, without_comments
from zoo.tables.places import inner_name, not_text, parts_of, suffixes
from zoo.tables.table import Dialect, Table
from zoo.tables.text import TextFile


@runtime_checkable
class ArrowFrame(Protocol):
    """An Arrow table, a Polars frame, or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Readable: TypeAlias = Path | pd.DataFrame | ArrowFrame  # noqa: UP040 (options are parsed by it)

_SPACES = " \t\r\n\u00a0\u200b\u3000\ufeff"


def content_hash(readable: Readable) -> str:
    if isinstance(readable, np.ndarray):
        return digest(readable.shape, readable.dtype, memoryview(readable.tobytes()))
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
            table = table if found.is_named else under_header(table, named, is_id, [])
        elif inner is not None:
            raise UserError(f"There is no file {given}.")
        else:
            # A lone column of ids may hold names such as `New York`.
            text = TextFile(file, dialect, role != "selection" and bool(role != "nodes" or named))
            cells = _tidy(name, dict(enumerate(text.columns(head_only))), dialect, text.start)
            cells = replace(cells, separator=text.separator, comments=tuple(text.comments))
            table = under_header(without_comments(cells), named, is_id, text.comments)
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
    refuse_repeated_names(name, names)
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
