"""Which files make a graph, and what their columns are for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from zoo.data.sources.tables.shared_keys import KeyRule
from zoo.data.transforms.columns import Kind
from zoo.errors import UserError, some
from zoo.tables.edge_lists import EdgeFormat
from zoo.tables.header import IsId
from zoo.tables.reading import Readable
from zoo.tables.roles import find_ends, find_id
from zoo.tables.table import Column, Dialect, Table

PerTable = Column | dict[str, Column] | None


@dataclass(frozen=True)
class Layout:
    """The options of `GraphTables`, each in one form. A graph of one node type calls it `""`.

    Attributes:
        usual_names: The id columns that an earlier run found, by table.
    """

    nodes: dict[str, Readable]
    edges: dict[str, Readable]
    feature_files: dict[str, Readable]
    feature_columns: list[Column] | None
    node_id: PerTable
    source: PerTable
    target: PerTable
    label: list[Column]
    unknown_labels: list[str] | None
    weight: Column | None
    relation: Column | None
    time: Column | None
    node_time: Column | None
    group: Column | None
    split_column: str | None
    edge_features: list[Column]
    links: list[str]
    ignore: list[Column]
    kinds: dict[str, Kind]
    directed: bool
    reverse_edges: bool
    unknown_nodes: Literal["add", "drop", "refuse"] | None
    shared_keys: list[Column]
    key_table: Readable | None
    key_rule: KeyRule
    dialect: Dialect
    edge_format: EdgeFormat | None
    usual_names: dict[str, list[str]]

    @property
    def node_types(self) -> list[str]:
        ends = [kind for name in self.edges for kind in self.ends(name)]
        kinds = sorted({*self.nodes, *self.feature_files, *ends})
        if "" in kinds and len(kinds) > 1:
            raise UserError(
                f"The nodes have types ({some(kinds[1:])}), so every table must name its own: "
                "nodes as {user: users.csv}, edges as {'user:buys:item': buys.csv}."
            )
        return kinds or [""]

    def ends(self, edge_table: str) -> tuple[str, str]:
        """The node types that an edge table joins."""
        if len(parts := edge_table.split(":")) == 3:
            return parts[0], parts[2]
        only = next(iter(self.nodes)) if len(self.nodes) == 1 else ""
        return only, only

    @property
    def reserved(self) -> list[Column]:
        """The columns of a node table that have a job other than being features."""
        single = [self.split_column, self.group, self.time, self.node_time]
        own_keys = self.shared_keys if self.key_table is None else []
        return [
            *self.label,
            *(name for name in single if name is not None),
            *self.ignore,
            *own_keys,
        ]

    def names_in(self, table: str) -> list[str]:
        """Names that a table's header may hold."""
        if table.startswith("edges"):
            key = table.partition(" ")[2]
            names = [_of(self.source, key), _of(self.target, key), self.weight, self.relation]
            names += [self.time, *self.edge_features, *self.label, self.split_column]
        else:
            names = [_of(self.node_id, table.partition(" ")[2]), *self.reserved, *self.shared_keys]
            names += self.feature_columns or []
        return [str(name) for name in names if name is not None] + self.usual_names.get(table, [])

    def end_columns(self, table: Table, name: str, is_id: IsId = None) -> list[str]:
        """Of the edge table of that name: as the user names them, or as an earlier run had them."""
        given = [
            None
            if (column := _of(value, name)) is None
            else table.need(column, f"See --data.{option}.")
            for option, value in (("source", self.source), ("target", self.target))
        ]
        if usual := self._usual(table, f"edges {name}"):
            given = [own or before for own, before in zip(given, usual, strict=True)]
        jobs = [self.weight, self.relation, self.time, *self.edge_features]
        taken = [table.find(column) for column in jobs if isinstance(column, str)]
        return find_ends(table, given, taken, self.ends(name), is_id)

    def id_column(
        self, table: Table, key: str, linked: Callable[[], pa.Array] | None = None
    ) -> str:
        """The same for a table of nodes, of features or of keys."""
        role, _, kind = key.partition(" ")
        if (given := _of(self.node_id, kind)) is not None:
            found = (
                table.need(given, "See --data.node_id.") if role == "nodes" else table.find(given)
            )
            if found is not None:
                return found
        if usual := self._usual(table, key):
            return usual[0]
        jobs = [*self.label, self.split_column, self.time, self.node_time, *self.shared_keys]
        taken = [table.find(column) for column in jobs if column is not None and role != "features"]
        return find_id(table, taken, kind, linked)

    def _usual(self, table: Table, key: str) -> list[str]:
        """A position does not carry over to a table with a header."""
        names = self.usual_names.get(key, [])
        found = [table.find(name) for name in names if table.is_headless or not name.isdigit()]
        return [*map(str, found)] if len(found) == len(names) and all(found) else []


def _of(option: PerTable, table: str) -> Column | None:
    return option.get(table) if isinstance(option, dict) else option
