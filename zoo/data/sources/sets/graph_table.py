"""The table with a row for each graph: its label, its part of the split, and its own features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from zoo.data import answers
from zoo.data.labels import Labels
from zoo.data.source import RawSet
from zoo.data.stages import Fitted, Stage, Target
from zoo.data.transforms.columns import encode_columns, fit_columns
from zoo.errors import UserError
from zoo.tables.table import Column, Table


@dataclass(frozen=True)
class GraphColumns:
    """What the user has said of that table's columns."""

    label: list[Column]
    unknown_labels: list[str] | None
    split: str | None
    group: Column | None
    features: list[Column]

    @property
    def named(self) -> list[str]:
        names = [*self.label, self.split, self.group, *self.features]
        return [str(name) for name in names if name is not None]


class TabledSet(RawSet):
    """Graphs that are the rows of `table`, in its order."""

    table: Table
    columns: GraphColumns
    split_without_groups = "random"

    def read_labels(self, target: Target) -> Labels:
        if not self.columns.label:
            raise UserError(f"Name the column of {self.table.name} to predict with --data.label.")
        label, unknown = self.columns.label, self.columns.unknown_labels
        return answers.read(self._cells, label, unknown, target, "graphs")

    def own_splits(self) -> dict[Stage, Tensor]:
        return self._cells.splits(self.columns.split)

    @property
    def usual_split(self) -> str:  # type: ignore[override]
        return "group" if self.columns.group is not None else self.split_without_groups

    def groups(self) -> Tensor:
        column = self.columns.group
        return super().groups() if column is None else self._cells.groups(column)

    def fit(self, training: Tensor) -> Fitted:
        table, owner = self.table, torch.repeat_interleave(self.sizes)
        names = [table.need(name, "See --data.graph_features.") for name in self.columns.features]
        rows = table.take(pa.array(owner[training].unique().numpy()))
        return {"graph_columns": fit_columns(rows, names, {})}

    def graph_features(self, columns: Fitted) -> list[Any]:
        """Blocks with a row for each node, which repeats its graph's features."""
        table, owner = self.table, torch.repeat_interleave(self.sizes)
        states = columns.get("graph_columns", [])
        labels = set(map(table.find, self.columns.label)) if self.columns.features else set()
        for name in labels & {state["name"] for state in states}:
            raise UserError(f"{name} is the label, so it cannot be a feature.")
        return [block[owner.numpy()] for block in encode_columns(table, states)]

    @property
    def _cells(self) -> answers.Columns:
        """The row of a graph that could not be read, such as a row of totals, is blank."""
        rows = pa.array(np.arange(len(self.table)), mask=(self.sizes == 0).numpy())
        return answers.Columns([(self.table.take(rows), len(self.table))])
