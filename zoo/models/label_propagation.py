"""The baseline that ignores features."""

from typing import ClassVar

import torch
from torch import Tensor

from zoo import ops
from zoo.graph import Graph, normalized_adjacency
from zoo.models.base import Method
from zoo.options import Fraction, SearchSpace, Size
from zoo.registry import register


@register
class LabelPropagation(Method):
    """Spreads the training labels along the edges (Zhou et al., 2004).

    A node that no label reaches gets the training mean.

    Args:
        steps: How many times to propagate.
        alpha: How much of a label travels on at each step.
    """

    uses = frozenset({"edge_weight"})
    inductive = False
    search_space: ClassVar[SearchSpace] = {"alpha": {"low": 0.5, "high": 0.99}}

    def __init__(self, *, steps: Size = 50, alpha: Fraction = 0.9) -> None:
        super().__init__()
        self.steps, self.alpha = steps, alpha

    def fit(self, graph: Graph, answers: Tensor) -> None:
        self.state = {"nodes": graph.n_id[graph.target_index], "answers": answers}

    def score(self, graph: Graph) -> Tensor:
        matrix = graph.derived(normalized_adjacency)
        nodes, answers = (
            self.state[name].to(matrix.values.device) for name in ("nodes", "answers")
        )
        nodes = torch.searchsorted(graph.n_id, nodes)
        # Spreading where answers are known, beside the answers, turns the sums into means.
        known = torch.cat([answers.nan_to_num(), answers.isfinite()], dim=1)
        spread = start = known.new_zeros(graph.num_nodes, known.size(1)).index_copy(0, nodes, known)
        for _ in range(self.steps):
            spread = start.lerp(ops.spmm(matrix, spread), self.alpha)
        total, weight = spread[graph.target_index].chunk(2, dim=1)
        return torch.where(weight > 0, total / weight, answers.nanmean(0).nan_to_num())
