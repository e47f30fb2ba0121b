"""A problem's graphs as one model reads them."""

from dataclasses import dataclass, field

from torch import Tensor

from zoo.data.cache import cached
from zoo.data.samplers.packed import Packed
from zoo.data.samplers.plan import Plan
from zoo.data.samplers.storage import map_structure
from zoo.data.transforms.base import Transforms
from zoo.data.view import WHOLE, GraphAt, View
from zoo.graph import Graph, Needs
from zoo.graph.graph import is_supervision
from zoo.ops import lasting


@dataclass(frozen=True, eq=False)
class Feed:
    """What examples make their batches from."""

    plan: Plan
    transforms: Transforms
    transformed: GraphAt
    _graphs: dict[View, Graph] = field(default_factory=dict, init=False)

    def graph(self, view: View = WHOLE) -> Graph:
        """What a view shows, with what the model prepares of it."""
        if view not in self._graphs:
            with lasting():
                graph = self.transformed(view)
                graph = graph.replace(**_prepared(graph, self.plan.needs))
            is_large = self.plan.sampler or self.plan.sweeps
            self._graphs[view] = map_structure(graph) if is_large else graph
        return self._graphs[view]


def _prepared(graph: Graph, needs: Needs) -> dict[str, Tensor]:
    if (prepare := needs.prepare) is None:
        return {}
    graph = graph.replace(**dict.fromkeys(filter(is_supervision, graph.stored)))

    def compute() -> dict[str, Tensor]:
        if "ptr" in graph and not hasattr(prepare, "is_batchwise"):
            return Packed.of(graph).prepare_each(prepare)
        return prepare(graph)

    return compute() if needs.prepare_key is None else cached(compute, needs.prepare_key, graph)
