"""What a task supervises in one graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from zoo.data.base import Stage
from zoo.data.batches import Batches
from zoo.data.sampling.plan import Plan
from zoo.data.structure_features import Structure
from zoo.data.view import View
from zoo.graph import Graph

GraphAt = Callable[[View], Graph]


@dataclass(frozen=True)
class SplitRule:
    """The options of `OneGraph` that decide the split."""

    name: str | None
    index: int
    folds: int
    val_size: float | None
    test_size: float | None
    labels_per_class: int | None = None

    def sizes(self, val: float, test: float) -> tuple[float, float]:
        """The shares to validate and to test on: these, unless the user has chosen."""
        return (
            val if self.val_size is None else self.val_size,
            test if self.test_size is None else self.test_size,
        )


class Units:
    """Splits nodes or pairs, batches them, and remembers which of them a run was shown.

    Attributes:
        views: What each stage may see. Transforms are fitted on training's.
        fingerprint: A hash of the raw data, the labels and the split.
        structure: The features to compute from the edges, unless the user names others: for nodes
            that have features of their own, and for nodes that have none.
    """

    views: dict[Stage, View]
    fingerprint = ""
    info: dict[str, Any]
    structure: tuple[list[Structure], list[Structure]]

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """The fields of `GraphInfo` that the graph does not show. Transforms are fitted by now."""
        return self.info

    def training_labels(self, graph_at: GraphAt) -> Tensor:
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """What a run trains and selects on, in tensors and builtins."""
        raise NotImplementedError

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        """Refuse to hold out what the run that made this record was shown."""
        raise NotImplementedError
