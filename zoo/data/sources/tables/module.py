"""The data module for a user's own tables."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from zoo.data.ids import as_in_training
from zoo.data.source import RawGraph
from zoo.data.sources.one_graph import SPLITS, OneGraph
from zoo.data.sources.reading import ReadsFiles
from zoo.data.sources.tables.layout import Layout, PerTable
from zoo.data.sources.tables.shared_keys import KeyRule
from zoo.data.sources.tables.source import TableSource
from zoo.data.stages import Fitted
from zoo.data.transforms.columns import Kind
from zoo.errors import UserError
from zoo.options import Fraction, Positive, Size
from zoo.registry import register
from zoo.tables.edge_lists import EdgeFormat
from zoo.tables.options import Columns, listed, texts
from zoo.tables.reading import Readable
from zoo.tables.table import Column

Tables: TypeAlias = Readable | dict[str, Readable] | None  # noqa: UP040 (as Readable)


@register
class GraphTables(ReadsFiles, OneGraph):
    """Your own graph, from files of tables or of graphs, or from DataFrames.

    A column is given by its name, in any case, or by its position: 0 is the first, -1 the last.

    Args:
        edges: A table with a row for each edge. Or several by name, `{'user:buys:item': FILE}`.
        nodes: A table with a row for each node. Or one for each type, `{user: FILE}`.
        node_id: The nodes' ids. By default the column that holds the edges' ends. With several
            tables, a map is allowed.
        source: Where an edge starts. By default found by its name, or else the first that can be.
        target: Where an edge ends. By default found likewise.
        label: The column of the nodes or of the edges to predict, or a list of them. A blank cell
            is an unknown label.
        features: A list of the columns to use, in place of all that are of use. Or a file of
            further features: a table, a `.npy`, `.npz` or `.mtx` matrix, or a JSON map from id to
            active indices. From Python, also an array.
        ignore: Columns that are not to be features.
        kinds: How to encode columns, where the guess is wrong: `{floor: category}`.
        unknown_labels: Other texts that mean no label, such as `[NA, "-1"]`.
        weight: The edges' weights.
        relation: The edges' types.
        edge_features: Numeric columns of the edges.
        time: The time of each edge and, if the node table has this column, of each node.
        node_time: The time of each node, if its column has another name.
        directed: Keep the edges' direction. Their reverses are then a relation of their own.
        reverse_edges: Whether a directed graph gets those reverses.
        unknown_nodes: What to do with edges to ids that the node table lacks. By default such
            nodes are added if that table has no features, and refused if it has.
        split: `random` (stratified), `kfold`, `time`, `group`, or a column that says train, val
            or test. By default `time` if the nodes have times, `group` if `group` is given, and
            otherwise `random`.
        group: Nodes with the same value here stay in the same part of the split.
        shared_key: Link the nodes that have the same value in this column, or in any of a list.
        key_table: A table of ids and keys, where a node has many keys, such as baskets.
        key_match: `normalized` disregards case, accents, spaces and punctuation; `similar` also
            joins near spellings.
        key_similarity: How near, from 0 to 1.
        key_window: Link only rows so close in time: a span such as `7D`, or a number.
        key_within: Link only rows that agree in this column.
        key_min_count: How many keys two nodes must share.
        key_weights: Weigh an edge by how many they share.
        key_cap: Link a row to at most so many later rows with its key.
        links: The edge tables or relations that a task on pairs is about. By default all of them.
        edge_format: Whether the edges are a `list`, an `adjacency` list or a `matrix`, where their
            shape does not show it.
    """

    added_options = ("edge_format",)
    moved_options: ClassVar[dict[str, str]] = {"links": "day_first"}

    def __init__(
        self,
        edges: Tables = None,
        nodes: Tables = None,
        *,
        node_id: PerTable = None,
        source: PerTable = None,
        target: PerTable = None,
        label: Columns = None,
        features: list[Column] | Tables | np.ndarray | dict[str, np.ndarray] = None,
        ignore: Columns = None,
        kinds: dict[str, Kind] | None = None,
        unknown_labels: Columns = None,
        weight: Column | None = None,
        relation: Column | None = None,
        edge_features: Columns = None,
        time: Column | None = None,
        node_time: Column | None = None,
        directed: bool = False,
        reverse_edges: bool = True,
        unknown_nodes: Literal["add", "drop", "refuse"] | None = None,
        split: str | None = None,
        group: Column | None = None,
        shared_key: Columns = None,
        key_table: Readable | None = None,
        key_match: Literal["exact", "normalized", "similar"] = "exact",
        key_similarity: Fraction = 0.8,
        key_window: Positive | str | None = None,
        key_within: Column | None = None,
        key_min_count: Size = 1,
        key_weights: bool = True,
        key_cap: Size = 50,
        links: list[str] | str | None = None,
        edge_format: EdgeFormat | None = None,
        **kwargs: Any,
    ) -> None:
        split_column = None if split in SPLITS else split
        super().__init__(split="public" if split_column else split, **kwargs)
        if split is None and group is not None:
            self.rule = replace(self.rule, name="group")
        if edges is None and shared_key is None and not self.assembly.knn:
            raise UserError(
                "Give --data.edges, or build them with --data.shared_key or --data.knn."
            )
        if isinstance(features, Path) and not features.suffix and not features.exists():
            features = self.arguments["features"] = [*str(features).split(",")]
        self.layout = Layout(
            nodes=_by_name(nodes),
            edges=_by_name(edges),
            feature_files={} if isinstance(features, list) else _by_name(features),
            feature_columns=features if isinstance(features, list) else None,
            node_id=node_id,
            source=source,
            target=target,
            label=listed(label),
            unknown_labels=texts(unknown_labels),
            weight=weight,
            relation=relation,
            time=time,
            node_time=node_time,
            group=group,
            split_column=split_column,
            edge_features=listed(edge_features),
            links=listed(links),
            ignore=listed(ignore),
            kinds=kinds or {},
            directed=directed,
            reverse_edges=reverse_edges,
            unknown_nodes=unknown_nodes,
            shared_keys=listed(shared_key),
            key_table=key_table,
            key_rule=KeyRule(
                key_match,
                key_similarity,
                key_window,
                key_within,
                key_min_count,
                key_cap,
                key_weights,
            ),
            dialect=self.dialect,
            edge_format=edge_format,
            usual_names={},
        )

    @property
    def title(self) -> str:
        first = next(iter([*self.layout.nodes.values(), *self.layout.edges.values()]), None)
        return first.name.partition(".")[0] if isinstance(first, Path) else "tables"

    def load(self) -> TableSource:
        return TableSource(self.layout, self.source_settings())

    def load_like(self, fitted: Fitted) -> RawGraph:
        """With the columns of ids that training found, in whatever order, and the types too."""
        usual, edges = fitted.get("id_columns", {}), self.layout.edges
        if [*edges] == [""] and len(names := [k[6:] for k in usual if k.startswith("edges")]) == 1:
            edges = {names[0]: edges[""]}
        dialect = as_in_training(self.layout.dialect, fitted)
        layout = replace(self.layout, edges=edges, usual_names=usual, dialect=dialect)
        return TableSource(layout, self.source_settings())

    def refuse_partial_change(self, changed: Collection[str]) -> None:
        layout = self.layout
        files = {"edges": layout.edges, "features": layout.feature_files}
        used = [name for name in files if files[name]] + ["key_table"] * (
            layout.key_table is not None
        )
        if "nodes" in changed and (old := [name for name in used if name not in changed]):
            options = " and ".join(f"--data.{name}" for name in old)
            raise UserError(f"New nodes need {options} too, even if those are the run's own.")

    def source_settings(self) -> dict[str, Any]:
        return super().source_settings() | {"split": self.layout.split_column}


def _by_name(tables: Any) -> dict[str, Readable]:
    return {} if tables is None else tables if isinstance(tables, dict) else {"": tables}
