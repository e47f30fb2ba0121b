"""The baseline that ignores everything."""

from torch import Tensor

from zoo.graph import Graph
from zoo.models.base import Method
from zoo.registry import register


@register
class MeanLabel(Method):
    """Predicts the mean of the training labels, or for classes their shares, whatever the input."""

    targets = frozenset({"nodes", "edges", "graphs"})

    def fit(self, graph: Graph, answers: Tensor) -> None:
        self.add("total", answers.nansum(0))
        self.add("count", answers.isfinite().sum(0))

    def score(self, graph: Graph) -> Tensor:
        if "pair_index" in graph or "target_index" in graph:
            count = graph.get("pair_index", graph.get("target_index")).size(-1)
        else:
            count = graph.get("num_samples") or len(graph.ptr) - 1
        mean = self.state["total"] / self.state["count"].clamp(min=1)
        return mean.to(graph.edge_index.device).expand(count, -1)
