"""The data module for signals on a fixed graph."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.data import splits
from zoo.data.base import STAGES, DataModule, Stage, Target
from zoo.data.batches import Batches
from zoo.data.cache import fingerprint, with_prepared
from zoo.data.signals.network import Network
from zoo.data.signals.reading import SignalLayout, read_series
from zoo.data.signals.source import Signals
from zoo.data.signals.split import recording_parts, time_parts, window_ends
from zoo.data.signals.windows import Windows, cycle_steps, fit_signals, window_batches
from zoo.data.tables import answers
from zoo.data.tables.cells import Decimal
from zoo.data.tables.options import Columns, listed, texts
from zoo.data.tables.reading import Readable, located
from zoo.data.tables.table import Column, Dialect
from zoo.errors import UserError
from zoo.graph import GraphInfo, Needs
from zoo.ops import lasting
from zoo.options import Count, DropRate, Size
from zoo.registry import register

_SPLITS = ("time", "subject", "condition")


@register
class SignalTables(DataModule):
    """Readings that change over time on a fixed graph, such as traffic, sensors or skeletons.

    A relative path that is not in the working folder is looked for in the data folder.

    Args:
        values: A wide table, with a row for each step and a column for each node; several of those
            by channel, `{speed: FILE, flow: FILE}`; or a long one, with a row for each reading.
            Or a `.npy` or `.npz` array of steps, nodes and perhaps channels.
        edges: A list of edges between those nodes, or an adjacency matrix. A matrix with no ids
            follows the order in which `values` first gives the nodes.
        window: How many steps a model reads.
        horizon: How many it forecasts.
        stride: Take only every so many windows.
        time: The column of times. By default one of dates, or one named like `time` or `step`. With
            none, each row is a step.
        node: The column of nodes, which makes the table a long one. By default one named like
            `node` or `sensor`.
        channels: The columns of a long table to read. By default all the others.
        forecast: The channels to forecast. By default all.
        period: How many steps the signal's main cycle has. By default a day's, if there are dates.
        missing: A value that means no reading, such as 0. A blank always does.
        label: For a task on whole graphs, the column to predict: a window takes its last step's.
        unknown_labels: Other texts that mean no label, such as `[NA, "-1"]`.
        subject: A column that tells recordings apart. No window spans two.
        condition: Another such column.
        ignore: Columns that are no readings.
        weight: The column of a list of edges that holds their strengths. By default `weight`.
        directed: Keep the direction of a list of edges. A matrix always does.
        split: By `time`, `subject` or `condition`, or a column that says train, val or test. By
            default by subject if one is named, else by condition if one is, and else by time.
        split_index: Which random draw of subjects or conditions.
        val_size: The share to validate on.
        test_size: The share to test on.
        batch_size: How many windows a step takes.
        header: Whether `values` has a header, where that cannot be seen.
        separator: What stands between cells, where that cannot be seen.
        encoding: Of the files, such as `cp1252` or `utf-16`.
        decimal: The decimal mark, where `1,234` could be read in two ways.
        day_first: Whether `01/02/2024` is in February.
        source: The column of a list of edges where one starts.
        target: That where it ends.
    """

    def __init__(
        self,
        values: Readable | dict[str, Readable],
        edges: Readable,
        window: Size = 12,
        horizon: Size = 3,
        stride: Size = 1,
        time: Column | None = None,
        node: Column | None = None,
        channels: Columns = None,
        forecast: Columns = None,
        period: Size | None = None,
        missing: float | None = None,
        label: Columns = None,
        unknown_labels: Columns = None,
        subject: Column | None = None,
        condition: Column | None = None,
        ignore: Columns = None,
        weight: Column | None = None,
        directed: bool = False,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate = 0.1,
        test_size: DropRate = 0.2,
        batch_size: Size = 32,
        header: bool | None = None,
        separator: str | None = None,
        encoding: str = "utf-8",
        decimal: Decimal | None = None,
        day_first: bool | None = None,
        source: Column | None = None,
        target: Column | None = None,
    ) -> None:
        super().__init__()
        self.keys = {
            name: key
            for name, key in (("subject", subject), ("condition", condition))
            if key is not None
        }
        self.split = split or next(iter(self.keys), "time")
        if self.split in _SPLITS[1:] and self.split not in self.keys:
            raise UserError(f"A split by {self.split} needs its column. Give --data.{self.split}.")
        values = (
            {k: located(v) for k, v in values.items()}
            if isinstance(values, dict)
            else located(values)
        )
        edges = located(edges)
        self.arguments.update(values=values, edges=edges)
        self.label: list[Column] = listed(label)
        self.unknown_labels = texts(unknown_labels)
        self.layout = SignalLayout(
            values if isinstance(values, dict) else {"": values},
            time,
            node,
            listed(channels),
            list(self.keys.values()),
            self.label + [self.split] * (self.split not in _SPLITS),
            listed(ignore),
            missing,
            Dialect(header, separator, encoding, decimal, day_first),
        )
        self.edges, self.weight, self.directed = edges, weight, directed
        self.ends = (source, target)
        self.window, self.horizon, self.stride, self.period = window, horizon, stride, period
        self.forecast, self.split_index = texts(forecast), split_index
        self.sizes, self.batch_size = (val_size, test_size), batch_size
        # A label for each step, or the channels to forecast.
        self.answers: Tensor | list[int] | None = None

    @property
    def title(self) -> str:
        file = next(iter(self.layout.files.values()))
        return file.name.partition(".")[0] if isinstance(file, Path) else "signals"

    @cached_property
    def source(self) -> Signals:
        network = Network(self.edges, self.ends, self.weight, self.directed, self.layout.dialect)
        series = read_series(self.layout, network.mentions, self.window + self.horizon)
        return Signals(series, network.graph(series.ids))

    def source_settings(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.spec["init_args"].items() if name != "split_index"
        }

    def bind_anew(
        self, units: str, target: Target | None, classes: tuple[str, ...], split: bool
    ) -> GraphInfo:
        if units not in ("future", "graphs"):
            raise UserError(f"{self.title} is signals; it cannot serve a task on {units}.")
        series, graph = self.source.series, self.source.graph
        self.ahead = self.horizon if units == "future" else 0
        facts: dict[str, Any] = {}
        if self.ahead:
            self.answers = channels = self.source.channel_numbers(self.forecast)
            names = tuple(series.channels[number] for number in channels)
            facts = {"label_kind": "value", "label_names": names}
            facts["forecast_channels"] = tuple(channels)
            known = series.values[:, :, channels].isfinite().flatten(1).any(1)
        elif split and target is not None:
            labels = self.source.labels(self.label, self.unknown_labels, target).numbered_as(
                classes
            )
            labels.refuse_blank()
            self.answers, known = labels.values, labels.known
            facts = {"label_kind": labels.kind, "label_names": labels.names}
        if split:
            self._split(known)
        if not self.fitted:
            self.fitted["signals"] = fit_signals(series, self.part == 0, self.period)
            self.fitted |= self.source.description()
        self.source.refuse_unlike(self.fitted)
        with lasting():
            self.windows = Windows(graph, series, self.fitted["signals"], self.window, self.horizon)
        self._needs: Needs | None = None
        return GraphInfo(
            self.windows.width,
            graph.num_nodes,
            weighted=graph.edge_weight is not None,
            window=self.window,
            horizon=self.ahead,
            num_channels=len(series.channels),
            num_time_features=self.windows.clock.size(1),
            period=cycle_steps(series, self.fitted["signals"]),
            **facts,
        )

    def plan(self, needs: Needs) -> None:
        self.refuse_shared_method(needs)
        if needs != self._needs or self.windows.values.device != self.device:
            with lasting():
                self.windows.move(with_prepared(self.source.graph, needs), self.device)
            self._needs = needs

    def predict_dataloader(self) -> Batches:
        return window_batches(
            self.windows, self.to_predict(), None, self.batch_size, training=False
        )

    def to_predict(self) -> Tensor:
        """The end of each recording for a forecast, and otherwise of every window."""
        series = self.source.series
        ends = window_ends(
            series,
            torch.zeros_like(series.recording),
            self.window,
            0,
            1 if self.ahead else self.stride,
        )
        ends = ends[torch.isin(ends, series.ends)] if self.ahead else ends
        if len(ends) < (len(series.ends) if self.ahead else 1):
            raise UserError(f"The model reads {self.window} steps, which a recording here lacks.")
        return ends

    def training_labels(self) -> Tensor:
        """For a forecast, each node's spread in each channel to forecast."""
        if isinstance(self.answers, Tensor):
            return self.answers[self.parts["train"] - 1]
        spread: Tensor = self.fitted["signals"]["spread"]
        return spread[:, self.answers]

    def summary(self) -> list[str]:
        (steps, nodes, channels), graph = self.source.series.values.shape, self.source.graph
        counts = f"{steps:,} steps of {nodes:,} nodes and {channels} channels"
        return [
            f"The signal has {counts}, on {graph.num_edges:,} edges, counting each direction.",
            *self.split_summary(self.parts),
        ]

    def supervised(self) -> dict[str, Any]:
        return {"units": "steps", "steps": self._step_keys(STAGES[:2])}

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        keys = self._step_keys(STAGES)
        for used, held_out in itertools.combinations(STAGES, 2) if "steps" in earlier else ():
            seen = keys[held_out][torch.isin(keys[held_out], earlier["steps"][used])]
            # Two recordings can have a step alike by chance. Then this split has it twice too.
            if not torch.isin(seen, keys[used]).all():
                raise UserError(
                    f"Some {held_out} steps were in the {used} period of the run that made these "
                    "weights, so their score would be too good. Use that run's split."
                )

    def has_fitted_nodes(self) -> bool:
        return True

    def _step_keys(self, stages: tuple[Stage, ...]) -> dict[Stage, Tensor]:
        keys = self.source.step_keys
        return {stage: keys[self.part == STAGES.index(stage)].unique() for stage in stages}

    def _split(self, known: Tensor) -> None:
        series = self.source.series
        if self.split == "time":
            if self.split_index:
                raise UserError("There is one split by time. Leave out split_index.")
            self.part = time_parts(series, *self.sizes)
        elif self.split in self.keys:
            groups = self.source.cells.groups(self.keys[self.split])
            self.part = recording_parts(series, groups, *self.sizes, self.split_index, self.split)
        else:
            self.part = self.source.cells.values(self.split, answers.stages).long()
        ends = window_ends(series, self.part, self.window, self.ahead, self.stride)
        scored = known.float().cumsum(0)
        last = ends + self.ahead - 1
        ends = ends[scored[last] > scored[ends - 1] if self.ahead else known[last]]
        stage = self.part[ends + self.ahead - 1]
        self.parts: splits.Split = {name: ends[stage == n] for n, name in enumerate(STAGES)}
        for name in STAGES:
            if not len(self.parts[name]):
                raise UserError(
                    f"The split leaves no window of {self.window + self.ahead} steps, of the "
                    f"{len(series):,}, for {name}. Give more readings, or shorten the window."
                )
        self.fingerprint = fingerprint(self.source.identity, self.parts, self.ahead, self.answers)

    def batches(self, stage: Stage) -> Batches:
        return window_batches(
            self.windows, self.parts[stage], self.answers, self.batch_size, stage == "train"
        )
