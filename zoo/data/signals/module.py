"""The data module for signals on a fixed graph."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.data import splits
from zoo.data.base import STAGES, DataModule, Stage, Target
from zoo.data.cache import fingerprint, hashed
from zoo.data.ids import Ids
from zoo.data.signals.network import Network
from zoo.data.signals.reading import SignalLayout, read_series
from zoo.data.signals.series import Series
from zoo.data.signals.split import recording_parts, time_parts, window_ends
from zoo.data.signals.windows import WindowBatches, Windows, cycle_steps, fit_signals
from zoo.data.tables import answers
from zoo.data.tables.cells import Decimal
from zoo.data.tables.options import Columns, listed, texts
from zoo.data.tables.reading import Readable
from zoo.data.tables.table import Column, Dialect
from zoo.errors import UserError, some, unknown
from zoo.graph import Graph, GraphInfo, Needs
from zoo.ops import lasting
from zoo.options import Count, DropRate, Size
from zoo.registry import register

_SPLITS = ("time", "subject", "condition")


class Signals:
    """The readings and their graph."""

    def __init__(self, series: Series, graph: Graph) -> None:
        self.series, self.graph = series, graph.replace(n_id=torch.arange(graph.num_nodes))
        cells = [series.table.text(name).to_pylist() for name in series.table.columns]
        self.identity = fingerprint(
            graph, series.values, series.clock, series.recording, repr(cells)
        )


@register
class SignalTables(DataModule):
    """Readings that change over time on a fixed graph, such as traffic, sensors or skeletons.

    Args:
        values: A wide table, with a row for each step and a column for each node; several of those
            by channel, `{speed: FILE, flow: FILE}`; or a long one, with a row for each node and step.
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
        separator: What stands between cells, if not a comma, semicolon, tab or bar.
        encoding: Of the files, such as `cp1252` or `utf-16`.
        decimal: The decimal mark, where `1,234` could be read in two ways.
        day_first: Whether `01/02/2024` is in February.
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
        self.label, self.unknown_labels = listed(label), texts(unknown_labels)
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
        self.window, self.horizon, self.stride, self.period = window, horizon, stride, period
        self.forecast, self.split_index = texts(forecast), split_index
        self.sizes, self.batch_size = (val_size, test_size), batch_size
        # The ends of the windows to predict for.
        self.selected: Tensor | None = None

    @property
    def title(self) -> str:
        file = next(iter(self.layout.files.values()))
        return file.name.partition(".")[0] if isinstance(file, Path) else "signals"

    @cached_property
    def source(self) -> Signals:
        network = Network(self.edges, self.weight, self.directed, self.layout.dialect)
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
        self.ahead, self.answers, facts = self.horizon * (units == "future"), None, {}
        if units == "future":
            self.answers = channels = self._forecast_channels()
            facts = {
                "label_kind": "value",
                "label_names": tuple(series.channels[c] for c in channels),
            }
            facts["forecast_channels"] = tuple(channels)
            known = series.values[:, :, channels].isfinite().flatten(1).any(1)
        elif split and target is not None:
            if not self.label:
                raise UserError("Name the column of --data.values to predict with --data.label.")
            labels = answers.read(
                self._cells, self.label, self.unknown_labels, target, "steps"
            ).numbered_as(classes)
            self.answers, known = labels.values, labels.known
            facts = {"label_kind": labels.kind, "label_names": labels.names}
        if split:
            self._split(known)
        if not self.fitted:
            self.fitted["signals"] = fit_signals(series, self.part == 0, self.period)
            self.fitted |= {
                "ids": series.ids.pack(),
                "channels": series.channels,
                "pace": series.pace,
            }
        self._refuse_other_signals()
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
        self.refuse_devices("Several devices do not yet share a signal.")
        graph, device = (
            self.source.graph,
            self.trainer.strategy.root_device if self.trainer else "cpu",
        )
        if needs != self._needs or self.windows.values.device != device:
            with lasting():
                prepared = graph.replace(**(needs.prepare(graph) if needs.prepare else {}))
                self.windows.move(prepared.to(device))
            self._needs = needs

    def train_dataloader(self) -> WindowBatches:
        return self._loader("train")

    def val_dataloader(self) -> WindowBatches:
        return self._loader("val")

    def test_dataloader(self) -> WindowBatches:
        return self._loader("test")

    def predict_dataloader(self) -> WindowBatches:
        return WindowBatches(self.windows, self.to_predict(), None, self.batch_size, training=False)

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
        return (
            self.answers[self.parts["train"] - 1]
            if isinstance(self.answers, Tensor)
            else self.fitted["signals"]["spread"][:, self.answers]
        )

    def supervised(self) -> dict[str, Any]:
        steps = {
            stage: self._step_keys[self.part == n].unique() for n, stage in enumerate(STAGES[:2])
        }
        return {"units": "steps", "steps": steps}

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        for used, held_out in (
            (("train", 1), ("train", 2), ("val", 2)) if "steps" in earlier else ()
        ):
            # Steps at which nothing was read, or nothing moved, can be alike by chance.
            seen = torch.isin(self._step_keys[self.part == held_out], earlier["steps"][used])
            if (
                seen
                & ~torch.isin(
                    self._step_keys[self.part == held_out],
                    self._step_keys[self.part == STAGES.index(used)],
                )
            ).any():
                raise UserError(
                    f"Some {STAGES[held_out]} steps were in the {used} period of the run that made "
                    "these weights, so their score would be too good. Use that run's split."
                )

    def has_fitted_nodes(self) -> bool:
        return True

    @property
    def _cells(self) -> answers.Columns:
        return answers.Columns([(self.source.series.table, len(self.source.series))])

    @cached_property
    def _step_keys(self) -> Tensor:
        series = self.source.series
        return hashed(series.values.double().nansum((1, 2)).numpy()) * 31 + hashed(
            series.clock.numpy()
        )

    def _forecast_channels(self) -> list[int]:
        names = [name.lower() for name in self.source.series.channels]
        for name in self.forecast or []:
            if name.lower() not in names:
                raise unknown("channel", name, self.source.series.channels)
        return [names.index(name.lower()) for name in self.forecast or names]

    def _split(self, known: Tensor) -> None:
        series = self.source.series
        if self.split == "time":
            if self.split_index:
                raise UserError("There is one split by time. Leave out split_index.")
            self.part = time_parts(series, *self.sizes)
        elif self.split in self.keys:
            groups = self._cells.groups(self.keys[self.split])
            self.part = recording_parts(series, groups, *self.sizes, self.split_index, self.split)
        else:
            self.part = self._cells.values(self.split, answers.stages).long()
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

    def _refuse_other_signals(self) -> None:
        series, fitted = self.source.series, self.fitted
        if "signals" not in fitted:
            raise UserError("This model was not trained on signals.")
        before, now = (set(ids.text.to_pylist()) for ids in (Ids.unpack(fitted["ids"]), series.ids))
        if before != now:
            raise UserError(
                f"These nodes are in the training data or here, not both: {some(sorted(before ^ now))}."
            )
        if tuple(fitted["channels"]) != series.channels:
            raise UserError(
                f"The model reads the channels {some(fitted['channels'])}, not {some(series.channels)}."
            )
        if abs(series.pace / fitted["pace"] - 1) > 0.15:
            raise UserError(
                f"The model's steps are {fitted['pace']:g} apart, but these are {series.pace:g}."
            )

    def _loader(self, stage: Stage) -> WindowBatches:
        return WindowBatches(
            self.windows, self.parts[stage], self.answers, self.batch_size, stage == "train"
        )
