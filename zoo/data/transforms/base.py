"""What the transforms of every shape of data offer."""

from dataclasses import replace
from typing import Any, Self

from zoo.data.ids import Ids
from zoo.data.stages import Fitted, Stage
from zoo.data.view import GraphAt, View
from zoo.graph import Graph


class Transforms:
    """Fitted once, on what training may see, and then never changed.

    Attributes:
        columns: How the source encodes its own columns.
    """

    columns: Fitted

    def apply(self, source: Any, view: View) -> Graph:
        """What a view of the source shows, as a model reads it."""
        raise NotImplementedError

    def state_dict(self) -> Fitted:
        raise NotImplementedError

    def describe(self, graph_at: GraphAt, views: dict[Stage, View]) -> dict[str, Any]:
        """The fields of `GraphInfo` that the transformed graphs show."""
        raise NotImplementedError

    def trained_ids(self) -> Ids | None:
        """The nodes of the data that the model was last trained on, if they have ids."""
        return None

    def knows_nodes(self, source: Any) -> bool:
        """Whether the source's nodes are exactly those."""
        return False

    def extended(self, columns: Fitted) -> Self:
        """With those of these columns' states that it lacks."""
        return replace(self, columns=columns | self.columns) if columns else self  # type: ignore[type-var]

    def adopted(self, source: Any) -> Self:
        """For training that goes on with this source's nodes."""
        return self
