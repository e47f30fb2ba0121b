"""A graph that is described by tables."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data import answers
from zoo.data.asked import PairTable
from zoo.data.cache import cached, fingerprint
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.links import Links
from zoo.data.source import RawGraph
from zoo.data.sources.tables.edge_tables import fit_edges, scale_features, table_edges
from zoo.data.sources.tables.joining import join
from zoo.data.sources.tables.layout import Layout
from zoo.data.sources.tables.links import LinkTables
from zoo.data.sources.tables.nodes import NodeFiles
from zoo.data.stages import Fitted, Stage, Target
from zoo.data.transforms.scaling import side_by_side
from zoo.data.view import View
from zoo.errors import UserError, some
from zoo.graph import Graph
from zoo.tables.identifiers import loosely
from zoo.tables.reading import Readable, content_hash, read_table
from zoo.tables.roles import find_ends
from zoo.tables.table import Table, need_in_any


class TableSource(RawGraph):
    """Reads the node tables, and joins the edge tables to them or takes that from the cache."""

    ids: Ids

    def __init__(self, layout: Layout, settings: dict[str, Any]) -> None:
        self.layout = layout
        files = [layout.nodes, layout.edges, layout.feature_files]
        files += [] if layout.key_table is None else [{"": layout.key_table}]
        self.identity = fingerprint(
            [{k: content_hash(f) for k, f in each.items()} for each in files]
        )
        self.files = {kind: NodeFiles(layout, kind) for kind in layout.node_types}
        self.joined = cached(
            lambda: join(layout, self.files),
            *("edges", self.identity, settings, layout.usual_names, layout.dialect.exact_ids),
        )
        if self.joined["names"] != [*layout.edges]:
            # The edges have turned out to join two types of node.
            edges = dict(zip(self.joined["names"], layout.edges.values(), strict=True))
            self.layout = layout = replace(layout, edges=edges)
            self.files = {kind: NodeFiles(layout, kind) for kind in layout.node_types}
        self.ids, self.order = Ids.unpack(self.joined["ids"]), self.joined["order"]
        self.num_nodes = len(self.ids)
        tables = [table for files in self.files.values() for table in files.tables.values()]
        shares_time = isinstance(layout.time, str) and any(t.find(layout.time) for t in tables)
        self.is_dated = layout.node_time is not None or shares_time
        self.usual_split = "time" if self.is_dated else "random"
        self._refuse_mixed_times(tables)

    def _refuse_mixed_times(self, tables: list[Table]) -> None:
        column = self.layout.time if self.layout.node_time is None else self.layout.node_time
        names = {
            table.name: table.find(column)
            for table in tables
            if self.is_dated and column is not None
        }
        kinds = {record["is_dated"]: record["name"] for record in self.joined["edges"]}
        for table in tables:
            if (name := names.get(table.name)) and table.columns[name].null_count < len(table):
                kinds[table.is_dated(name)] = table.name
        if {True, False} <= kinds.keys():
            raise UserError(
                f"The times of {kinds[True]} are dates or Unix seconds, and those of "
                f"{kinds[False]} are plain numbers, such as a spreadsheet's days or milliseconds. "
                "They cannot be compared. Write them all as dates."
            )

    def for_trained(self, graph: Graph, trained: Ids) -> Graph:
        """A spreadsheet drops leading zeros, after which every known node would pass for new."""
        for kind, ids in self.ids.by_type.items():
            before = trained.by_type.get(kind, ids[:0])[:1000]
            padded = before.filter(pc.match_substring_regex(before, r"^0\d+$"))
            if not len(padded) or pc.any(pc.match_substring_regex(ids, r"^0\d")).as_py():
                continue
            if len(bare := padded.filter(pc.is_in(loosely(padded), ids))):
                columns = some(name for each in self.joined["id_columns"].values() for name in each)
                raise UserError(
                    f"The ids in {columns} have lost their leading zeros: training had "
                    f"{bare[0].as_py()}. Export them again, as text."
                )
        return graph

    def id_names(self) -> list[str]:
        return [names[0] for files in self.files.values() for names in files.id_columns.values()]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Each type's node table, with a row for every node of it."""
        aligned = {kind: self.files[kind].aligned(ids) for kind, ids in self.ids.by_type.items()}
        return {kind: next(iter(found.values())) for kind, found in aligned.items() if found}

    @property
    def has_labels(self) -> bool:
        return bool(self.layout.label)

    def read_labels(self, target: Target) -> Labels:
        if not self.layout.label:
            raise UserError("Name the column to predict with --data.label, in --data.nodes.")
        label, unknown = self.layout.label, self.layout.unknown_labels
        return answers.read(self._node_columns, label, unknown, target, "nodes")

    @cached_property
    def link_tables(self) -> LinkTables:
        return LinkTables(self.layout, self.joined["edges"], self.ids)

    @cached_property
    def links(self) -> Links | None:
        return self.link_tables.links(self.times() if self.is_dated else None)

    def read_link_labels(self, target: Target) -> Labels:
        return self.link_tables.labels(target)

    def link_features(self, columns: Fitted) -> Tensor | None:
        return self.link_tables.features(columns)

    def read_pairs(self, file: Readable, columns: Fitted, features: bool) -> PairTable:
        """Columns are found by the names that the edges have, or else by their order."""
        layout, usual = self.layout, columns["id_columns"]
        named = [name for key in usual if key.startswith("edges") for name in usual[key]]
        named += [str(name) for name in (layout.relation, *layout.edge_features) if name]
        table = read_table(file, "pairs", layout.dialect, named, self.ids.includes)
        options = [
            [str(table.find(name)) for name in names]
            for key, names in usual.items()
            if key.startswith("edges") and all(map(table.find, names)) and not names[0].isdigit()
        ]
        types = next((key[6:].split(":")[::2] for key in usual if key.count(":") == 2), ["", ""])
        ends = options[0] if options else find_ends(table, types=types, is_id=self.ids.includes)
        others = [name for name in table.columns if name not in ends]
        relation = None if layout.relation is None else table.find(layout.relation)
        scaled = None
        if layout.edge_features and features:
            names = [table.need(name, "The model reads it.") for name in layout.edge_features]
            values = torch.from_numpy(np.array([table.numbers(name) for name in names]).T)
            scaled = scale_features(values, columns)
        return PairTable(table, ends, relation or next(iter(others), None), scaled)

    def own_splits(self) -> dict[Stage, Tensor]:
        return self._node_columns.splits(self.layout.split_column)

    def groups(self) -> Tensor:
        column = self.layout.group
        return super().groups() if column is None else self._node_columns.groups(column)

    def times(self) -> Tensor:
        """From the node table, or else each node's first edge. NaN where neither tells."""
        records = [record["rows"] for record in self.joined["edges"] if "time" in record["rows"]]
        if not self.is_dated and not records:
            return super().times()
        first = torch.full((self.num_nodes,), torch.nan, dtype=torch.float64)
        if records:
            ends, times = (torch.cat([rows[key] for rows in records]) for key in ("ends", "time"))
            first.scatter_reduce_(
                0, ends.flatten().long(), times.repeat_interleave(2), "amin", include_self=False
            )
        column = self.layout.time if self.layout.node_time is None else self.layout.node_time
        own = (
            self._node_columns.values(column, Table.times)
            if self.is_dated and column is not None
            else first
        )
        return torch.where(own.isnan(), first, own)

    def fit(self, view: View) -> Fitted:
        layout, present, records = self.layout, self._present(view), self._records(view)
        every = [table for files in self.files.values() for table in files.tables.values()]
        for column in [*(layout.feature_columns or []), *layout.ignore, *layout.kinds]:
            need_in_any(every, column)
        timed = layout.key_table is not None or any("time" in each["rows"] for each in records)
        if layout.time is not None and not timed:
            need_in_any(self.tables.values(), layout.time)
        id_columns = {k: v for files in self.files.values() for k, v in files.id_columns.items()}
        state = {kind: self.files[kind].fit(ids) for kind, ids in self._among(present).items()}
        return {
            "id_columns": id_columns | self.joined["id_columns"],
            "columns": state,
            "featureless": not any(any(files.values()) for files in state.values()),
            **fit_edges(layout, records, present, view.edges_until),
        }

    def graph_at(self, columns: Fitted, view: View) -> Graph:
        if "columns" not in columns:
            raise UserError("This model was not trained on tables. Give data of its own kind.")
        present, state = self._present(view), columns["columns"]
        if list(state) != list(self.files):
            raise UserError(f"The model's node types are {list(state)}, not {list(self.files)}.")
        blocks = []
        for kind, ids in self._among(present).items():
            # Among several types, a constant column tells a node's type.
            marker = [np.ones((len(ids), 1), np.float32)] * (len(self.files) > 1)
            blocks.append(self.files[kind].encode(ids, state[kind]) + marker)
        edges = (self.layout, self._records(view), self.ids, self.tables)
        return Graph(
            side_by_side(*blocks),
            num_nodes=int(present.sum()),
            n_id=present.nonzero()[:, 0],
            node_type=self.ids.types[present] if len(self.files) > 1 else None,
            **table_edges(*edges, present, view.edges_until, columns),
        )

    def _present(self, view: View) -> Tensor:
        if view.nodes_until is None:
            return torch.ones(self.num_nodes, dtype=torch.bool)
        return ~(self.times() > view.nodes_until)

    def _among(self, present: Tensor) -> dict[str, Any]:
        by_type = self.ids.by_type.items()
        return {kind: ids.filter(present[self.ids.span(kind)].numpy()) for kind, ids in by_type}

    def _records(self, view: View) -> Any:
        if view.hidden is None:
            return self.joined["edges"]
        return self.link_tables.without(view.hidden)

    @cached_property
    def _node_columns(self) -> answers.Columns:
        by_type = self.ids.by_type.items()
        return answers.Columns([(self.tables.get(kind), len(ids)) for kind, ids in by_type])
