"""How much two nodes' surroundings agree, given beliefs about the other nodes."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.graph import Graph
from zoo.ops import Matches, Pattern, SparseMatrix
from zoo.ops.walk_matching import count_relation_pairs, overlaps, walk_scores

MAX_RELATION_PAIRS = 1 << 29
CANDIDATES = 50
# Fainter beliefs do not match relations.
_FIRM = 0.1
# What a walk counts through relations that never agree, and what relations add on their own.
_BASE_LIKENESS, _PROFILE_WEIGHT = 0.1, 0.15


class Evidence:
    """The edges of both graphs, as the kernels read them. Each graph numbers its own relations."""

    def __init__(self, graph: Graph) -> None:
        (source, target), nodes = graph.edge_index.cpu(), graph.num_nodes
        kind, is_left = (
            graph.get("edge_type", torch.zeros_like(source)).cpu(),
            graph.node_type.cpu()[source] == 0,
        )
        relation, self.shape = torch.empty_like(kind), []
        for own in (is_left, ~is_left):
            distinct, relation[own] = kind[own].unique(return_inverse=True)
            self.shape.append(len(distinct))
        if self.shape[0] * self.shape[1] > MAX_RELATION_PAIRS:
            raise UserError("The two graphs' counts of relations must multiply to under 2²⁷.")
        degree = source.bincount(minlength=nodes)
        # A neighbour tells less the more nodes share it, above all by the same relation.
        crowd = degree[target] ** 0.3 * _repeats(kind * nodes + target) ** 0.7
        weight = ((2 + crowd).log() * _repeats(source * nodes + target)).rsqrt()
        # Balancing already evens out degrees, so little is left for this to do.
        self.scale = (
            torch.zeros(nodes).index_add(0, source, weight.square()).clamp(min=1e-6) ** -0.1
        )
        out, into = (source * nodes + target).argsort(), (target * nodes + source).argsort()
        if not torch.equal(target[out], source[into]):
            raise UserError("Soft matching needs every edge to have a reverse.")
        rowptr = Pattern.of_counts(degree, target[:0], 0).rowptr
        self.edges = (rowptr, target[out].int(), relation[out].int(), weight[out])
        self.back = (relation[into].int(), weight[into])
        entries = (np.ones(len(source), np.float32), (source.numpy(), relation.numpy()))
        self.profiles = scipy.sparse.csr_array(entries, (nodes, max(self.shape))).sign()
        profiles = SparseMatrix.from_scipy(self.profiles)
        self.has_relation, self.relation_counts = profiles.pattern, profiles.row_sums()

    def scores(self, nodes: Tensor, free: Tensor, beliefs: Matches, hub: int) -> Matches:
        """The best candidates of these left nodes, among the right ones that are free."""
        counts, firm = torch.zeros(self.shape), beliefs.where(beliefs.score > _FIRM)
        count_relation_pairs(self.edges, _by_left(firm, len(free)), counts)
        rows, columns = ((counts.sum(axis, keepdim=True) + 1).rsqrt() for axis in (1, 0))
        agreement = counts.mul_(rows).mul_(columns).sqrt_()
        walking = (
            (*self.edges, *self.back),
            _by_left(beliefs, len(free)),
            agreement + _BASE_LIKENESS,
        )
        values, found = walk_scores(nodes, *walking, self.scale * free, hub, CANDIDATES)
        row, place = values.nonzero().T
        left, right = nodes[row], found[row, place]
        alike = self._profile_agreement(left, right, agreement)
        return Matches(left, right, values[row, place].sqrt() + _PROFILE_WEIGHT * alike)

    def _profile_agreement(self, left: Tensor, right: Tensor, agreement: Tensor) -> Tensor:
        """The share of two nodes' relations that correspond, whoever is at their other ends."""
        strong = scipy.sparse.csr_array(agreement.masked_fill_(agreement < 0.22, 0).numpy())
        carried = (self.profiles[:, : self.shape[0]] @ strong).minimum(1)
        shared = overlaps(SparseMatrix.from_scipy(carried), self.has_relation, left, right)
        return shared * (self.relation_counts[left] * self.relation_counts[right]).rsqrt()


def _repeats(keys: Tensor) -> Tensor:
    _, member, counts = keys.unique(return_inverse=True, return_counts=True)
    repeats: Tensor = counts[member].float()
    return repeats


def _by_left(beliefs: Matches, nodes: int) -> tuple[Tensor, ...]:
    left, right, score = beliefs
    matrix = SparseMatrix.from_entries(left, right, score.float(), (nodes, nodes))
    return matrix.pattern.rowptr, matrix.pattern.col, matrix.values
