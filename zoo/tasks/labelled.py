"""The two kinds of label, for any unit that can have one."""

from typing import Any

from zoo.errors import UserError
from zoo.graph import GraphInfo
from zoo.tasks.base import Task
from zoo.tasks.losses import LossName
from zoo.tasks.objectives import Classes, MultiLabel, Objective, Values


class Classifier(Task):
    """Learns classes.

    Args:
        criterion: The loss. By default `cross_entropy`.
    """

    added_options = ("criterion",)
    target = "classes"

    def __init__(self, *, criterion: LossName | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if criterion not in (None, "cross_entropy") and (
            self.label_smoothing or self.class_weights
        ):
            raise UserError("label_smoothing and class_weights are options of cross_entropy.")
        self.criterion = criterion

    def make_objective(self, info: GraphInfo) -> Objective:
        if info.num_classes < 2:
            raise UserError(f"Every label is {info.label_names[0]!r}. Two classes are needed.")
        objective = Classes if info.label_kind == "class" else MultiLabel
        return objective(info.num_classes, self.label_smoothing, self.class_weights, self.criterion)


class Regressor(Task):
    """Learns standardised numbers.

    Args:
        criterion: The loss, taken on standardised targets.
        log_targets: Learn the logarithm of targets that span orders of magnitude.
    """

    target = "values"

    def __init__(
        self,
        *,
        criterion: LossName = "mse",
        log_targets: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.criterion, self.log_targets = criterion, log_targets

    def make_objective(self, info: GraphInfo) -> Objective:
        return Values(len(info.label_names), self.criterion, self.log_targets)
