"""Reads edges in any of their shapes as a table with a row for each: lists, matrices and SIF."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from zoo.errors import UserError
from zoo.notices import tell
from zoo.tables import identifiers
from zoo.tables.cells import TEXT
from zoo.tables.header import IsId, names_ends, shape
from zoo.tables.lines import with_first_row_as_header
from zoo.tables.matrices import is_array, read_array
from zoo.tables.names import is_no_end
from zoo.tables.places import parts_of, suffixes
from zoo.tables.reading import (
    Readable,
    parsing,
    read_table,
    reader_of,
)
from zoo.tables.roles import find_id, named_ends
from zoo.tables.table import Dialect, Table
from zoo.tables.text import TextFile

EdgeFormat = Literal["list", "adjacency", "matrix"]

_SECTIONED = {"DIMACS": r"p (sp|edge|col|max|min|tw) \d+ \d+", "Pajek": r"(?i)\*vertices( \d+)+"}
_SAY_WHICH = "Say which: --data.edge_format"


def read_edges(
    readable: Readable,
    dialect: Dialect,
    named: Collection[str] = (),
    is_id: IsId = None,
    form: EdgeFormat | None = None,
    head_only: bool = False,
) -> Table:
    """The arguments are those of `read_table`. With no `form`, the shape shows it."""
    files = parts_of(readable) if isinstance(readable, Path) else []
    if len(files) == 1 and isinstance(readable, Path) and is_array(readable):
        return _from_array(readable, dialect, form)
    if len(files) == 1 and not reader_of(files[0], dialect) and form != "matrix":
        with parsing(files[0], dialect.encoding):
            text = TextFile(files[0], dialect)
            _refuse_sections(text)
            is_sif = ".sif" in suffixes(files[0])
            if is_sif or form == "adjacency" or (not form and _is_adjacency(text)):
                return _from_lists(text, is_sif, head_only)
    elif form == "adjacency":
        raise UserError("An adjacency list is one file of text.")
    table = read_table(readable, "edges", dialect, named, is_id, head_only=head_only)
    is_square = table.is_headless and len(table.columns) == len(table)
    if is_square and table.text(next(iter(table.columns)), slice(1)).null_count:
        # The blank corner of a matrix whose ids are numbers.
        table = with_first_row_as_header(table)
    if form == "matrix" or (form is None and _is_matrix(table)):
        return _from_table(table)
    return _without_size(table) if table.is_headless and not head_only else table


def only_edges(table: Table, ends: list[str], is_id: IsId = None) -> Table:
    """Less the rows that are nodes, or that have a word such as NULL for an end.

    The nodes that those rows name are kept in `nodes`.
    """
    texts, nodes = [table.text(name) for name in ends], [table.nodes]
    is_node = np.zeros(len(table), bool)
    if all(text.null_count for text in texts):
        is_node = np.asarray(pc.and_(*(text.is_null() for text in texts)))
        rows = table.where(is_node).without_blank_columns()
        # One row with no ends is more likely a total or a mistake.
        if len(rows) > 1 and not (ids := rows.ids(find_id(rows))).null_count:
            tell(f"{table.name}: {len(rows):,} rows have no ends, and are nodes.")
            nodes.append(ids)
        else:
            is_node = np.zeros(len(table), bool)
    is_open = np.zeros(len(table), bool)
    for text, other in zip(texts, texts[::-1], strict=True):
        words = pa.array(identifiers.words_for_none(text), TEXT)
        if pc.min(pc.binary_length(text)).as_py() in range(5):
            found = pc.unique(text.filter(pc.is_in(text, words))).to_pylist()
            if found := [word for word in found if is_id is None or not is_id(word)]:
                is_open |= (is_none := np.asarray(pc.is_in(text, pa.array(found, TEXT))))
                kept = other.filter(is_none).drop_null()
                nodes.append(kept.filter(pc.invert(pc.is_in(kept, words))))
                tell(f"{table.name}: {is_none.sum():,} rows end in {found[0]}, which is no node.")
    if not (is_node | is_open).any():
        return table
    table = replace(table.where(~(is_node | is_open)), nodes=pa.concat_arrays(nodes))
    return table.without_blank_columns() if is_node.any() and len(table) else table


def only_nodes(table: Table) -> Table:
    """Of an export that has a row for each node and for each edge, the former."""
    ends = named_ends(table, [*table.columns][:50]) if names_ends([*table.columns][:50]) else None
    if ends is None:
        return table
    is_node = np.asarray(pc.and_(*(table.text(name).is_null() for name in ends)))
    nodes, edges = (table.where(rows).without_blank_columns() for rows in (is_node, ~is_node))
    if len(nodes) and len(edges) and find_id(nodes) not in edges.columns:
        return nodes
    return table


def _refuse_sections(text: TextFile) -> None:
    """Their lines have several meanings, and would pass for edges."""
    for name, pattern in _SECTIONED.items():
        if any(re.fullmatch(pattern, " ".join(row)) for row in text.head):
            raise UserError(
                f"{text.path.name} is a {name} file. Save its edges alone, or save it as GraphML."
            )


def _is_adjacency(text: TextFile) -> bool:
    """Whether each line is a node and then its neighbours."""
    rows = [[cell for cell in map(str.strip, row) if cell] for row in text.head]
    rows = [row for row in rows if row and row[0][0] not in "#%"]
    if len(rows) < 3 or text.dialect.header or len({row[0] for row in rows}) < len(rows):
        return False
    if any(len(rows[0]) < len(row) for row in rows[1:]) and len({len(r) for r in rows[1:]}) == 1:
        # A count, a title or a short header above a plain list.
        return False
    own, later = {row[0].removesuffix(":") for row in rows}, [c for row in rows for c in row[2:]]
    if any(map(names_ends, rows[:3])) or any(map(_has_gap, text.head)):
        return False
    if not later or not _could_be_neighbours(later, rows, own):
        return False
    widths = {len(row) for row in rows[1:]}
    if len(widths) > 2 or (len(widths) == 2 and (max(widths) > 3 or 1 in widths)):
        return True
    varied = len({*later}) > len(rows) / 2 and min(widths) > 3 and {*later} <= own
    if len(widths) == 2 or (varied and len(rows) > 5):
        raise UserError(
            f"{text.path.name}: a line could be an edge and its values, or a node and its "
            f"neighbours. {_SAY_WHICH} list or adjacency"
        )
    return False


def _has_gap(row: list[str]) -> bool:
    filled = [bool(cell.strip()) for cell in row]
    return not all(filled[: sum(filled)])


def _could_be_neighbours(later: list[str], rows: list[list[str]], own: set[str]) -> bool:
    """Whether the cells after each line's second are ids, and not an edge's values."""
    if any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", cell) for cell in later):
        return False
    repeating = sum(len({*row[1:]}) < len(row[1:]) for row in rows)
    if 2 * repeating > sum(len(row) > 2 for row in rows):
        return False
    seconds = {row[1] for row in rows if len(row) > 1}
    are_alike = {*map(shape, later)} <= {*map(shape, seconds)}
    return are_alike or 2 * sum(cell in own or cell in seconds for cell in later) > len(later)


def _from_lists(text: TextFile, is_sif: bool, head_only: bool) -> Table:
    """Each line is a node, in SIF then a relation, and its neighbours."""
    nodes: list[str] = []
    lines: list[int] = []
    edges: list[tuple[str, ...]] = []
    for number, row in enumerate(text.head if head_only else text.rows(), text.start + 1):
        cells = [cell for cell in map(str.strip, row) if cell]
        if not cells or re.match(r"[#%](?![^\W\d_])" if nodes else "[#%]", cells[0]):
            continue
        if is_sif and len(cells) == 2:
            raise UserError(f"{text.path.name}, row {number}: it needs a relation and a target.")
        nodes.append(cells[0].removesuffix(":"))
        edges += [(nodes[-1], cell, *cells[1:2] * is_sif) for cell in cells[1 + is_sif :]]
        lines += [number] * (len(edges) - len(lines))
    names = ["source", "target", "relation"][: 2 + is_sif]
    columns = {name: pa.array([edge[n] for edge in edges], TEXT) for n, name in enumerate(names)}
    if not is_sif:
        tell(f"{text.path.name} is an adjacency list: a node and its neighbours in each line.")
    return Table(
        text.path.name, columns, np.array(lines), text.dialect, nodes=pa.array(nodes, TEXT)
    )


def _is_matrix(table: Table) -> bool:
    first, *others = names = [*table.columns]
    if len(names) < 3 or not len(table):
        return False
    if len(others) == len(table) and {*table.ids(first).to_pylist()} == {*others}:
        return True
    if not all(map(table.holds_numbers, others[:50])):
        return False
    if names_ends(names) or any(map(is_no_end, names)):
        return False
    if table.is_headless and table.columns[names[-1]].null_count:
        return False
    if len(names) == len(table) and table.holds_numbers(first):
        values = np.array([table.numbers(name) for name in names])
        is_plain = np.isin(values, (0, 1)).all() or not np.diag(values).any()
        return bool(is_plain or np.array_equal(values, values.T) or len(names) > 6)
    second = np.asarray(table.numbers(others[0]))
    kinds = len(np.unique(second))
    is_ids = (second == second.round()).all() and (kinds == 1 or kinds > min(len(table) / 3, 10))
    if len(names) > 4 and len(table) > 4 and not is_ids and not table.has_repeats(first):
        raise UserError(
            f"{table.name} could be a matrix with a row for each node, or a list of edges. "
            f"{_SAY_WHICH} matrix or list"
        )
    return False


def _from_table(table: Table) -> Table:
    """Row i, column j is the edge from i to j. Without ids, the nodes count from 0."""
    names = [*table.columns]
    has_ids = len(names) == len(table) + 1 or not table.holds_numbers(names[0])
    has_ids |= not table.is_headless and len(names) != len(table)
    rows = table.ids(names.pop(0)) if has_ids else None
    columns = None if table.is_headless else pa.array(names, TEXT)
    if len(names) == len(table):
        rows, columns = (a if a is not None else b for a, b in ((rows, columns), (columns, rows)))
    values = np.nan_to_num(np.array([table.numbers(name) for name in names]).T)
    return _from_matrix(table.name, values, table.dialect, rows, columns)


def _from_array(path: Path, dialect: Dialect, form: EdgeFormat | None) -> Table:
    values = read_array(path)
    if values.ndim != 2:
        raise UserError(f"{path.name} has the shape {values.shape}, which is not that of edges.")
    is_list = not scipy.sparse.issparse(values) and 2 in values.shape and form != "matrix"
    if is_list:
        ends = values if len(values) == 2 else values.T
        columns = dict(zip(("source", "target"), map(pa.array, ends), strict=True))
        return Table(path.name, columns, np.arange(1, ends.shape[1] + 1), dialect)
    # Matrix Market numbers its rows from 1.
    start = int(".mtx" in suffixes(path))
    rows, columns = (identifiers.counting(start + size)[start:] for size in values.shape)
    return _from_matrix(path.name, values, dialect, rows, columns)


def _from_matrix(name: str, values: Any, dialect: Dialect, rows: Any, columns: Any) -> Table:
    entries = scipy.sparse.coo_array(values)
    entries.eliminate_zeros()
    ids = [
        identifiers.counting(size) if given is None else given
        for given, size in zip((rows, columns), values.shape, strict=True)
    ]
    found = {"source": ids[0].take(entries.row), "target": ids[1].take(entries.col)}
    found |= {} if (entries.data == 1).all() else {"weight": pa.array(entries.data.astype(float))}
    tell(f"{name} is a matrix of {values.shape[0]:,} by {values.shape[1]:,}.")
    is_square = values.shape[0] == values.shape[1]
    table = Table(name, found, entries.row + 1, dialect, nodes=ids[0])
    return table if is_square else replace(table, comments=("% bip",))


def _without_size(table: Table) -> Table:
    """Less a first line `nodes edges`, or `rows columns entries`, that is as wide as the others."""
    names, count = [*table.columns], len(table) - 1
    first = [table.text(name)[0].as_py() or "" for name in names]
    is_size = all(map(str.isdigit, first)) and 2 <= len(first) <= 3 and first[-1] == str(count)
    if table.dialect.header is False or not is_size or count < 3:
        return table
    rest = table.after(1)
    if not all(rest.holds_numbers(name) for name in names[:2]):
        return table
    ids = np.concatenate([np.asarray(rest.numbers(name)) for name in names[:2]])
    if max(map(int, first[:-1])) not in (ids.max(), ids.max() + 1, len(np.unique(ids))):
        return table
    if len(first) == 2 and count <= ids.max():
        raise UserError(
            f"{table.name}: its first line, {' '.join(first)}, could be its size or an edge. "
            "Say which: --data.header true or false"
        )
    tell(f"{table.name}: its first line, {', '.join(first)}, gives its size.")
    return rest
