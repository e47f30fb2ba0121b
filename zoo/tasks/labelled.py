"""The two kinds of label, for any unit that can have one."""

from typing import Any, Literal

from zoo.errors import UserError
from zoo.graph import GraphInfo
from zoo.tasks.base import Task
from zoo.tasks.objectives import Classes, MultiLabel, Objective, Values


class Classifier(Task):
    target = "classes"

    def make_objective(self, info: GraphInfo) -> Objective:
        if info.num_classes < 2:
            raise UserError(f"Every label is {info.label_names[0]!r}. Two classes are needed.")
        objective = Classes if info.label_kind == "class" else MultiLabel
        return objective(info.num_classes, self.label_smoothing, self.class_weights)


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
        criterion: Literal["mse", "mae", "huber"] = "mse",
        log_targets: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.criterion, self.log_targets = criterion, log_targets

    def make_objective(self, info: GraphInfo) -> Objective:
        return Values(len(info.label_names), self.criterion, self.log_targets)
