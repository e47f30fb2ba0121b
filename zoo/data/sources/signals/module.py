"""The data module for signals on a fixed graph."""

from pathlib import Path
from typing import Any

from zoo.data.examples.base import Examples, Question
from zoo.data.examples.splits import SplitRule
from zoo.data.examples.windows import ForecastExamples, WindowExamples, Windowing
from zoo.data.problem import Problem
from zoo.data.samplers.plan import Plan
from zoo.data.signals import Signals
from zoo.data.sources.reading import ReadsFiles
from zoo.data.sources.signals.network import Network
from zoo.data.sources.signals.reading import SignalLayout, read_series
from zoo.data.stages import Fitted
from zoo.data.transforms.signals import SignalTransforms
from zoo.data.view import WHOLE
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.options import Count, DropRate, Size
from zoo.registry import register
from zoo.tables.options import Columns, listed, texts
from zoo.tables.reading import Readable, located
from zoo.tables.table import Column

_EXAMPLES = {"future": ForecastExamples, "graphs": WindowExamples}
_SPLITS = ("time", "subject", "condition")


@register
class SignalTables(ReadsFiles):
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
        source: The column of a list of edges where one starts.
        target: That where it ends.
    """

    added_options = ("source", "target")

    def __init__(
        self,
        values: Readable | dict[str, Readable],
        edges: Readable,
        *,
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
        source: Column | None = None,
        target: Column | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        given = {"subject": subject, "condition": condition}
        keys = {name: key for name, key in given.items() if key is not None}
        split = split or next(iter(keys), "time")
        if split in _SPLITS[1:] and split not in keys:
            raise UserError(f"A split by {split} needs its column. Give --data.{split}.")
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
            list(keys.values()),
            self.label + [split] * (split not in _SPLITS),
            listed(ignore),
            missing,
            self.dialect,
        )
        self.edges, self.weight, self.directed = edges, weight, directed
        self.ends = (source, target)
        self.shape, self.period = Windowing(window, horizon, stride, keys, texts(forecast)), period
        self.rule = SplitRule(split, split_index, val_size=val_size, test_size=test_size)
        self.batching = Plan(batch_size=batch_size)

    @property
    def title(self) -> str:
        file = next(iter(self.layout.files.values()))
        return file.name.partition(".")[0] if isinstance(file, Path) else "signals"

    def load(self) -> Signals:
        network = Network(self.edges, self.ends, self.weight, self.directed, self.dialect)
        series = read_series(self.layout, network.mentions, self.shape.window + self.shape.horizon)
        return Signals(series, network.graph(series.ids), self.label, self.unknown_labels)

    def source_settings(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.spec["init_args"].items() if name != "split_index"
        }

    def examples(self, source: Signals, question: Question) -> Examples:
        if (units := question.units) not in _EXAMPLES:
            raise UserError(f"{self.title} is signals; it cannot serve a task on {units}.")
        return _EXAMPLES[units](source, question, self.rule, self.shape)

    def fit_transforms(self, examples: WindowExamples) -> tuple[SignalTransforms, Graph]:
        training, window = examples.part == 0, self.shape.window
        transforms = SignalTransforms.fit(examples.series, training, window, self.period)
        return transforms, transforms.apply(examples.source, WHOLE)

    def load_transforms(self, fitted: Fitted) -> SignalTransforms:
        return SignalTransforms.load(fitted, self.shape.window)

    def summary(self, problem: Problem) -> list[str]:
        (steps, nodes, channels), graph = self.source.series.values.shape, self.source.graph
        counts = f"{steps:,} steps of {nodes:,} nodes and {channels} channels"
        return [
            f"The signal has {counts}, on {graph.num_edges:,} edges, counting each direction.",
            *super().summary(problem),
        ]
