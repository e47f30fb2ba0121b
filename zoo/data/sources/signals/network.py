"""Reads the fixed graph: a list of edges or an adjacency matrix."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from zoo.data.ids import Ids
from zoo.data.sources.tables.edges import edge_set
from zoo.errors import UserError, some
from zoo.graph import Graph
from zoo.notices import tell, unsaid
from zoo.tables.cells import TEXT
from zoo.tables.edge_lists import only_edges, read_edges
from zoo.tables.header import names_ends
from zoo.tables.lines import with_first_row_as_header
from zoo.tables.matrices import is_array, read_matrix
from zoo.tables.reading import Readable, read_table
from zoo.tables.roles import find_ends
from zoo.tables.table import Column, Dialect, Table


class Network:
    """A square table with a row for each node is a matrix. Anything else is a list of edges."""

    def __init__(
        self,
        file: Readable,
        ends: Sequence[Column | None],
        weight: Column | None,
        directed: bool,
        dialect: Dialect,
    ) -> None:
        self.ends, self.weight, self.directed = ends, weight, directed
        self.matrix = read_matrix(file) if isinstance(file, Path) and is_array(file) else None
        if self.matrix is None:
            self.file, self.table = file, read_table(file, "edges", replace(dialect, header=False))
            leading = [self.table.ids(column) for column in [*self.table.columns][:4]]
            self._mentioned = set(pc.unique(pa.chunked_array(leading)).to_pylist())

    def mentions(self, text: str) -> bool:
        return self.matrix is None and text in self._mentioned

    def graph(self, ids: Ids) -> Graph:
        if self.matrix is not None:
            return _from_matrix(self.matrix.name, self.matrix.values, ids.given, ids.given, ids)
        table, nodes = self.table, len(ids)
        if not len(table):
            return self._edge_list(table, ids)
        first = [table.ids(column, slice(1))[0].as_py() for column in table.columns]
        is_square = {len(table), len(first)} <= {nodes, nodes + 1}
        # With three nodes or fewer, a list can have the same shape.
        second = table.text([*table.columns][min(1, len(first) - 1)])[1:].drop_null().to_pylist()
        is_list = nodes <= 3 and second and all(map(ids.includes, second))
        if (
            is_square
            and not is_list
            and not names_ends(first if table.is_headless else [*table.columns])
        ):
            return self._table_matrix(table, ids)
        if len(first) > 8 and abs(len(first) - len(table)) <= 1:
            raise UserError(
                f"{table.name} is a matrix of {len(table):,} rows, for {nodes:,} nodes."
            )
        with unsaid():
            listed = (
                read_edges(self.file, table.dialect, head_only=True)
                if table.is_headless and len(first) > 2
                else table
            )
        if table.is_headless and not listed.is_headless:
            # An adjacency list.
            return self._edge_list(read_edges(self.file, table.dialect), ids)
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
        others = [name for name in table.columns if name != weight]
        own = [None if name is None else table.need(name, "It is an end.") for name in self.ends]
        columns = find_ends(table, own, [weight], is_id=ids.includes)
        table, (source, target) = (
            only_edges(table, columns, ids.includes),
            map(table.title, columns),
        )
        tell(f"{table.name}: {len(table):,} rows of edges, from {source} to {target}.")
        ends = torch.stack(
            [ids.numbers("", table.filled_ids(each, "both its ends")) for each in columns], 1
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
