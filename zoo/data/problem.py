"""Everything about some data that does not depend on the model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from zoo.data.examples.base import Examples
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.stages import Fitted
from zoo.data.transforms.base import Transforms
from zoo.data.view import WHOLE, View
from zoo.graph import Graph, GraphInfo
from zoo.ops import lasting


@dataclass(frozen=True, eq=False)
class Problem:
    """Examples, and the transforms that make graphs for them. Several models can share one.

    Attributes:
        given: The earlier run's state that the transforms were loaded from, if any.
    """

    examples: Examples
    transforms: Transforms
    given: Fitted | None = None
    graphs: dict[View, Graph] = field(default_factory=dict, repr=False)

    def graph(self, view: View = WHOLE) -> Graph:
        """What a view shows, with its features encoded."""
        if view not in self.graphs:
            with lasting():
                self.graphs[view] = self.transforms.apply(self.examples.source, view)
        return self.graphs[view]

    @cached_property
    def info(self) -> GraphInfo:
        examples, transforms = self.examples, self.transforms
        shown = transforms.describe(self.graph, examples.views)
        return GraphInfo(**shown, **examples.describe(transforms))

    @cached_property
    def fitted(self) -> Fitted:
        """The transforms, as a checkpoint keeps them."""
        return self.given or self.transforms.state_dict()

    def training_labels(self) -> Any:
        return self.examples.training_labels(self.graph)

    def feed(self, asked: Plan) -> Feed:
        """For one model, with the sampler settled."""
        if asked.needs.prepares_in_steps and self.examples.question.split:
            asked = replace(asked, needs=replace(asked.needs, prepare=None))
        return Feed(self.examples.plan(asked, self.graph), self.transforms, self.graph)

    def adopted(self) -> "Problem":
        """For a run that starts from another's transforms, and then trains on this data."""
        transforms = self.transforms.adopted(self.examples.source)
        return replace(self, transforms=transforms, given=transforms.state_dict())
