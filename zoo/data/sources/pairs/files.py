"""Reads a pair of graphs: a DBP15K or an OpenEA folder, or the user's own tables."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.data.sources.tables.nodes import refuse_footer
from zoo.data.sources.triples import triple_columns
from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.cells import TEXT
from zoo.tables.cells import vectors as listed_numbers
from zoo.tables.names import plain_name
from zoo.tables.places import existing
from zoo.tables.reading import Readable, read_table
from zoo.tables.roles import find_ends, find_id
from zoo.tables.table import Column, Dialect, Table

SIDES = ("left", "right")
Texts = tuple[pa.Array, pa.Array]


@dataclass(frozen=True)
class Side:
    """One graph.

    Attributes:
        edges: Heads, relations and tails.
        listed: Ids that are nodes whether or not an edge has them.
        texts: Ids, and what is written of each. An id may have several rows.
        vectors: Ids, and a row of numbers for each.
    """

    edges: tuple[pa.Array, pa.Array, pa.Array]
    listed: pa.Array
    texts: Texts | None = None
    vectors: tuple[pa.Array, Array] | None = None


@dataclass(frozen=True)
class Known:
    """The pairs: a table, its two columns, and for each of its own splits each row's part."""

    table: Table
    columns: list[str]
    parts: list[list[int]] | None = None


class Named(NamedTuple):
    """The columns that the user has named: of both graphs' edges, their nodes, and the pairs."""

    edges: tuple[Column | None, Column | None, Column | None]
    node_id: Column | None
    pairs: tuple[Column | None, Column | None]


def read_side(
    edges: Readable,
    nodes: Readable | None,
    vectors: Readable | None,
    dialect: Dialect,
    role: str,
    named: Named,
) -> Side:
    """Two columns are an edge's ends, and three a triple. A node's row is all text."""
    table, names = triple_columns(edges, role, dialect, named.edges, optional_relation=True)
    tell(f"{table.name}: {len(table):,} rows of {some(map(table.title, names))}.")
    head, tail = (table.filled_ids(names[end], "both its ends") for end in (0, -1))
    none = pa.repeat(pa.scalar("", TEXT), len(table))
    relation = table.filled(names[1], "a relation") if len(names) == 3 else none
    if nodes is None and vectors is None:
        return Side((head, relation, tail), table.as_ids(table.nodes))
    linked = pc.unique(pa.chunked_array([head, tail]))
    listed, texts, numbers = [table.as_ids(table.nodes)], None, None
    if nodes is not None:
        rows, ids, others = _by_id(nodes, dialect, linked, named.node_id)
        cells = [rows.text(name) for name in others]
        texts = (pa.concat_arrays([ids] * len(cells)), pa.concat_arrays(cells)) if cells else None
        listed.append(ids)
    if vectors is not None:
        rows, ids, others = _by_id(vectors, dialect, linked, named.node_id)
        values = listed_numbers(rows.text(others[0])) if len(others) == 1 else None
        values = np.array([rows.numbers(name) for name in others]).T if values is None else values
        numbers = (ids, np.nan_to_num(values.astype(np.float32)))
        listed.append(ids)
    return Side((head, relation, tail), pa.concat_arrays(listed), texts, numbers)


def read_known(file: Readable, dialect: Dialect, sides: list[Side], given: Named) -> Known:
    def is_id(text: str) -> bool:
        return any(pc.index(side.edges[end], text).as_py() >= 0 for side in sides for end in (0, 2))

    table = read_table(file, "pairs", dialect, [str(name) for name in given.pairs if name], is_id)
    own = [None if name is None else table.need(name, "It is to hold ids.") for name in given.pairs]
    named = [name for side in SIDES for name in table.columns if plain_name(name).startswith(side)]
    is_named = [plain_name(name)[0] for name in named] == ["l", "r"]
    return Known(table, named if is_named and not any(own) else find_ends(table, own, is_id=is_id))


def read_folder(folder: Path, attributes: bool) -> tuple[list[Side], Known, list[Texts | None]]:
    """The sides, the pairs, and each side's ids with their names."""
    is_openea = (folder / "rel_triples_1").is_file()
    if not is_openea and not (folder / "triples_1").is_file():
        raise UserError(f"{folder} has neither triples_1, as DBP15K, nor rel_triples_1, as OpenEA.")
    sides, names = [], []
    for number in "12":
        head, relation, tail = _columns(folder / f"{'rel_' * is_openea}triples_{number}", 3)
        texts = None
        if attributes:
            entity, _, value = _columns(folder / f"attr_triples_{number}", 3)
            texts = (entity, value)
        listing = folder / f"ent_ids_{number}"
        ids, uris = _columns(listing, 2) if listing.is_file() else (head[:0], head[:0])
        # An entity may have attributes and no edge.
        listed = ids if texts is None else pa.concat_arrays([ids, pc.unique(texts[0])])
        sides.append(Side((head, relation, tail), listed, texts))
        names.append((ids, uris) if len(ids) else None)
    if is_openea:
        folds = sorted((folder / "721_5fold").glob("[0-9]"))
        files = [
            [fold / f"{stage}_links" for stage in ("train", "valid", "test")] for fold in folds
        ]
        return sides, _known(folder / "ent_links", files), names
    given = folder / "sup_ent_ids"
    if given.is_file():
        return sides, _known(None, [[given, None, folder / "ref_ent_ids"]]), names
    whole = folder / "ref_ent_ids"
    return sides, _known(whole if whole.is_file() else folder / "ill_ent_ids", []), names


def _known(whole: Path | None, splits: list[list[Path | None]] | list[list[Path]]) -> Known:
    files = [whole] if whole else [file for file in splits[0] if file]
    left, right = (
        pa.concat_arrays(each) for each in zip(*(_columns(f, 2) for f in files), strict=True)
    )
    parts = []
    for stages in splits:
        part = np.full(len(left), -1)
        for number, file in enumerate(stages):
            if file is not None:
                part[pc.is_in(left, _columns(file, 2)[0]).to_numpy(False)] = number
        parts.append(part.tolist())
    table = Table(
        files[0].name, {"0": left, "1": right}, np.arange(1, len(left) + 1), Dialect(exact_ids=True)
    )
    return Known(table, ["0", "1"], parts or None)


def _columns(file: Path, count: int) -> list[pa.Array]:
    """With tabs, no header and no quoting. What follows a literal's own tab is dropped."""
    file = existing(file)
    try:
        options = {"quoting": csv.QUOTE_NONE, "dtype": str, "na_filter": False, "header": None}
        frame = pd.read_csv(file, sep="\t", usecols=range(count), encoding="utf-8-sig", **options)
    except ValueError as error:
        raise UserError(f"{file} needs {count} columns between tabs, in UTF-8: {error}") from None
    return [pa.array(frame[column].tolist(), TEXT) for column in frame]


def _by_id(
    file: Readable, dialect: Dialect, linked: pa.Array, given: Column | None
) -> tuple[Table, pa.Array, list[str]]:
    """The table, its ids, and its other columns."""
    named = [] if given is None else [str(given)]
    table = read_table(
        file, "features", dialect, named, lambda text: pc.index(linked, text).as_py() >= 0
    )
    column = (
        find_id(table, linked=lambda: linked)
        if given is None
        else table.need(given, "See --data.node_id.")
    )
    names = [name for name in table.columns if not table.is_row_number(name)]
    ids = table.filled_ids(column, "an id")
    refuse_footer(table, column)
    keys = ids.dictionary_encode().indices.to_numpy()
    table.refuse_repeats(column, keys, "repeats of an id", "Keep one row for each.")
    if len(alone := ids.filter(pc.invert(pc.is_in(ids, linked)))):
        tell(f"{table.name}: {len(alone):,} ids are in no edge: {some(alone[:6].to_pylist())}.")
    return table, ids, [name for name in names if name != column]
