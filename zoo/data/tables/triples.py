"""The data module for a knowledge graph."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.data.base import STAGES, Stage
from zoo.data.ids import TEXT
from zoo.data.links.asked import PairTable
from zoo.data.one_graph import OneGraph
from zoo.data.source import RawGraph
from zoo.data.tables.module import GraphTables
from zoo.data.tables.reading import (
    Readable,
    leading_columns,
    located,
    read_table,
    with_first_row_as_header,
)
from zoo.data.tables.table import Dialect, Table, plain_name
from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.registry import register

_ROLES = {
    "head": ("head", "subject", "source", "src", "from", "h", "s"),
    "relation": ("relation", "predicate", "rel", "type", "edgetype", "property", "r", "p"),
    "tail": ("tail", "object", "target", "dst", "to", "t", "o"),
}


@register
class Triples(OneGraph):
    """A knowledge graph, as tables of head, relation and tail.

    The columns are in that order, unless a header names them, as `subject,object,predicate` does.
    A relative path that is not in the working folder is looked for in the data folder.

    Args:
        train: The triples to learn from. If there are no others, they are split at random.
        val: Those to select on. By default some of `train`.
        test: Those to test on.
        nodes: A table of the entities' ids and features.
        header: Whether the files have a header, if it has none of the usual names.
        separator: What stands between cells, if not a comma, semicolon, tab or bar.
        encoding: Of the files, such as `cp1252` or `utf-16`.
    """

    def __init__(
        self,
        train: Readable,
        val: Readable | None = None,
        test: Readable | None = None,
        nodes: Readable | None = None,
        header: bool | None = None,
        separator: str | None = None,
        encoding: str = "utf-8",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if val is not None and test is None:
            raise UserError("With val, give test too. Or give train alone, to have it split.")
        given = dict(zip(STAGES, (train, val, test), strict=True))
        self.files = {stage: located(file) for stage, file in given.items() if file is not None}
        self.arguments.update({str(stage): file for stage, file in self.files.items()})
        self.nodes, self.dialect = nodes, Dialect(header, separator, encoding)

    @property
    def title(self) -> str:
        if not isinstance(train := self.files["train"], Path):
            return "triples"
        if (stem := train.name.partition(".")[0]) != "train":
            return stem
        return next((p.name for p in train.absolute().parents if p.name != "raw"), "") or stem

    def load(self) -> RawGraph:
        tables = {stage: self._read(stage, file) for stage, file in self.files.items()}
        if self.dialect.header is None and isinstance(train := self.files["train"], Path):
            _refuse_other_header(tables, train.name)
        rows = pa.concat_tables(tables.values())
        rows = rows if len(self.files) > 1 else rows.drop_columns("part")
        return GraphTables(
            rows.to_pandas(types_mapper=pd.ArrowDtype),
            self.nodes,
            source="head",
            target="tail",
            relation="relation",
            split="part" if len(self.files) > 1 else None,
            directed=True,
            separator=self.dialect.separator,
            encoding=self.dialect.encoding,
        ).load()

    def read_pairs(self, file: Readable) -> PairTable:
        table, (head, relation, tail) = triple_columns(file, "pairs", self.dialect)
        return PairTable(table, [head, tail], relation)

    def _read(self, stage: str, file: Readable) -> pa.Table:
        table, names = triple_columns(file, stage, self.dialect)
        columns = {
            role: table.filled(name, "a head, a relation and a tail")
            for role, name in zip(_ROLES, names, strict=True)
        }
        return pa.table(columns | {"part": pa.repeat(pa.scalar(stage, TEXT), len(table))})


def triple_columns(
    file: Readable, role: str, dialect: Dialect, optional_relation: bool = False
) -> tuple[Table, list[str]]:
    """The table, and its columns of heads, relations and tails."""
    table = read_table(file, role, replace(dialect, header=bool(dialect.header)))
    first = [table.text(name)[0].as_py() or "" for name in table.columns]
    if dialect.header is None and table.is_headless and _named(first, optional_relation):
        table = with_first_row_as_header(table)
    if names := _named([*table.columns], optional_relation):
        if len(names) == 2 and (unused := [name for name in table.columns if name not in names]):
            tell(f"{table.name}: {some(unused)}: not used. A relation's column is called relation.")
        return table, names
    if optional_relation and len(table.columns) == 2:
        table = read_table(file, role, dialect)
        return table, [*table.columns]
    return table, _in_order(table)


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
    if len(table.columns) < len(_ROLES):
        raise UserError(
            f"{table.name} needs three columns: head, relation and tail. "
            "If spaces separate them, add --data.separator ' '."
        )
    names = leading_columns(table, len(_ROLES))
    head, middle, last = (pc.unique(table.text(name)) for name in names)
    if (
        len(middle) > 2 * len(last) + 5
        and pc.mean(pc.is_in(middle, head).cast("int8")).as_py() > 0.5
    ):
        raise UserError(
            f"{table.name}: its second column looks like tails, and its third like relations. "
            "Give it a header that says which they are, such as head, tail, relation."
        )
    return names
