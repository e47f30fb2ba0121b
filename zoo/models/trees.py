"""Boosted trees: what a table's owner would try before any graph network."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo import ops
from zoo.graph import Graph, GraphInfo, adjacency, mean_adjacency
from zoo.graph.structure import graph_means
from zoo.models.base import Method
from zoo.ops.dispatch import Array, Kernel
from zoo.options import Size
from zoo.registry import register

_DEPTH, _MOST_ROWS, _MOST_TREES = 6, 30_000, 1_000
_FOREST = ("root", "output", "children", "column", "threshold", "value")
_NEVER = -30.0


@register
class BoostedTrees(Method):
    """Gradient-boosted trees on a node's own features, or on their mean and sum over a graph.

    They are grown on at most 30,000 labels.

    Args:
        rounds: Of boosting; fewer where that would make over 1,000 trees.
        components: Over twice as many features are reduced to so many by SVD.
    """

    targets = frozenset({"nodes", "graphs"})

    def __init__(self, *, rounds: Size = 100, components: Size = 64) -> None:
        super().__init__()
        self.rounds, self.components = rounds, components
        self._waiting: list[tuple[Tensor, Tensor]] = []

    def build(self, info: GraphInfo) -> None:
        self.label_kind = info.label_kind

    def node_columns(self, graph: Graph, x: Tensor) -> Tensor:
        return x

    def fit(self, graph: Graph, answers: Tensor) -> None:
        """A set of graphs comes in batches, so the trees are grown when they are first needed."""
        if not self._waiting:
            self.state, x = {}, graph.features
            if x is not None and x.shape[-1] > 2 * self.components:
                self.state["basis"] = ops.leading_directions(x, self.components).cpu()
        self._waiting.append((self._rows(graph), answers.cpu()))

    def score(self, graph: Graph) -> Tensor:
        state = self.get_extra_state()
        rows = self._rows(graph)
        raw, forest = state["start"].repeat(len(rows), 1), [state[name] for name in _FOREST]
        _add_leaves(*forest, rows, raw, work=len(rows) * len(state["root"]) * _DEPTH)
        raw = raw.to(graph.edge_index.device)
        if self.label_kind == "value":
            return raw
        return raw.softmax(1) if self.label_kind == "class" else raw.sigmoid()

    def get_extra_state(self) -> dict[str, Tensor]:
        if self._waiting:
            x, answers = (torch.cat(column) for column in zip(*self._waiting, strict=True))
            kept = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))[:_MOST_ROWS]
            self.state |= self._grown(x[kept].numpy(), answers[kept].numpy())
            self._waiting = []
        return {name: value.cpu() for name, value in self.state.items()}

    def _rows(self, graph: Graph) -> Tensor:
        device, x = graph.edge_index.device, graph.features
        if x is None:
            x = torch.zeros(graph.num_nodes, 1, device=device)
        elif "basis" in self.state:
            x = ops.times(x, self.state["basis"].to(device))
        columns = self.node_columns(graph, ops.dense(x).float())
        if "target_index" in graph:
            return columns[graph.target_index].cpu()
        if "num_samples" in graph:
            return torch.cat([columns.mean(0), columns.amax(0)], 1).cpu()
        means = ops.spmm(graph.derived(graph_means), columns)
        return torch.cat([means, means * graph.ptr.diff()[:, None]], 1).cpu()

    def _grown(self, x: Any, answers: Any) -> dict[str, Tensor]:
        from sklearn import ensemble

        start = np.full(answers.shape[1], 0 if self.label_kind == "value" else _NEVER)
        settings = {
            "max_iter": max(min(self.rounds, _MOST_TREES // len(start)), 5),
            "min_samples_leaf": int(np.clip(len(x) // 40, 2, 20)),
            "max_depth": _DEPTH,
            "max_features": 0.3,
            "max_bins": 63,
            "l2_regularization": 1.0,
            "early_stopping": False,
            "random_state": 0,
        }
        trees = []
        for column, y in enumerate(
            [answers.argmax(1)] if self.label_kind == "class" else answers.T
        ):
            seen, known = np.unique(y[np.isfinite(y)]), np.isfinite(y)
            outputs = seen if self.label_kind == "class" else [column]
            if len(seen) < 2:
                # The one answer that there is, or else as sure a yes or no as a logit need be.
                is_yes = self.label_kind == "class" or bool(seen.any())
                start[outputs] = (
                    seen.sum() if self.label_kind == "value" else _NEVER * (-1) ** is_yes
                )
                continue
            kind = "Regressor" if self.label_kind == "value" else "Classifier"
            model = getattr(ensemble, f"HistGradientBoosting{kind}")(**settings).fit(
                x[known], y[known]
            )
            # Of two classes, only the second has trees.
            start[outputs] = 0
            outputs = outputs[-model.n_trees_per_iteration_ :]
            start[outputs] = model._baseline_prediction[0]
            trees += [
                (n, t.nodes) for r in model._predictors for n, t in zip(outputs, r, strict=True)
            ]
        return {"start": torch.tensor(start).float()} | _as_tensors(trees)


@register
class NeighbourTrees(BoostedTrees):
    """Boosted trees that also read the mean and the maximum of the neighbours, and their count."""

    uses = frozenset({"edge_weight"})

    def node_columns(self, graph: Graph, x: Tensor) -> Tensor:
        pattern = graph.derived(adjacency).pattern
        count = pattern.rowptr.diff().view(-1, *[1] * (x.dim() - 1)).expand(*x.shape[:-1], 1)
        highest = ops.max_aggregate(pattern, x.flatten(1)).view_as(x)
        return torch.cat([x, ops.spmm(graph.derived(mean_adjacency), x), highest, count], -1)


def _as_tensors(trees: list[tuple[int, Any]]) -> dict[str, Tensor]:
    """All the trees' nodes in a row, as a checkpoint holds no objects. A leaf leads to itself."""
    sizes = torch.tensor([len(nodes) for _, nodes in trees], dtype=torch.long)

    def field(name: str, dtype: type) -> Tensor:
        parts = [np.zeros(0), *(nodes[name] for _, nodes in trees)]
        return torch.from_numpy(np.concatenate(parts).astype(dtype))

    root = sizes.cumsum(0) - sizes
    children = torch.stack([field("left", np.int64), field("right", np.int64)], 1)
    children += root.repeat_interleave(sizes)[:, None]
    own = torch.arange(len(children))[:, None]
    return {
        "root": root,
        "output": torch.tensor([int(number) for number, _ in trees], dtype=torch.long),
        "children": torch.where(field("is_leaf", bool)[:, None], own, children),
        "column": field("feature_idx", np.int64),
        "threshold": field("num_threshold", np.float64),
        "value": field("value", np.float32),
    }


@Kernel
def _add_leaves(
    root: Array,
    output: Array,
    children: Array,
    column: Array,
    threshold: Array,
    value: Array,
    x: Array,
    out: Array,
) -> None:
    for i in prange(len(x)):
        for tree, node in enumerate(root):
            for _ in range(_DEPTH):
                node = children[node, int(x[i, column[node]] > threshold[node])]
            out[i, output[tree]] += value[node]
