"""The tables that describe one type of node."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from zoo.data.answers import split_columns
from zoo.data.ids import Ids
from zoo.data.sources.tables.layout import Layout
from zoo.data.transforms.columns import Kind, encode_columns, fit_columns
from zoo.errors import UserError, some
from zoo.notices import tell, unsaid
from zoo.tables.cells import TEXT
from zoo.tables.edge_lists import only_nodes, read_edges
from zoo.tables.matrices import Matrix, as_matrix, is_matrix, read_matrix
from zoo.tables.names import stem
from zoo.tables.reading import read_table
from zoo.tables.table import Table


@dataclass
class NodeFiles:
    """A type's node table and its feature file, either of which may be absent.

    Attributes:
        tables: Each table under its key, such as `nodes user`.
        id_columns: The id column of each.
    """

    layout: Layout
    kind: str
    tables: dict[str, Table] = field(init=False, default_factory=dict)
    id_columns: dict[str, list[str]] = field(init=False, default_factory=dict)
    matrix: Matrix | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        layout = self.layout
        for role, files in (("nodes", layout.nodes), ("features", layout.feature_files)):
            if (file := files.get(self.kind)) is None:
                continue
            if isinstance(file, np.ndarray):
                self.matrix = as_matrix(f"The array of {self.kind or 'node'} features", file)
                continue
            if role == "features" and isinstance(file, Path) and is_matrix(file):
                self.matrix = read_matrix(file)
                continue
            key = f"{role} {self.kind}"
            table = read_table(file, role, layout.dialect, layout.names_in(key))
            table = self.tables[key] = only_nodes(table)
            self.id_columns[key] = [column := layout.id_column(table, key, self._some_ends)]
            table.columns[column] = table.filled_ids(column, "an id")
            _refuse_duplicates(table.name, table.columns[column])
            refuse_footer(table, column)
            if role == "nodes":
                self._refuse_spread_labels(table, key)
            tell(f"{table.name}: {len(table):,} rows, with their ids in {table.title(column)}.")
        if self.matrix is not None:
            _refuse_duplicates(self.matrix.name, self._matrix_ids(self.matrix))

    def listed(self) -> dict[str, pa.Array]:
        """The ids of each file, in its own order."""
        ids = {table.name: self._ids(key) for key, table in self.tables.items()}
        return ids | ({self.matrix.name: self._matrix_ids(self.matrix)} if self.matrix else {})

    def aligned(self, ids: pa.Array) -> dict[str, Table]:
        """The tables with a row for each of these ids."""
        return {key: t.take(pc.index_in(ids, self._ids(key))) for key, t in self.tables.items()}

    @property
    def has_features(self) -> bool:
        return self.matrix is not None or any(map(self._feature_columns, self.tables))

    def fit(self, ids: pa.Array) -> dict[str, Any]:
        """How to encode each file's columns, from these nodes."""
        state: dict[str, Any] = {}
        # A column that is named after a type of node holds its ids.
        types = {*map(stem, self.layout.node_types)} - {""}
        for key, table in self.aligned(ids).items():
            keys = [n for n in table.columns if stem(n) in types and table.could_be_ids(n)]
            kinds: dict[str | None, Kind] = {n: "category" for n in keys if table.has_repeats(n)}
            kinds |= {table.find(name): kind for name, kind in self.layout.kinds.items()}
            known = {name: kind for name, kind in kinds.items() if name is not None}
            state[key] = fit_columns(table, self._feature_columns(key), known)
        if self.matrix is not None:
            state["matrix"] = self.matrix.values.shape[1]
            tell(f"{self.matrix.name}: {state['matrix']:,} features, as they are.")
        return state

    def encode(self, ids: pa.Array, state: dict[str, Any]) -> list[Any]:
        """Blocks of features for these nodes."""
        tables, blocks = self.aligned(ids), []
        for key, columns in state.items():
            if key in tables:
                self._refuse_answers(tables[key], columns)
                blocks += encode_columns(tables[key], columns)
            elif key == "matrix" and self.matrix is not None:
                blocks.append(self._matrix_rows(self.matrix, ids, columns))
            elif columns:
                option = "nodes" if key.startswith("nodes") else "features"
                raise UserError(f"The model was trained with --data.{option}. Give the like again.")
        return blocks

    def _some_ends(self) -> pa.Array:
        """Ids of this type from the first rows of the edges. Their faults are refused later."""
        layout, found = self.layout, [pa.array([], TEXT)]
        for name, file in layout.edges.items():
            with suppress(UserError), unsaid():
                named = layout.names_in(f"edges {name}")
                table = read_edges(file, layout.dialect, named, None, layout.edge_format, True)
                ends = zip(layout.end_columns(table, name), layout.ends(name), strict=True)
                found += [table.ids(end, slice(1000)) for end, kind in ends if kind == self.kind]
        return pa.concat_arrays(found).drop_null()

    def _refuse_spread_labels(self, table: Table, key: str) -> None:
        """With no header, rows of different lengths may list several labels, each in a column."""
        if not table.is_headless or len(self.layout.label) != 1:
            return
        label = table.find(self.layout.label[0])
        ragged = [name for name in self._feature_columns(key) if table.columns[name].null_count]
        for name in ragged[:1] if label else ():
            cells = table.text(name).drop_null()
            if (
                int(name) == int(str(label)) + 1
                and pc.mean(pc.is_in(cells, table.text(str(label))).cast("int8")).as_py() > 0.8
            ):
                raise UserError(
                    f"{table.name}: its rows seem to list several labels, in column {label} and "
                    f"those after it. Join them in one cell, as a|b; or give --data.ignore "
                    f"'[{', '.join(ragged[:20])}]', or a header."
                )

    def _ids(self, key: str) -> pa.Array:
        return self.tables[key].text(self.id_columns[key][0])

    def _feature_columns(self, key: str) -> list[str]:
        table, chosen = self.tables[key], self.layout.feature_columns
        barred = {*self.id_columns[key], *map(table.find, self._reserved(key))}
        barred |= {*split_columns(table)} if chosen is None else set()
        names = table.columns if chosen is None else dict.fromkeys(map(table.find, chosen))
        return [name for name in names if name is not None and name not in barred]

    def _reserved(self, key: str) -> list[Any]:
        """A position counts in the node table only."""
        by_name = [name for name in self.layout.reserved if not str(name).lstrip("-").isdigit()]
        return self.layout.reserved if key.startswith("nodes") else by_name

    def _refuse_answers(self, table: Table, columns: list[dict[str, Any]]) -> None:
        """An earlier run's features may include what is now to be predicted."""
        labels = {table.find(name) for name in self.layout.label if isinstance(name, str)}
        for name in {state["name"] for state in columns} & labels:
            raise UserError(
                f"{name} is the label, but the run that made this model read it as a feature."
            )

    def _matrix_ids(self, matrix: Matrix) -> pa.Array:
        """A plain matrix follows the node table's rows or, with none, ids that count from 0."""
        if matrix.ids is not None:
            return matrix.ids
        rows, key = matrix.values.shape[0], f"nodes {self.kind}"
        if key not in self.tables:
            return Ids.counting(rows).text
        if rows != len(table := self.tables[key]):
            raise UserError(
                f"{matrix.name} has {rows:,} rows and {table.name} has {len(table):,}. "
                "A matrix needs one row for each of the node table's, in the same order."
            )
        return self._ids(key)

    def _matrix_rows(self, matrix: Matrix, ids: pa.Array, width: int) -> Any:
        values = matrix.at_width(width)
        rows = pc.index_in(ids, self._matrix_ids(matrix)).fill_null(-1).to_numpy()
        if scipy.sparse.issparse(values):
            return scipy.sparse.vstack([values, scipy.sparse.csr_array((1, width))], "csr")[rows]
        return np.where(rows[:, None] < 0, 0, values[rows])


def refuse_footer(table: Table, id_column: str) -> None:
    last = table.text(id_column)[-1].as_py()
    has_blanks = any(not column[-1].is_valid for column in table.columns.values())
    if has_blanks and re.match(
        r"(?i)(grand |sub)?(totals?|sum|summe|gesamt)\b|[合总總小共][计計]|```", last
    ):
        raise UserError(f"{table.name}: its last row, {last!r}, looks like no node. Remove it.")


def _refuse_duplicates(file: str, ids: pa.Array) -> None:
    values, counts = pc.value_counts(ids.cast(TEXT)).flatten()
    if len(repeated := values.filter(pc.greater(counts, 1))):
        raise UserError(
            f"{file}: {len(repeated):,} ids are in more than one row: "
            f"{some(repeated[:6].to_pylist())}. Keep one row for each, or name the id's column "
            "with --data.node_id."
        )
