"""The shape of data that is many graphs."""

from typing import Any

from zoo.data.examples.base import Examples, Question
from zoo.data.examples.graphs import GraphExamples, SetNodeExamples
from zoo.data.examples.splits import SplitRule
from zoo.data.module import DataModule
from zoo.data.problem import Problem
from zoo.data.samplers.plan import Plan
from zoo.data.source import RawSet
from zoo.data.stages import Fitted
from zoo.data.transforms.graph_set import SetTransforms
from zoo.data.transforms.set_structure import SetStructure
from zoo.errors import UserError, unknown
from zoo.graph import Graph
from zoo.options import Count, DropRate, Size

SPLITS = ("public", "random", "kfold", "scaffold", "group")
_EXAMPLES = {"graphs": GraphExamples, "nodes": SetNodeExamples}


class GraphSet(DataModule):
    """Many graphs. A subclass supplies them in `load`.

    Args:
        split: `random` or `kfold` (both stratified), `scaffold` or `group`. By default the data's
            own, or by group if it has groups, by scaffold for molecules, and otherwise random.
        split_index: Which fold, or which random draw.
        val_size: The share of the labelled graphs to validate on.
        test_size: The share to test on, unless there are folds.
        folds: How many folds `kfold` makes.
        structure: Features to add to every node: its `degree`, and `cycles`, its chances of being
            back after a few random steps. By default `cycles`, if no graph has over 1,000 nodes.
            Nodes with no features always get their degree.
        batch_size: How many graphs a training step takes.
    """

    def __init__(
        self,
        *,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate = 0.1,
        test_size: DropRate = 0.1,
        folds: Size = 10,
        structure: list[SetStructure] | SetStructure | None = None,
        batch_size: Size = 64,
    ) -> None:
        super().__init__()
        if split not in (None, *SPLITS):
            raise unknown("split", str(split), SPLITS)
        self.rule = SplitRule(split, split_index, folds, val_size, test_size)
        self.structure = [structure] if isinstance(structure, str) else structure
        self.batching = Plan(batch_size=batch_size)

    def load(self) -> RawSet:
        raise NotImplementedError

    def source_settings(self) -> dict[str, Any]:
        return self.settings_beyond(GraphSet)

    def examples(self, source: RawSet, question: Question) -> Examples:
        if (units := question.units) not in _EXAMPLES:
            raise UserError(f"{self.title} is many graphs; it cannot serve a task on {units}.")
        return _EXAMPLES[units](source, question, self.rule)

    def fit_transforms(self, examples: GraphExamples) -> tuple[SetTransforms, Graph]:
        return SetTransforms.fit(examples.source, examples.training_nodes(), self.structure)

    def load_transforms(self, fitted: Fitted) -> SetTransforms:
        return SetTransforms.load(fitted)

    def summary(self, problem: Problem) -> list[str]:
        graph, count = problem.graph(), int((problem.examples.source.sizes > 0).sum())
        sizes = f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges, counting each direction"
        return [f"The {count:,} graphs have {sizes}.", *super().summary(problem)]
