"""The data module for a knowledge graph."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.data.asked import PairTable
from zoo.data.ids import as_in_training
from zoo.data.source import RawGraph
from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.reading import ReadsFiles
from zoo.data.sources.tables.layout import Layout
from zoo.data.sources.tables.module import GraphTables
from zoo.data.sources.tables.source import TableSource
from zoo.data.stages import STAGES, Fitted, Stage
from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.registry import register
from zoo.tables.cells import TEXT
from zoo.tables.edge_lists import only_edges, read_edges
from zoo.tables.header import names_ends
from zoo.tables.lines import with_first_row_as_header
from zoo.tables.names import plain_name, stem
from zoo.tables.reading import (
    Readable,
    located,
)
from zoo.tables.roles import find_ends
from zoo.tables.table import Column, Dialect, Table

_ROLES = {
    "head": ("head", "subject", "source", "src", "from", "h", "s"),
    "relation": ("relation", "predicate", "rel", "type", "edgetype", "property", "r", "p"),
    "tail": ("tail", "object", "target", "dst", "to", "t", "o"),
}


@register
class Triples(ReadsFiles, OneGraph):
    """A knowledge graph, as tables of head, relation and tail.

    The columns are in that order, unless a header names them, as `subject,object,predicate` does.
    A relative path that is not in the working folder is looked for in the data folder.

    Args:
        train: The triples to learn from. If there are no others, they are split at random.
        val: Those to select on. By default some of `train`.
        test: Those to test on.
        nodes: A table of the entities' ids and features.
        head: The column of heads.
        relation: The column of relations.
        tail: The column of tails.
        node_id: The column of ids in `nodes`.
    """

    added_options = ("head", "relation", "tail", "node_id", "decimal", "day_first")

    def __init__(
        self,
        train: Readable,
        val: Readable | None = None,
        test: Readable | None = None,
        *,
        nodes: Readable | None = None,
        head: Column | None = None,
        relation: Column | None = None,
        tail: Column | None = None,
        node_id: Column | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if val is not None and test is None:
            raise UserError("With val, give test too. Or give train alone, to have it split.")
        given = dict(zip(STAGES, (train, val, test), strict=True))
        self.files = {stage: located(file) for stage, file in given.items() if file is not None}
        self.arguments.update({str(stage): file for stage, file in self.files.items()})
        self.nodes, self.columns, self.node_id = nodes, (head, relation, tail), node_id

    @property
    def title(self) -> str:
        if not isinstance(train := self.files["train"], Path):
            return "triples"
        if (stem := train.name.partition(".")[0]) != "train":
            return stem
        return next((p.name for p in train.absolute().parents if p.name != "raw"), "") or stem

    def load(self) -> RawGraph:
        return self._read(self.dialect)

    def load_like(self, fitted: Fitted) -> RawGraph:
        return self._read(as_in_training(self.dialect, fitted))

    def _read(self, dialect: Dialect) -> RawGraph:
        read = {
            stage: triple_columns(file, stage, dialect, self.columns)
            for stage, file in self.files.items()
        }
        tables = {stage: _triples(stage, *found) for stage, found in read.items()}
        (first, (head, *_)), train = read["train"], self.files["train"]
        is_headless = first.is_headless and not first.is_counted and not first.holds_numbers(head)
        if dialect.header is None and isinstance(train, Path) and is_headless:
            _refuse_other_header(tables, train.name)
        rows = pa.concat_tables(tables.values())
        rows = rows if len(self.files) > 1 else rows.drop_columns("part")
        edges = GraphTables(
            rows.to_pandas(types_mapper=pd.ArrowDtype),
            self.nodes,
            node_id=self.node_id,
            source="head",
            target="tail",
            relation="relation",
            split="part" if len(self.files) > 1 else None,
            directed=True,
        )
        layout = replace(edges.layout, dialect=replace(dialect, header=None))
        return _TripleSource(layout, edges.source_settings() | vars(layout.dialect), dialect)


class _TripleSource(TableSource):
    def __init__(self, layout: Layout, settings: dict[str, Any], dialect: Dialect) -> None:
        super().__init__(layout, settings)
        self.dialect = dialect

    def read_pairs(self, file: Readable, columns: Fitted, features: bool) -> PairTable:
        table, (head, relation, tail) = triple_columns(file, "pairs", self.dialect)
        return PairTable(table, [head, tail], relation)


def _triples(stage: str, table: Table, names: list[str]) -> pa.Table:
    head, relation, tail = map(table.title, names)
    tell(f"{table.name}: {len(table):,} triples of {head}, {relation} and {tail}.")
    columns = {
        role: table.filled_ids(name, "a head, a relation and a tail")
        for role, name in zip(_ROLES, names, strict=True)
    }
    return pa.table(columns | {"part": pa.repeat(pa.scalar(stage, TEXT), len(table))})


def triple_columns(
    file: Readable,
    role: str,
    dialect: Dialect,
    given: Sequence[Column | None] = (None, None, None),
    optional_relation: bool = False,
) -> tuple[Table, list[str]]:
    """The table, and its columns of heads, relations and tails. `given` are the user's names."""
    named = [str(name) for name in given if name is not None and not str(name).isdigit()]
    header = dialect.header if named else bool(dialect.header)
    table = read_edges(file, replace(dialect, header=header), named, form="list")
    first = [table.text(name, slice(1)).to_pylist() for name in table.columns]
    titles = [cell[0] or "" for cell in first if cell]
    is_header = _named(titles, optional_relation) or names_ends(titles)
    if dialect.header is None and table.is_headless and is_header:
        table = with_first_row_as_header(table)
    if not len(table):
        raise UserError(f"{table.name} has a header but no rows.")
    own = [
        None if name is None else table.need(name, f"It is to hold the {role}.") for name in given
    ]
    names = _named([*table.columns], optional_relation)
    if own[0] and own[2] and (own[1] or optional_relation):
        names = [name for name in own if name]
    elif any(own) or (names is None and names_ends([*table.columns])):
        names = _around(table, own, optional_relation)
    elif names is None and optional_relation and len(table.columns) == 2:
        table = read_edges(file, dialect, form="list")
        names = find_ends(table)
    names = names or _in_order(table)
    if unused := [name for name in table.columns if name not in names]:
        tell(f"{table.name}: {some(map(table.title, unused))}: not used. See --data.relation.")
    return only_edges(table, [names[0], names[-1]]), names


def _around(table: Table, own: list[str | None], optional_relation: bool) -> list[str]:
    """The ends are found as any edge's are, and the relation is the first column that is left."""
    head, tail = find_ends(table, own[::2], [own[1]])
    left = [
        name for name in table.columns if name not in (head, tail) and not table.is_row_number(name)
    ]
    usual = [name for name in left if stem(name) in (*_ROLES["relation"], "label", "interaction")]
    if relation := own[1] or next(iter(usual if optional_relation else usual + left), None):
        return [head, relation, tail]
    if not optional_relation:
        raise UserError(f"{table.name} needs three columns: head, relation and tail.")
    return [head, tail]


def _named(titles: list[str], optional_relation: bool) -> list[str] | None:
    """The columns of the roles, if they have usual names. A relation may stand between its ends."""
    plain = {plain_name(title).removesuffix("id").removesuffix("name"): title for title in titles}
    head, relation, tail = (
        next((plain[name] for name in names if name in plain), None) for names in _ROLES.values()
    )
    if head is None or tail is None:
        return None
    if relation is not None:
        return [head, relation, tail]
    # Single letters could as well be the ids of an edge.
    if not optional_relation or min(len(head), len(tail)) == 1:
        return None
    return titles if titles[::2] == [head, tail] and len(titles) == 3 else [head, tail]


def _refuse_other_header(tables: dict[Stage, pa.Table], file: str) -> None:
    """A first row that shares no name with any later row may be a header."""
    first = [tables["train"][role][0] for role in _ROLES]
    rest = [table[role][1:] for table in tables.values() for role in _ROLES]
    if not any(pc.index(column, cell).as_py() >= 0 for column in rest for cell in first):
        raise UserError(
            f"{file}: the row {some(cell.as_py() for cell in first)} could be a header or a "
            "triple. Say which: --data.header true or false"
        )


def _in_order(table: Table) -> list[str]:
    names = [*table.columns]
    if len(names) > len(_ROLES) and (table.is_row_number(names[0]) or table.counts_rows(names[0])):
        names = names[1:]
    if len(names) < len(_ROLES):
        raise UserError(f"{table.name} needs three columns: head, relation and tail.")
    if table.is_counted:
        # As OpenKE has them.
        return [names[0], names[2], names[1]]
    first, middle, last = (len(pc.unique(table.text(name, slice(100_000)))) for name in names[:3])
    if middle > 2 * last + 5 or (middle > 2 * first + 5 and last > 2 * first + 5):
        place = 2 if middle > 2 * last + 5 else 0
        head, tail = (name for name in names[:3] if name != names[place])
        raise UserError(
            f"{table.name}: its second column looks like {'tails' if place else 'heads'}, and its "
            f"{'third' if place else 'first'} like relations. Say which they are, as in "
            f"--data.head {head} --data.tail {tail} --data.relation {names[place]}"
        )
    return names[:3]
