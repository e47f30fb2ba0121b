"""Reads the fixed graph: a list of edges or an adjacency matrix."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from zoo.data.ids import TEXT, Ids
from zoo.data.tables.edges import edge_set
from zoo.data.tables.matrices import is_matrix, read_matrix
from zoo.data.tables.reading import Readable, leading_columns, read_table, with_first_row_as_header
from zoo.data.tables.table import Column, Dialect, Table
from zoo.errors import UserError, some
from zoo.graph import Graph
from zoo.notices import tell


class Network:
    """A square table with a row for each node is a matrix. Anything else is a list of edges."""

    def __init__(
        self, file: Readable, weight: Column | None, directed: bool, dialect: Dialect
    ) -> None:
        self.weight, self.directed = weight, directed
        self.matrix = read_matrix(file) if isinstance(file, Path) and is_matrix(file) else None
        if self.matrix is None:
            self.table = read_table(file, "edges", replace(dialect, header=False))
            leading = [self.table.text(column) for column in [*self.table.columns][:3]]
            self._mentioned = set(pc.unique(pa.chunked_array(leading)).to_pylist())

    def mentions(self, text: str) -> bool:
        return self.matrix is None and text in self._mentioned

    def graph(self, ids: Ids) -> Graph:
        if self.matrix is not None:
            return _from_matrix(self.matrix.name, self.matrix.values, ids.given, ids.given, ids)
        table, nodes = self.table, len(ids)
        first = [table.text(column)[0].as_py() for column in table.columns]
        is_square = {len(table), len(first)} <= {nodes, nodes + 1}
        # With three nodes or fewer, a list can have the same shape.
        second = table.text([*table.columns][min(1, len(first) - 1)])[1:].drop_null().to_pylist()
        is_list = nodes <= 3 and second and all(map(ids.includes, second))
        if is_square and not is_list:
            return self._table_matrix(table, ids)
        if len(first) > 8 and abs(len(first) - len(table)) <= 1:
            raise UserError(
                f"{table.name} is a matrix of {len(table):,} rows, for {nodes:,} nodes."
            )
        is_header = table.is_headless and not any(ids.includes(cell or "") for cell in first[:2])
        return self._edge_list(with_first_row_as_header(table) if is_header else table, ids)

    def _table_matrix(self, table: Table, ids: Ids) -> Graph:
        if len(table) > len(ids):
            table = with_first_row_as_header(table)
        names = [*table.columns]
        rows = table.filled(names.pop(0), "a node").to_pylist() if len(names) > len(ids) else None
        values = np.nan_to_num(np.array([table.numbers(name) for name in names]).T)
        named = set(names) == set(ids.given) and not table.is_headless
        if not named and not table.is_headless and names != [str(n) for n in range(len(ids))]:
            raise UserError(
                f"{table.name} has the nodes {some(names)}; the values have {some(ids.given)}."
            )
        columns = names if named else rows if rows and set(rows) == set(ids.given) else ids.given
        return _from_matrix(
            table.name,
            values,
            rows if rows and set(rows) == set(columns) else columns,
            columns,
            ids,
        )

    def _edge_list(self, table: Table, ids: Ids) -> Graph:
        given = self.weight
        weight = table.find("weight") if given is None else table.need(given, "See --data.weight.")
        others = {name: column for name, column in table.columns.items() if name != weight}
        columns = leading_columns(replace(table, columns=others), 2)
        ends = torch.stack(
            [ids.numbers("", table.filled(each, "both its ends")) for each in columns], 1
        )
        for column, absent in zip(columns, (ends < 0).T.numpy(), strict=True):
            if absent.any():
                raise table.fault(
                    column, absent, "no node of the values", f"Those are {some(ids.given)}."
                )
        rows = {"ends": ends, "relation": torch.zeros(len(ends), dtype=torch.int32)}
        if weight:
            rows["weight"] = torch.tensor(table.weights(weight)).float()
        if unused := [name for name in others if name not in columns]:
            tell(f"{table.name}: {some(unused)}: not used. For a strength, give --data.weight.")
        if len(alone := (ends.flatten().bincount(minlength=len(ids)) == 0).nonzero()[:, 0]):
            names = some(ids.names(alone))
            tell(f"{len(alone):,} columns or nodes of the values are in no edge: {names}.")
        edges = edge_set(rows, table.name, len(ids), self.directed, reverse=False)
        return Graph(num_nodes=len(ids), **edges | {"edge_type": None})


def _from_matrix(name: str, values: Any, rows: Any, columns: Any, ids: Ids) -> Graph:
    """Row i, column j is the edge from i to j."""
    if values.shape != (len(ids), len(ids)):
        raise UserError(f"{name} has the shape {values.shape}, but there are {len(ids):,} nodes.")
    entries = scipy.sparse.coo_array(values)
    entries.eliminate_zeros()
    if (entries.data < 0).any():
        raise UserError(f"{name} has negative weights. A weight is a strength from 0 up.")
    source, target = (ids.numbers("", pa.array(each, TEXT)) for each in (rows, columns))
    ends = torch.stack([source[entries.row], target[entries.col]])
    order = (ends[0] * len(ids) + ends[1]).argsort()
    weight = torch.tensor(entries.data).float()[order]
    return Graph(
        None,
        ends[:, order],
        edge_weight=None if (weight == 1).all() else weight,
        num_nodes=len(ids),
    )
