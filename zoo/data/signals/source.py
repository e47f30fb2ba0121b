"""Readings and their graph, before anything is fitted on them."""

from functools import cached_property

import torch
from torch import Tensor

from zoo.data.base import Fitted, Target
from zoo.data.cache import fingerprint, hashed
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.signals.series import Series
from zoo.data.tables import answers
from zoo.data.tables.table import Column
from zoo.errors import UserError, some, unknown
from zoo.graph import Graph

# Months differ in length by a tenth.
_SAME_PACE = 0.15


class Signals:
    def __init__(self, series: Series, graph: Graph) -> None:
        self.series, self.graph = series, graph.replace(n_id=torch.arange(graph.num_nodes))
        self.cells = answers.Columns([(series.table, len(series))])
        text = repr([series.table.text(name).to_pylist() for name in series.table.columns])
        self.identity = fingerprint(graph, series.values, series.clock, series.recording, text)

    @cached_property
    def step_keys(self) -> Tensor:
        """A hash of each step's time and readings."""
        sums = self.series.values.nansum((1, 2), dtype=torch.float64)
        return hashed(sums.numpy()) * 31 + hashed(self.series.clock.numpy())

    def labels(self, columns: list[Column], blanks: list[str] | None, target: Target) -> Labels:
        if not columns:
            raise UserError("Name the column of --data.values to predict with --data.label.")
        return answers.read(self.cells, columns, blanks, target, "steps")

    def channel_numbers(self, wanted: list[str] | None) -> list[int]:
        names = [name.lower() for name in self.series.channels]
        for name in wanted or []:
            if name.lower() not in names:
                raise unknown("channel", name, self.series.channels)
        return [names.index(name.lower()) for name in wanted or names]

    def description(self) -> Fitted:
        series = self.series
        return {
            "ids": series.ids.pack(),
            "channels": series.channels,
            "pace": series.pace,
            "dated": series.dated,
        }

    def refuse_unlike(self, fitted: Fitted) -> None:
        """Refuse readings that are not the like of those that `description` was taken of."""
        series = self.series
        if "channels" not in fitted:
            raise UserError("This model was not trained on signals.")
        before, now = (set(ids.text.to_pylist()) for ids in (Ids.unpack(fitted["ids"]), series.ids))
        if before != now:
            raise UserError(f"Either training or these readings lack {some(sorted(before ^ now))}.")
        if tuple(fitted["channels"]) != series.channels:
            raise UserError(
                f"The model reads {some(fitted['channels'])}, not {some(series.channels)}."
            )
        if fitted["dated"] != series.dated:
            raise UserError("Either training or these readings have no dates. Both need them.")
        if abs(series.pace / fitted["pace"] - 1) > _SAME_PACE:
            raise UserError(f"The model's steps are {fitted['pace']:g} apart, not {series.pace:g}.")
