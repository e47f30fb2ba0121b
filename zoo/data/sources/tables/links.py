"""The rows of the edge tables that a task on pairs is about."""

from functools import cached_property
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data import answers
from zoo.data.ids import Ids, unpack_text
from zoo.data.labels import Labels
from zoo.data.links import Links, Relation
from zoo.data.sources.tables.edge_tables import scale_features
from zoo.data.sources.tables.joining import MASKS
from zoo.data.sources.tables.layout import Layout
from zoo.data.stages import Fitted, Target
from zoo.errors import UserError, unknown
from zoo.tables.table import Table


class LinkTables:
    """Links are numbered table after table, in the order of the rows.

    Args:
        records: The edge tables, as `join` reads them.
    """

    def __init__(self, layout: Layout, records: list[dict[str, Any]], ids: Ids) -> None:
        self.layout, self.records, self.ids = layout, records, ids
        found = {
            name: (
                self._relation(record, spelt),
                {name, record["key"], *record["key"].split(":")[1:2]},
            )
            for record in records
            for name, spelt in zip(record["relations"], record["spelt"], strict=True)
        }
        callings = {name: {each.lower() for each in found[name][1] if each} for name in found}
        wanted = {name.lower() for name in layout.links}
        for name in wanted.difference(*callings.values()):
            raise unknown("edge table or relation", name, set().union(*callings.values()))
        chosen = sorted(name for name in found if not wanted or wanted & callings[name])
        self.relations = tuple(found[name][0] for name in chosen)
        self._numbers = {name: number for number, name in enumerate(chosen)}

    def links(self, node_times: Tensor | None) -> Links | None:
        """An undated link appears with the later of its nodes, if they have times."""
        if not self.relations:
            return None
        ends = self._stacked("ends").T.long()
        time = self._stacked("time", -torch.inf) if self._any_has("time") else None
        if node_times is not None:
            appear = node_times.nan_to_num(-torch.inf, neginf=-torch.inf)[ends].amax(0)
            time = appear if time is None else torch.maximum(time, appear)
        column, part = self.layout.split_column or MASKS, None
        if any(column in record["answers"] for record in self.records):
            part = self._columns(column).values(column, answers.stages).nan_to_num(-1).long()
        relation = torch.cat([each[each >= 0] for each in self._relation_of_row])
        return Links(len(self.ids), ends, relation, self.relations, time, part)

    def labels(self, target: Target) -> Labels:
        layout = self.layout
        if not layout.label:
            raise UserError("Name the column to predict with --data.label, in --data.edges.")
        for column in map(str, layout.label):
            found = [each["answers"][column] for each in self.records if column in each["answers"]]
            if not found:
                raise UserError(f"The edges have no column {column!r} beside their two ends.")
            if any(each["is_input"] for each in found):
                raise UserError(f"{column} is the label, so it cannot be a feature or a relation.")
        columns = self._columns(*map(str, layout.label))
        return answers.read(columns, layout.label, layout.unknown_labels, target, "edges")

    def features(self, fitted: Fitted) -> Tensor | None:
        if not self._any_has("features"):
            return None
        return scale_features(self._stacked("features"), fitted)

    def without(self, hidden: Tensor) -> list[dict[str, Any]]:
        """The records less these links, with `link` to tell the other links from other rows."""
        records, masks = [], [each >= 0 for each in self._relation_of_row]
        parts = hidden.split([int(mask.sum()) for mask in masks])
        for record, is_link, gone in zip(self.records, masks, parts, strict=True):
            kept = ~torch.zeros_like(is_link).masked_scatter(is_link, gone)
            rows = record["rows"] | {"link": is_link}
            records.append(record | {"rows": {name: rows[name][kept] for name in rows}})
        return records

    def _relation(self, record: dict[str, Any], name: str) -> Relation:
        kinds = list(self.ids.by_type)
        source, target = map(kinds.index, self.layout.ends(record["key"]))
        return Relation(name, record["directed"], (source, target) if len(kinds) > 1 else None)

    @cached_property
    def _relation_of_row(self) -> list[Tensor]:
        """For each table; -1 where a row is no link."""
        found = []
        for record in self.records:
            rows = record["rows"]
            numbers = torch.tensor([self._numbers.get(name, -1) for name in record["relations"]])
            found.append(
                numbers[rows["relation"]]
                if "relation" in rows
                else numbers.expand(len(rows["ends"]))
            )
        return found

    def _linking(self) -> list[tuple[dict[str, Any], Tensor]]:
        masks = (each >= 0 for each in self._relation_of_row)
        return [(r, mask) for r, mask in zip(self.records, masks, strict=True) if mask.any()]

    def _any_has(self, name: str) -> bool:
        return any(name in record["rows"] for record, _ in self._linking())

    def _stacked(self, name: str, default: float = torch.nan) -> Tensor:
        return torch.cat(
            [
                record["rows"][name][mask]
                if name in record["rows"]
                else torch.full((int(mask.sum()),), default, dtype=torch.float64)
                for record, mask in self._linking()
            ]
        )

    def _columns(self, *options: str) -> answers.Columns:
        """Each table's columns that these options name, called as the options call them."""
        parts: list[tuple[Table | None, int]] = []
        for record, mask in self._linking():
            table = None
            if found := [name for name in options if name in record["answers"]]:
                places = pa.array(record["origins"]["place"][mask].numpy())
                columns = {
                    n: unpack_text(*record["answers"][n]["text"]).take(places) for n in found
                }
                table = Table(
                    record["name"],
                    columns,
                    record["origins"]["number"][mask].numpy(),
                    self.layout.dialect,
                )
            parts.append((table, int(mask.sum())))
        return answers.Columns(parts)
