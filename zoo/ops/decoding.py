"""Finds and balances matches between two sets, with no matrix of all their pairs."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from zoo.ops.aggregate import spmm
from zoo.ops.products import affine
from zoo.ops.ranking import top_k
from zoo.ops.sparse import Features, SparseMatrix

_QUERIES_AT_ONCE, _KEYS_AT_ONCE = 512, 1 << 15


class Matches(NamedTuple):
    """Some pairs, each with a score. On the CPU."""

    left: Tensor
    right: Tensor
    score: Tensor

    def where(self, chosen: Tensor) -> "Matches":
        return Matches(self.left[chosen], self.right[chosen], self.score[chosen])

    @staticmethod
    def certain(pairs: Tensor) -> "Matches":
        return Matches(pairs[0], pairs[1], torch.ones(pairs.size(1), dtype=torch.float64))

    @staticmethod
    def joined(*parts: "Matches") -> "Matches":
        return Matches(*map(torch.cat, zip(*parts, strict=True)))

    def plus(self, other: "Matches", weight: float = 1.0) -> "Matches":
        """The pairs of either, with the sum of their scores."""
        left, right, score = Matches.joined(self, other._replace(score=other.score * weight))
        keys, pair = ((left << 32) + right).unique(return_inverse=True)
        total = score.new_zeros(len(keys)).index_add_(0, pair, score)
        return Matches(keys >> 32, keys & 0xFFFFFFFF, total)

    def flipped(self) -> "Matches":
        return Matches(self.right, self.left, self.score)

    def best(self, k: int) -> tuple["Matches", Tensor]:
        """The first `k` of each left node, in order, and their ranks."""
        order = self.score.argsort(descending=True, stable=True)
        found = self.where(order[self.left[order].argsort(stable=True)])
        rank = 1 + torch.arange(len(order)) - torch.searchsorted(found.left, found.left)
        return found.where(rank <= k), rank[rank <= k]


@torch.no_grad()
def nearest(queries: Features, keys: Features, k: int) -> tuple[Tensor, Tensor]:
    """The `k` highest products of each query with the keys, and which keys, as `[queries, k]`."""
    count, device = (
        queries.shape[0],
        (keys.values if isinstance(keys, SparseMatrix) else keys).device,
    )
    k = min(k, keys.shape[0])
    scores, found = (
        torch.empty(count, k, device=device),
        torch.empty(count, k, dtype=torch.long, device=device),
    )
    # Sparse keys are not cut into parts.
    size = (
        _QUERIES_AT_ONCE * _KEYS_AT_ONCE // max(keys.shape)
        if isinstance(keys, SparseMatrix)
        else _QUERIES_AT_ONCE
    )
    for rows in torch.arange(count, device=device).split(min(max(size, 1), _QUERIES_AT_ONCE)):
        block = queries[rows]
        block = block.to_dense() if isinstance(block, SparseMatrix) else block
        if isinstance(keys, SparseMatrix):
            scores[rows], found[rows] = top_k(spmm(keys, block.T).T, k)
            continue
        tops = [top_k(affine(block, part.T), k) for part in keys.split(_KEYS_AT_ONCE)]
        best, place = torch.cat([top[0] for top in tops], 1).topk(k)
        numbers = [top[1] + n * _KEYS_AT_ONCE for n, top in enumerate(tops)]
        scores[rows], found[rows] = best.float(), torch.cat(numbers, 1).gather(1, place)
    return scores, found


def sinkhorn(matches: Matches, temperature: float, slack: float | None, steps: int = 60) -> Matches:
    """`exp(score / temperature)`, scaled so that each node's pairs add up to at most 1.

    Args:
        slack: The score of staying unmatched, or None if every node is to have a match.
    """
    if not len(matches.score):
        return matches
    left, right, score = (each.numpy() for each in matches)
    # Each row is taken relative to its best, which its scale absorbs, so nothing overflows.
    top = np.full(left.max() + 1, -np.inf if slack is None else slack)
    np.maximum.at(top, left, score.astype(float))
    kernel = np.exp(((score - top[left]) / temperature).clip(min=-300))
    row_slack = 1e-200 if slack is None else np.exp(((slack - top) / temperature).clip(min=-300))
    column_slack = 1e-200 if slack is None else 1.0
    matrix = scipy.sparse.coo_array((kernel, (left, right))).tocsr()
    flipped, columns = matrix.T.tocsr(), np.ones(matrix.shape[1])
    for _ in range(steps):
        rows = 1 / (matrix @ columns + row_slack)
        columns = 1 / (flipped @ rows + column_slack)
    rows = np.minimum(rows, 1 / (matrix @ columns + row_slack))
    return matches._replace(score=torch.from_numpy(rows[left] * kernel * columns[right]))
