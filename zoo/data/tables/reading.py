"""Reads CSV, TSV and Parquet files and DataFrames into tables. Text stays as it was written."""

import errno
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from zoo.data.ids import TEXT
from zoo.data.tables.header import SAMPLE_ROWS, locate_header
from zoo.data.tables.table import Dialect, Table, is_id_name
from zoo.errors import UserError, some
from zoo.files import as_input, data_folder, digest
from zoo.notices import tell

Readable: TypeAlias = Path | pd.DataFrame  # noqa: UP040 (options are parsed by what it holds)

DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)
_SPACES = " \t\r\n\u00a0\u200b\u3000\ufeff"


def content_hash(readable: Readable) -> str:
    if isinstance(readable, Path):
        return digest(existing(readable))
    stream, table = pa.BufferOutputStream(), _from_frame(readable)
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return digest(memoryview(stream.getvalue()))


def existing(path: Path) -> Path:
    if path.name == "<DataFrame>":
        raise UserError("This run was given a DataFrame. Give the table again.")
    if not path.expanduser().is_file():
        raise UserError(f"There is no file {path}.")
    return as_input(path.expanduser())


def located[R: Readable](file: R) -> R:
    """A relative path that is not in the working folder may be in the data folder."""
    if isinstance(file, Path) and not file.expanduser().exists():
        return cast(R, shared) if (shared := data_folder(None) / file).exists() else file
    return file


def read_table(
    readable: Readable,
    role: str,
    dialect: Dialect,
    named: Collection[str] = (),
    is_id: Callable[[str], bool] | None = None,
) -> Table:
    """Blank rows, a title and stray spaces are left out.

    Args:
        readable: A file or a DataFrame.
        role: What it is, to name a DataFrame in messages.
        dialect: What the user has said of the file.
        named: Columns that the user has named, which show where the header is.
        is_id: Whether a text is the id of a known node, and so no column's name.
    """
    if isinstance(readable, pd.DataFrame):
        return _typed(f"the {role} DataFrame", _from_frame(readable), dialect)
    path = existing(readable)
    if {".xlsx", ".xls", ".ods", ".json", ".jsonl"} & {s.lower() for s in path.suffixes[-2:]}:
        raise UserError(f"{path} is not CSV, TSV or Parquet. Save it as one of them.")
    try:
        with unpacked(path) as stream:
            if {".parquet", ".pq"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
                return _typed(path.name, _indexed(pyarrow.parquet.read_table(stream)), dialect)
            columns = _read_text(stream, path.name, dialect)
    except UnicodeError:
        raise UserError(
            f"{path} is not in {dialect.encoding}. Save it as UTF-8, or give --data.encoding, "
            "such as cp1252 or utf-16."
        ) from None
    except DAMAGED as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise UserError(
                f"{tempfile.gettempdir()} has no room for a copy of {path}. Set TMPDIR to another."
            ) from None
        raise UserError(f"{path} cannot be read: {error}") from None
    return _under_header(_tidy(path.name, dict(enumerate(columns)), dialect), named, is_id)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        yield fsspec.compression.compr[fsspec.utils.infer_compression(path.name)](file, mode="rb")


def _read_text(stream: IO[bytes], name: str, dialect: Dialect) -> list[pa.ChunkedArray]:
    import duckdb

    # Only the separator is sniffed. Without the rest, DuckDB drops rows that it takes for a title
    # or a comment, and quotes that are part of an id.
    options: dict[str, Any] = {"header": False, "all_varchar": True, "null_padding": True}
    options |= {"quote": '"', "escape": '"', "comment": "", "parallel": True}
    options |= {"delim": dialect.separator} if dialect.separator else {}
    query = f"FROM read_csv(?, {', '.join(f'{option} = ?' for option in options)})"
    with tempfile.TemporaryDirectory() as folder:
        # DuckDB takes one encoding and one kind of line ending.
        with (file := Path(folder) / "table.csv").open("w", encoding="utf-8", newline="") as plain:
            text = io.TextIOWrapper(stream, dialect.encoding)
            while block := text.read(1 << 16):
                plain.write(block)
                # Its threads cannot pad short rows if a quoted cell may hold a line break.
                options["parallel"] &= '"' not in block
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
                connection.execute("SET enable_progress_bar = false")
                relation = connection.sql(query, params=[str(file), *options.values()])
                table: Any = relation.to_arrow_table()
        except duckdb.Error as error:
            cause = re.split("Possible|The search space", str(error).replace(str(file), name))[0]
            raise UserError(
                f"{name} cannot be read. {' '.join(cause.split())[:300]} "
                "Look for a stray quote, a row with too many cells, or another --data.encoding."
            ) from None
    return list(table.columns)


def _from_frame(frame: pd.DataFrame) -> pa.Table:
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            columns.append(pa.array(column.astype("string")))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _indexed(table: pa.Table) -> pa.Table:
    """pandas stores an index after the columns. A named one is the id, which comes first."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if isinstance(name, str) and name in table.column_names]
    counters = [
        name for name in index if name.startswith("__") and pa.types.is_integer(table[name].type)
    ]
    order = [*index, *(name for name in table.column_names if name not in index)]
    return table.select([name for name in order if name not in counters]) if index else table


def _typed(name: str, table: pa.Table, dialect: Dialect) -> Table:
    names, columns = [], []
    for title, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        # A vector in each cell, such as an embedding, becomes a column for each of its values.
        is_list = hasattr(column.type, "value_type")
        if is_list and len(lengths := pc.unique(pc.list_value_length(column).drop_null())) == 1:
            names += [f"{title}_{i}" for i in range(lengths[0].as_py())]
            columns += [pc.list_element(column, i) for i in range(lengths[0].as_py())]
            continue
        names.append(title.strip())
        columns.append(column)
    _refuse_repeats(name, names)
    return _tidy(name, dict(zip(names, columns, strict=True)), dialect)


def _tidy(name: str, given: dict[Any, pa.ChunkedArray], dialect: Dialect) -> Table:
    columns, filled = {}, np.zeros(len(next(iter(given.values()), ())), bool)
    for title in list(given):
        column = given.pop(title)
        if column.type in (pa.string(), pa.string_view(), TEXT, pa.null()):
            column = pc.utf8_trim(column.cast(TEXT), _SPACES)
            if pc.any(blank := pc.equal(column, "")).as_py():
                column = pc.if_else(blank, None, column)
        columns[str(title)] = column = column.combine_chunks()
        filled |= column.is_valid().to_numpy(zero_copy_only=False)
    if not filled.any():
        raise UserError(f"{name} is empty.")
    table = Table(name, columns, np.arange(1, len(filled) + 1), dialect)
    return table if filled.all() else table.take(pa.array(np.flatnonzero(filled)))


def _under_header(
    table: Table, named: Collection[str], is_id: Callable[[str], bool] | None
) -> Table:
    columns = list(table.columns.values())
    rows = list(zip(*(column[:SAMPLE_ROWS].to_pylist() for column in columns), strict=True))
    if not table.dialect.separator and len(rows) > 1 and all(";" in (row[0] or "") for row in rows):
        raise UserError(
            f"{table.name} could be split at commas or at semicolons. Give --data.separator."
        )
    start, has_header = locate_header(rows, named, is_id, table.dialect.header)
    if has_header is None:
        raise UserError(
            f"{table.name}: the row {some(filter(None, rows[start]))} could be a header or data. "
            "Say which: --data.header true or false"
        )
    if start:
        title = some((repr(" ".join(filter(None, row))[:60]) for row in rows[:start]), 3)
        tell(f"{table.name}: skipped {start} rows above the table: {title}.")
    titles = rows[start] if has_header else [str(position) for position in range(len(columns))]
    start += has_header
    if start == len(table):
        raise UserError(f"{table.name} has a header but no rows.")
    body = replace(table, columns={}, rows=table.rows[start:], is_headless=not has_header)
    _refuse_repeats(table.name, [title for title in titles if title])
    for position, (title, column) in enumerate(zip(titles, columns, strict=True)):
        column = column[start:]
        if column.null_count == len(column) and not (title and has_header):
            continue
        body.columns[name := title or f"unnamed_{position}"] = column
        if not any(titles[position:]):
            stray = column.is_valid().to_numpy(zero_copy_only=False)
            raise body.fault(
                name, stray, "beyond the header", "Quote any cell that holds the separator."
            )
    return body


def with_first_row_as_header(table: Table) -> Table:
    cells = [table.text(name)[0].as_py() for name in table.columns]
    names = [cell or f"unnamed_{position}" for position, cell in enumerate(cells)]
    _refuse_repeats(table.name, names)
    if len(table) == 1:
        raise UserError(f"{table.name} has a header but no rows.")
    columns = {name: column[1:] for name, column in zip(names, table.columns.values(), strict=True)}
    return Table(table.name, columns, table.rows[1:], table.dialect)


def _refuse_repeats(table: str, names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{table} has several columns called {some(repeated)}. Rename them.")


def leading_columns(table: Table, count: int) -> list[str]:
    """The first columns, after the nameless row counter that pandas and R write."""
    names = list(table.columns)
    if len(names) > count and re.fullmatch(r"unnamed_0|Unnamed: 0", names[0]):
        following = table.columns[names[1]]
        if count > 1 or (is_id_name(names[1]) and len(pc.unique(following)) == len(following)):
            names = names[1:]
    if len(names) < count:
        raise UserError(
            f"{table.name} has one column, but needs {count}. "
            "If spaces separate them, add --data.separator ' '."
        )
    return names[:count]
