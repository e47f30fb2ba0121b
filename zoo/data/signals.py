"""Readings and their graph, before anything is fitted on them."""

from functools import cached_property

import torch
from torch import Tensor

from zoo.data import answers
from zoo.data.cache import fingerprint, hashed
from zoo.data.labels import Labels
from zoo.data.series import Series
from zoo.data.source import RawData
from zoo.data.stages import Target
from zoo.errors import UserError, unknown
from zoo.graph import Graph
from zoo.tables.table import Column


class Signals(RawData):
    def __init__(
        self, series: Series, graph: Graph, label: list[Column], unknown: list[str] | None
    ) -> None:
        self.label, self.unknown_labels = label, unknown
        self.series, self.graph = series, graph.replace(n_id=torch.arange(graph.num_nodes))
        self.cells = answers.Columns([(series.table, len(series))])
        text = repr([series.table.text(name).to_pylist() for name in series.table.columns])
        self.identity = fingerprint(graph, series.values, series.clock, series.recording, text)

    @cached_property
    def step_keys(self) -> Tensor:
        """A hash of each step's time and readings."""
        sums = self.series.values.nansum((1, 2), dtype=torch.float64)
        return hashed(sums.numpy()) * 31 + hashed(self.series.clock.numpy())

    def read_labels(self, target: Target) -> Labels:
        if not self.label:
            raise UserError("Name the column of --data.values to predict with --data.label.")
        return answers.read(self.cells, self.label, self.unknown_labels, target, "steps")

    def channel_numbers(self, wanted: list[str] | None) -> list[int]:
        names = [name.lower() for name in self.series.channels]
        for name in wanted or []:
            if name.lower() not in names:
                raise unknown("channel", name, self.series.channels)
        return [names.index(name.lower()) for name in wanted or names]
