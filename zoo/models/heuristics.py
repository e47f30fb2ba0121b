"""The baselines of link prediction."""

import torch
from torch import Tensor

from zoo import ops
from zoo.graph import Graph, GraphInfo, keep_edges, simple_pattern
from zoo.models.base import Method
from zoo.ops import SparseMatrix
from zoo.registry import register

_SCORES_AT_ONCE = 1 << 22


class LinkMethod(Method):
    """Scores links from the graph alone. Higher is more likely, and 0 is no evidence."""

    targets = frozenset({"links"})

    def fit(self, graph: Graph, answers: Tensor) -> None:
        """There is nothing to learn."""

    def score(self, graph: Graph) -> Tensor:
        """A score for each of `graph.pair_index`."""
        sources, row = graph.pair_index[0].unique(return_inverse=True)
        scores = torch.zeros(len(row), device=row.device)
        size = max(_SCORES_AT_ONCE // graph.num_nodes, 1)
        for start in range(0, len(sources), size):
            asked = sources[start : start + size]
            own = (row >= start) & (row < start + size)
            rows = self.against_all(graph, asked, torch.zeros_like(asked))
            scores[own] = rows[row[own] - start, graph.pair_index[1, own]]
        return scores

    def against_all(self, graph: Graph, sources: Tensor, relations: Tensor) -> Tensor:
        """`[sources, nodes]`: the score of a link from each of these to every node."""
        raise NotImplementedError


def _neighbours(graph: Graph) -> SparseMatrix:
    pattern = graph.derived(simple_pattern)
    return SparseMatrix(pattern, torch.ones_like(pattern.col, dtype=torch.float32))


@register
class CommonNeighbours(LinkMethod):
    """Counts the neighbours that two nodes share. In a bipartite graph, paths of three edges."""

    def build(self, info: GraphInfo) -> None:
        self.hops_between = 2 if info.bipartite else 1

    def weights(self, degree: Tensor) -> Tensor:
        """What a path counts for passing through a node."""
        return torch.ones_like(degree)

    def score(self, graph: Graph) -> Tensor:
        if self.hops_between > 1:
            return super().score(graph)
        matrix = graph.on_host().derived(_neighbours)
        common = ops.common_neighbours(matrix.pattern, ops.on_host(graph.pair_index))
        sums = SparseMatrix(common, self._weights(matrix)[common.col]).row_sums()
        return _rounded(sums).to(graph.pair_index.device)

    def against_all(self, graph: Graph, sources: Tensor, relations: Tensor) -> Tensor:
        matrix = graph.on_host().derived(_neighbours)
        first, weights = matrix[sources.cpu()], self._weights(matrix)
        paths = ops.sparse_product(first.with_values(weights[first.pattern.col]), matrix)
        for _ in range(self.hops_between - 1):
            paths = ops.spmm(matrix, (paths * weights).T).T
        return _rounded(paths).contiguous().to(sources.device)

    def _weights(self, matrix: SparseMatrix) -> Tensor:
        return self.weights(matrix.pattern.rowptr.diff().double().clamp(min=2))


def _rounded(sums: Tensor) -> Tensor:
    """Sums are taken on the host in 64 bits, so that their terms' order cannot break a tie."""
    return sums.float()


@register
class AdamicAdar(CommonNeighbours):
    """Common neighbours, each counting 1 / log(its degree) (Adamic and Adar, 2003)."""

    def weights(self, degree: Tensor) -> Tensor:
        return 1 / degree.log()


@register
class ResourceAllocation(CommonNeighbours):
    """Common neighbours, each counting 1 / its degree (Zhou, Lü and Zhang, 2009)."""

    def weights(self, degree: Tensor) -> Tensor:
        return 1 / degree


@register
class Popularity(LinkMethod):
    """The product of the ends' counts of links, where none counts as a half.

    For typed links, how often a node answers the relation.
    """

    targets = frozenset({"links", "typed links"})

    def build(self, info: GraphInfo) -> None:
        self.num_types, self.directed = len(info.link_types), info.directed
        self.inductive = self.num_types == 1

    def fit(self, graph: Graph, answers: Tensor) -> None:
        if self.num_types > 1:
            source, target = graph.n_id[graph.pair_index]
            backward = graph.pair_type + self.num_types * self.directed
            self.state = {
                "relations": torch.cat([graph.pair_type, backward]),
                "answers": torch.cat([target, source]),
            }

    def score(self, graph: Graph) -> Tensor:
        if self.num_types == 1:
            return graph.derived(_link_counts)[graph.pair_index].prod(0)
        return self._counts(graph)[graph.pair_type, graph.pair_index[1]]

    def against_all(self, graph: Graph, sources: Tensor, relations: Tensor) -> Tensor:
        if self.num_types == 1:
            counts = graph.derived(_link_counts)
            return counts[sources, None] * counts
        return self._counts(graph)[relations]

    def _counts(self, graph: Graph) -> Tensor:
        relations, answers = (value.to(graph.n_id.device) for value in self.state.values())
        counts = torch.zeros(2 * self.num_types, graph.num_nodes, device=answers.device)
        entries = (relations, torch.searchsorted(graph.n_id, answers))
        return counts.index_put_(entries, counts.new_ones(()), accumulate=True)


def _link_counts(graph: Graph) -> Tensor:
    """Never 0, or a user with no history would like every item alike. Other edges do not count."""
    links = keep_edges(graph, graph.edge_link) if "edge_link" in graph else graph
    return links.derived(simple_pattern).rowptr.diff().float().clamp(min=0.5)
