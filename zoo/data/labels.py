"""Reads a source's labels as a task wants them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from zoo.data.stages import Target
from zoo.errors import UserError
from zoo.graph import LabelKind

MAX_CLASSES = 100_000


@dataclass(frozen=True)
class Labels:
    """Class numbers with -1 for unknown, or rows of floats with NaN for unknown."""

    values: Tensor
    kind: LabelKind
    names: tuple[str, ...]

    @property
    def known(self) -> Tensor:
        return self.values >= 0 if self.kind == "class" else ~self.values.isnan().all(1)

    @property
    def strata(self) -> Tensor:
        """What a split keeps in balance."""
        return self.values if self.kind == "class" else torch.zeros(len(self.values))

    def refuse_blank(self) -> None:
        if not self.known.any():
            raise UserError("Every label is blank. Fill some in, or check --data.label.")

    def numbered_as(self, classes: tuple[str, ...]) -> "Labels":
        """With a trained model's class numbers, if it knows every class that is here."""
        if self.kind != "class" or not set(self.names) <= set(classes):
            return self
        return self._among(classes)

    def without(self, classes: list[str]) -> "Labels":
        """With these classes taken for unknown."""
        return self._among(tuple(name for name in self.names if name not in classes))

    def _among(self, classes: tuple[str, ...]) -> "Labels":
        numbers = {name: number for number, name in enumerate(classes)}
        renumbered = torch.tensor([*(numbers.get(name, -1) for name in self.names), -1])
        return Labels(renumbered[self.values], "class", classes)


def read_labels(
    labels: Tensor | None, names: tuple[str, ...], count: int, target: Target, units: str = "nodes"
) -> Labels:
    if labels is None or labels.shape[:1] != (count,):
        raise UserError(
            f"This task needs a label for each of the {count} {units}; the data has none."
        )
    table = labels.reshape(count, -1).double()
    if table.isinf().any():
        raise UserError(f"{int(table.isinf().sum())} labels are infinite. Mend or blank them.")
    columns = names or tuple(map(str, range(table.size(1))))
    if target == "values":
        return Labels(table, "value", columns)
    table = table.masked_fill(table < 0, torch.nan)
    known = table[~table.isnan()]
    if (known != known.round()).any() or (table.size(1) > 1 and (known > 1).any()):
        raise UserError("The labels are not classes. For numbers, use a regression task.")
    if table.size(1) > 1:
        return Labels(table.float(), "multilabel", columns)
    classes = len(names) or int(table.nan_to_num(-1).max()) + 1
    if classes > MAX_CLASSES:
        raise UserError(f"The labels have {classes:,} classes; the limit is {MAX_CLASSES:,}.")
    names = names or tuple(map(str, range(classes)))
    return Labels(table[:, 0].nan_to_num(-1).long(), "class", names)
