"""Which files make a graph, and what their columns are for."""

from dataclasses import dataclass
from typing import Literal

from zoo.data.tables.columns import Kind
from zoo.data.tables.reading import Readable, leading_columns
from zoo.data.tables.shared_keys import KeyRule
from zoo.data.tables.table import Column, Dialect, Table
from zoo.errors import UserError, some

PerTable = Column | dict[str, Column] | None


@dataclass(frozen=True)
class Layout:
    """The options of `GraphTables`, each in one form. A graph of one node type calls it `""`.

    Attributes:
        usual_names: The id columns that an earlier run found by position, by table.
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

    def id_columns(self, table: Table, key: str) -> list[str]:
        """The columns that hold ids: as named, as an earlier run had them, or else the first."""
        role, _, name = key.partition(" ")
        options = {"source": self.source, "target": self.target} if role == "edges" else {}
        options = options or {"node_id": self.node_id}
        given = {option: _of(value, name) for option, value in options.items()}
        if role in ("features", "keys") and given["node_id"] is not None:
            given["node_id"] = table.find(given["node_id"])
        usual = [table.find(column) for column in self.usual_names.get(key, [])]
        defaults = usual if usual and all(usual) else leading_columns(table, len(given))
        found = [
            str(default) if column is None else table.need(column, f"See --data.{option}.")
            for (option, column), default in zip(given.items(), defaults, strict=True)
        ]
        if len(set(found)) < len(found):
            raise UserError(f"{table.name}: {found[0]} would be both ends. Name source and target.")
        return found


def _of(option: PerTable, table: str) -> Column | None:
    return option.get(table) if isinstance(option, dict) else option
