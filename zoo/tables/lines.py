"""Accounts for each line of a file: as a comment, a count, a title, the header or data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.cells import is_number
from zoo.tables.header import (
    SAMPLE_ROWS,
    IsId,
    Row,
    below_spaced_title,
    locate_header,
    names_ends,
)
from zoo.tables.names import plain_name
from zoo.tables.table import Table


class Empty(UserError):
    """A file with no rows, which may be one part of several."""


def without_comments(table: Table) -> Table:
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


def under_header(table: Table, named: Collection[str], is_id: IsId, above: list[str]) -> Table:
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
    refuse_repeated_names(body.name, [title for title in titles if title])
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
    refuse_repeated_names(table.name, names)
    body = table.after(1)
    columns = dict(zip(names, body.columns.values(), strict=True))
    return replace(body, columns=columns, is_headless=False)


def refuse_repeated_names(table: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{table} has several columns called {some(repeated)}. Rename them.")
