"""Windows of signals as examples. A window's row is its end: the first step after it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data import answers
from zoo.data.cache import fingerprint
from zoo.data.examples import leaks
from zoo.data.examples.base import Examples, Question
from zoo.data.examples.selection import Selection
from zoo.data.examples.splits import SplitRule
from zoo.data.examples.window_splits import recording_parts, time_parts, window_ends
from zoo.data.labels import Labels
from zoo.data.samplers.batches import Batches, Chunks
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.windows import Windows
from zoo.data.signals import Signals
from zoo.data.stages import STAGES, Split, Stage
from zoo.data.transforms.base import Transforms
from zoo.data.view import WHOLE, GraphAt
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.tables.table import Column


@dataclass(frozen=True)
class Windowing:
    """The options of `SignalTables` that shape the examples.

    Attributes:
        keys: The columns that tell recordings apart, under `subject` and `condition`.
    """

    window: int
    horizon: int
    stride: int
    keys: dict[str, Column]
    forecast: list[str] | None


class WindowExamples(Examples):
    """Each window has its last step's label.

    Attributes:
        part: 0, 1 or 2 for each step.
        ahead: How many steps after a window are its targets.
    """

    what = "windows"
    options = ()
    leak_remedy = "Use that run's split."
    source: Signals
    ahead = 0

    def __init__(
        self, source: Signals, question: Question, rule: SplitRule, shape: Windowing
    ) -> None:
        super().__init__(source, question)
        self.shape, self.series = shape, source.series
        if question.split:
            self.part = self._step_parts(rule)
            known, answers = self.read_answers()
            ends = window_ends(self.series, self.part, shape.window, self.ahead, shape.stride)
            scored, last = known.float().cumsum(0), ends + self.ahead - 1
            ends = ends[scored[last] > scored[ends - 1] if self.ahead else known[last]]
            stage = self.part[ends + self.ahead - 1]
            self.parts = {name: ends[stage == number] for number, name in enumerate(STAGES)}
            for name in [name for name in STAGES if not len(self.parts[name])]:
                raise UserError(
                    f"The split leaves no window of {shape.window + self.ahead} steps, of the "
                    f"{len(self.series):,}, for {name}. Give more readings, or shorten the window."
                )
            self.fingerprint = fingerprint(source.identity, self.parts, self.ahead, answers)

    def read_answers(self) -> tuple[Tensor, Any]:
        """Which steps have something to predict, and what that is."""
        assert self.question.target is not None
        steps = self.source.read_labels(self.question.target).numbered_as(self.question.classes)
        steps.refuse_blank()
        # No window ends before the first step, so the row that is put there is never read.
        self.labels = Labels(torch.cat([steps.values[:1], steps.values]), steps.kind, steps.names)
        return steps.known, steps.values

    def answers(self, windows: Windows, ends: Tensor) -> Tensor:
        assert self.labels is not None
        return self.labels.values[ends]

    def windows(self, feed: Feed) -> Windows:
        return Windows(feed.graph(), self.shape.window, self.shape.horizon, feed.plan.device)

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        windows = self.windows(feed)

        def batch(ends: Tensor) -> Graph:
            cut = windows.batch(ends)
            cut["y"] = self.answers(windows, ends)
            return cut

        return Chunks(self.parts[stage], feed.plan.batch_size or 1, batch, stage == "train")

    def batches_of(self, rows: Tensor, feed: Feed) -> Iterable[Graph]:
        return Chunks(rows, feed.plan.batch_size or 1, self.windows(feed).batch)

    def record(self) -> dict[str, Any]:
        keys = self._step_keys()
        return {"units": "steps", "steps": {stage: keys[stage].unique() for stage in STAGES[:2]}}

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        # Two recordings can have a step alike by chance. Then this split has it twice too.
        keys = leaks.first_seen(self._step_keys())
        return (keys, earlier["steps"]) if "steps" in earlier else None

    def select(self, selection: Selection, transforms: Transforms) -> Tensor:
        return self._whole_windows(self.shape.stride, at_least=1)

    def names(self, rows: Tensor) -> dict[str, pa.Array]:
        times = self.series.times(rows - 1, torch.zeros_like(rows))
        return {"time": times, **self._recording(rows)}

    def _whole_windows(self, stride: int, at_least: int, among: Tensor | None = None) -> Tensor:
        window = self.shape.window
        ends = window_ends(self.series, torch.zeros_like(self.series.recording), window, 0, stride)
        ends = ends if among is None else ends[torch.isin(ends, among)]
        if len(ends) < at_least:
            raise UserError(f"The model reads {window} steps, which a recording here lacks.")
        return ends

    def _recording(self, ends: Tensor) -> dict[str, pa.Array]:
        """From each recording's last row, since a step in a gap has none."""
        table, rows = self.series.table, (self.series.ends - 1)[self.series.recording[ends - 1]]
        keys = self.shape.keys.items()
        return {name: table.text(table.need(key, "")).take(rows.numpy()) for name, key in keys}

    def _step_keys(self) -> Split:
        return {stage: self.source.step_keys[self.part == n] for n, stage in enumerate(STAGES)}

    def _step_parts(self, rule: SplitRule) -> Tensor:
        name, cells = str(rule.name), self.source.cells
        if name == "time":
            if rule.index:
                raise UserError("There is one split by time. Leave out split_index.")
            return time_parts(self.series, *rule.sizes())
        if name in self.shape.keys:
            groups = cells.groups(self.shape.keys[name])
            return recording_parts(self.series, groups, *rule.sizes(), rule.index, name)
        return cells.values(name, answers.stages).long()


class ForecastExamples(WindowExamples):
    """Each window is followed by the readings to forecast."""

    def __init__(
        self, source: Signals, question: Question, rule: SplitRule, shape: Windowing
    ) -> None:
        self.ahead, self.channels = shape.horizon, source.channel_numbers(shape.forecast)
        super().__init__(source, question, rule, shape)

    def read_answers(self) -> tuple[Tensor, Any]:
        return self.series.values[:, :, self.channels].isfinite().flatten(1).any(1), self.channels

    def answers(self, windows: Windows, ends: Tensor) -> Tensor:
        return windows.future(ends, self.channels)

    def describe(self, transforms: Transforms) -> dict[str, Any]:
        return {
            "label_kind": "value",
            "label_names": tuple(self.series.channels[number] for number in self.channels),
            "forecast_channels": tuple(self.channels),
            "horizon": self.ahead,
        }

    def training_labels(self, graph_at: GraphAt) -> Any:
        """Each node's spread in each channel to forecast."""
        return graph_at(WHOLE).signal_spread[:, self.channels]

    def select(self, selection: Selection, transforms: Transforms) -> Tensor:
        """The end of each recording."""
        return self._whole_windows(1, len(self.series.ends), among=self.series.ends)

    def node_names(self, ends: Tensor, ahead: Tensor) -> dict[str, pa.Array]:
        """For each window, each node in the user's order, and each of these steps ahead."""
        series, counts = self.series, (len(ends), len(ahead))
        which, node, step = torch.cartesian_prod(
            torch.arange(counts[0]), series.ids.given_order, torch.arange(counts[1])
        ).T
        times = series.times((ends - 1).repeat_interleave(counts[1]), ahead.repeat(counts[0]))
        return {
            "id": series.ids.text.take(node.numpy()),
            "time": times.take((which * counts[1] + step).numpy()),
            **({"step": pa.array(ahead[step].numpy())} if ahead.any() else {}),
            **self._recording(ends[which]),
        }
