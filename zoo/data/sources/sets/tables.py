"""Many graphs from a user's tables."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.answers import split_columns
from zoo.data.cache import fingerprint
from zoo.data.ids import Ids
from zoo.data.sources.graph_set import SPLITS, GraphSet
from zoo.data.sources.reading import ReadsFiles
from zoo.data.sources.sets.graph_table import GraphColumns, TabledSet
from zoo.data.sources.tables.edges import edge_set
from zoo.data.stages import Fitted
from zoo.data.transforms.columns import Kind, encode_columns, fit_columns
from zoo.data.transforms.scaling import side_by_side
from zoo.errors import UserError, some
from zoo.graph import Graph
from zoo.notices import tell
from zoo.ops import dense
from zoo.registry import register
from zoo.tables.names import plain_name, stem
from zoo.tables.options import Columns, listed, texts
from zoo.tables.reading import Readable, content_hash, read_table
from zoo.tables.roles import find_ends, find_id
from zoo.tables.table import Column, Dialect, Table

_REPEATS = ("repeats of an id", "Keep one row for each.")


@dataclass(frozen=True)
class SetLayout:
    """The options of `GraphSetTables` that concern the nodes and the edges."""

    ids: dict[str, Column | None]
    ignore: list[Column]
    kinds: dict[str, Kind]
    directed: bool
    dialect: Dialect


@register
class GraphSetTables(ReadsFiles, GraphSet):
    """Your own graphs, from three tables that share a graph id.

    Unless named here or as `graph`, `node`, `source` and `target`, the ids come first: the graph's,
    and then the node's or the edge's two ends. A node's id need only be unique within its graph.
    The other columns of the nodes and the edges are their features.

    Args:
        graphs: A table with a row for each graph.
        nodes: A table with a row for each node. Without it, the edges name the nodes.
        edges: A table with a row for each edge.
        label: The column of `graphs` to predict, or a list of them. A blank is an unknown label.
        graph_id: The graphs' ids, in all three tables.
        node_id: The nodes' ids.
        source: Where an edge starts.
        target: Where an edge ends.
        graph_features: Columns of `graphs` to use. By default none: most tell of the outcome.
        ignore: Columns of the nodes or the edges that are not to be features.
        kinds: How to encode columns, where the guess is wrong: `{element: category}`.
        unknown_labels: Other texts that mean no label, such as `[NA, "-1"]`.
        directed: Keep the edges' direction, as a feature that tells an edge from its reverse.
        split: `random`, `kfold`, `group`, or a column that says train, val or test.
        group: Graphs with the same value here stay in the same part of the split.
    """

    def __init__(
        self,
        graphs: Readable,
        edges: Readable,
        nodes: Readable | None = None,
        *,
        label: Columns = None,
        graph_id: Column | None = None,
        node_id: Column | None = None,
        source: Column | None = None,
        target: Column | None = None,
        graph_features: Columns = None,
        ignore: Columns = None,
        kinds: dict[str, Kind] | None = None,
        unknown_labels: Columns = None,
        directed: bool = False,
        split: str | None = None,
        group: Column | None = None,
        **kwargs: Any,
    ) -> None:
        column = None if split in SPLITS else split
        super().__init__(split="public" if column else split, **kwargs)
        given = {"graphs": graphs, "nodes": nodes, "edges": edges}
        self.files = {role: file for role, file in given.items() if file is not None}
        self.columns = GraphColumns(
            listed(label), texts(unknown_labels), column, group, listed(graph_features)
        )
        ids = {"graph_id": graph_id, "node_id": node_id, "source": source, "target": target}
        self.layout = SetLayout(ids, listed(ignore), kinds or {}, directed, self.dialect)

    @property
    def title(self) -> str:
        file = self.files["graphs"]
        return file.name.partition(".")[0] if isinstance(file, Path) else "graphs"

    def source_settings(self) -> dict[str, Any]:
        return super().source_settings() | {"split": self.columns.split}

    def load(self) -> "TableSet":
        return TableSet(self.files, self.columns, self.layout)

    def refuse_partial_change(self, changed: Collection[str]) -> None:
        if (old := [role for role in self.files if role not in changed]) and len(old) < len(
            self.files
        ):
            options = " and ".join(f"--data.{role}" for role in old)
            raise UserError(f"New graphs need {options} too, even if those are the run's own.")


class TableSet(TabledSet):
    def __init__(
        self, files: dict[str, Readable], columns: GraphColumns, layout: SetLayout
    ) -> None:
        self.columns, self.layout = columns, layout
        self.identity = fingerprint({role: content_hash(file) for role, file in files.items()})
        named = [str(name) for name in layout.ids.values() if name is not None]
        self.table = read_table(files["graphs"], "graphs", layout.dialect, named + columns.named)
        self.graph_id = self._id_columns(self.table, None)[0]
        self.ids = Ids({"": self.table.filled_ids(self.graph_id, "a graph's id")})
        keys = self.ids.text.dictionary_encode().indices.to_numpy()
        self.table.refuse_repeats(self.graph_id, keys, *_REPEATS)
        tables = {
            role: read_table(file, role, layout.dialect, [*named, self.graph_id], self.ids.includes)
            for role, file in files.items()
            if role != "graphs"
        }
        self.edges, self.nodes = tables["edges"], tables.get("nodes")
        self.edge_ids = self._id_columns(self.edges, self.graph_id, "source", "target")
        self._join()
        if empty := int((self.sizes == 0).sum()):
            tell(f"{empty:,} graphs of {self.table.name} have no nodes, and are left out.")

    def id_names(self) -> list[str]:
        return [self.graph_id]

    def fit(self, training: Tensor) -> Fitted:
        fitted = super().fit(training)
        if self.nodes is not None:
            fitted["nodes"] = self._fit(self.nodes, self.node_ids, training)
        return fitted | {"edges": self._fit(self.edges, self.edge_ids, training[self.ends[:, 0]])}

    def graph(self, columns: Fitted) -> Graph:
        blocks, count = self.graph_features(columns), int(self.sizes.sum())
        if self.nodes is not None:
            blocks += encode_columns(self.nodes, columns.get("nodes", []))
        elif columns.get("nodes"):
            raise UserError("The model was trained with --data.nodes. Give the like again.")
        rows = {"ends": self.ends, "relation": torch.zeros(len(self.ends), dtype=torch.int32)}
        own = encode_columns(self.edges, columns.get("edges", []))
        if (features := side_by_side(own)) is not None:
            rows["features"] = dense(features)
        edges = edge_set(rows, self.edges.name, count, self.layout.directed, reverse=True)
        backward = edges.pop("edge_type")[:, None].float()
        if self.layout.directed:
            edges["edge_attr"] = torch.cat([edges.get("edge_attr", backward[:, :0]), backward], 1)
        return Graph(side_by_side(blocks), num_nodes=count, **edges)

    def _id_columns(self, table: Table, graph_id: str | None, *options: str) -> list[str]:
        """As given; the graph's as in its own table; by a usual name; or else the first."""
        given = [self.layout.ids[option] for option in ("graph_id", *options)]
        found = [None if name is None else table.need(name, "It holds ids.") for name in given]
        if found[0] is None and graph_id is not None and not graph_id.isdigit():
            found[0] = table.find(graph_id)
        if found[0] is None:
            usual = (name for name in table.columns if stem(name) == "graph" and name not in found)
            rest = (
                name
                for name in table.columns
                if name not in found and not table.is_row_number(name)
            )
            found[0] = next(usual, None) or (
                next(rest, None) if options else find_id(table, self._answers(table))
            )
        others = replace(table, columns={k: x for k, x in table.columns.items() if k != found[0]})
        if len(others.columns) < len(options):
            raise UserError(
                f"{table.name} needs a graph's id, and then the {' and the '.join(options)}."
            )
        if len(options) == 2:
            found[1:] = find_ends(others, found[1:])
        elif options and found[1] is None:
            # A node's id may repeat in other graphs, so only its name or its place tells.
            rest = (name for name in others.columns if not table.is_row_number(name))
            usual = (name for name in others.columns if plain_name(name) in ("node", "nodeid"))
            found[1] = next(usual, None) or next(rest, next(iter(others.columns)))
        titles = some(table.title(str(name)) for name in found)
        tell(f"{table.name}: {len(table):,} rows, with their ids in {titles}.")
        return [*map(str, found)]

    def _answers(self, table: Table) -> list[str | None]:
        return [*map(table.find, self.columns.label)]

    def _join(self) -> None:
        """Nodes are numbered by graph and then by id, whatever the order of the rows."""
        graph, *ends = self.edge_ids
        names = [self.edges.filled_ids(column, "both its ends") for column in ends]
        owners = [self._owners(self.edges, graph)] * 2
        if self.nodes is not None:
            self.node_ids = self._id_columns(self.nodes, self.graph_id, "node_id")
            names.append(self.nodes.filled_ids(self.node_ids[1], "a node's id"))
            owners.append(self._owners(self.nodes, self.node_ids[0]))
        distinct = pc.unique(pa.chunked_array(names)).sort()
        keys = [
            owner * len(distinct) + pc.index_in(name, distinct).to_numpy()
            for owner, name in zip(owners, names, strict=True)
        ]
        nodes = np.unique(np.concatenate(keys) if self.nodes is None else keys[2])
        if self.nodes is not None:
            self.nodes.refuse_repeats(self.node_ids[1], keys[2], *_REPEATS)
            for column, key in zip(ends, keys, strict=False):
                if (absent := ~np.isin(key, nodes)).any():
                    what = f"no node of their graph in {self.nodes.name}"
                    raise self.edges.fault(column, absent, what, "Mend them, or add those nodes.")
            self.nodes = self.nodes.take(pa.array(keys[2].argsort()))
        self.ends = torch.from_numpy(nodes.searchsorted(np.stack(keys[:2], 1)))
        self.sizes = torch.from_numpy(
            np.bincount(nodes // len(distinct), minlength=len(self.table))
        )

    def _owners(self, table: Table, column: str) -> Any:
        owners = self.ids.numbers("", table.filled_ids(column, "a graph's id")).numpy()
        if (owners < 0).any():
            remedy = "Mend them, or name the column with --data.graph_id."
            raise table.fault(column, owners < 0, f"no graph of {self.table.name}", remedy)
        return owners

    def _fit(self, table: Table, ids: list[str], training: Tensor) -> list[dict[str, Any]]:
        # A copy of the label beside each node would give it away.
        of_graphs = [self.table.find(name) for name in self.columns.named]
        copies = [name for name in of_graphs if name and not name.isdigit()]
        barred = {*ids, *map(table.find, [*self.layout.ignore, *copies]), *split_columns(table)}
        kinds = {found: kind for n, kind in self.layout.kinds.items() if (found := table.find(n))}
        names = [name for name in table.columns if name not in barred]
        return fit_columns(table.take(pa.array(training.nonzero()[:, 0].numpy())), names, kinds)
