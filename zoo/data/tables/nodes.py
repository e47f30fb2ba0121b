"""The tables that describe one type of node."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from zoo.data.ids import TEXT, Ids
from zoo.data.tables.columns import encode_columns, fit_columns
from zoo.data.tables.layout import Layout
from zoo.data.tables.matrices import Matrix, is_matrix, read_matrix
from zoo.data.tables.reading import read_table
from zoo.data.tables.table import Table
from zoo.errors import UserError, some
from zoo.notices import tell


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
            if role == "features" and is_matrix(file):
                self.matrix = read_matrix(file)
                continue
            key = f"{role} {self.kind}"
            table = self.tables[key] = read_table(file, role, layout.dialect, layout.names_in(key))
            self.id_columns[key] = layout.id_columns(table, key)
            _refuse_duplicates(table.name, table.filled(self.id_columns[key][0], "an id"))
            refuse_footer(table, self.id_columns[key][0])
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

    def encode(self, ids: pa.Array, fitted: dict[str, Any]) -> list[Any]:
        """Blocks of features for these nodes. They are fitted if `fitted` has nothing for them."""
        first = self.kind not in fitted
        state = fitted.setdefault(self.kind, {})
        tables, blocks = self.aligned(ids), []
        if first:
            for key, table in tables.items():
                kinds = {table.find(name): kind for name, kind in self.layout.kinds.items()}
                known = {name: kind for name, kind in kinds.items() if name is not None}
                state[key] = fit_columns(table, self._feature_columns(key), known)
            if self.matrix is not None:
                state["matrix"] = self.matrix.values.shape[1]
                tell(f"{self.matrix.name}: {state['matrix']:,} features, as they are.")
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

    def _ids(self, key: str) -> pa.Array:
        return self.tables[key].text(self.id_columns[key][0])

    def _feature_columns(self, key: str) -> list[str]:
        table, chosen = self.tables[key], self.layout.feature_columns
        barred = {*self.id_columns[key], *map(table.find, self._reserved(key))}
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
    if has_blanks and re.match(r"(?i)(grand |sub)?(totals?|sum)\b|```", last):
        raise UserError(f"{table.name}: its last row, {last!r}, looks like no node. Remove it.")


def _refuse_duplicates(file: str, ids: pa.Array) -> None:
    values, counts = pc.value_counts(ids.cast(TEXT)).flatten()
    if len(repeated := values.filter(pc.greater(counts, 1))):
        raise UserError(
            f"{file}: {len(repeated):,} ids are in more than one row: "
            f"{some(repeated[:6].to_pylist())}. Keep one row for each, or name the id's column "
            "with --data.node_id."
        )
