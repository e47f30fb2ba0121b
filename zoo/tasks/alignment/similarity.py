"""Ranks the right nodes for the left ones, from vectors or from soft matching."""

from typing import Literal

import torch
from torch import Tensor

from zoo import ops
from zoo.models.soft_matching import SoftMatching
from zoo.ops import Matches

Decoder = Literal["nearest", "csls", "sinkhorn", "soft_matching"]

CANDIDATES = 100
_CSLS_NEIGHBOURS, _TEMPERATURE = 10, 0.02


class Similarity:
    def between(self, left: Tensor, right: Tensor, complete: bool) -> Matches:
        """Each left node's best right ones. `complete` says that all have their match here."""
        raise NotImplementedError

    def beliefs(self, left: Tensor, right: Tensor) -> Matches:
        """The same with a confidence from 0 to 1, where a node may have no match."""
        raise NotImplementedError


class Soft(Similarity):
    def __init__(self, method: SoftMatching, scores: Matches) -> None:
        self.method, self.scores = method, scores

    def between(self, left: Tensor, right: Tensor, complete: bool) -> Matches:
        scores = self.scores
        among = torch.isin(scores.left, left) & torch.isin(scores.right, right)
        return self.method.balance(scores.where(among))

    def beliefs(self, left: Tensor, right: Tensor) -> Matches:
        return self.between(left, right, complete=False)


class Vectors(Similarity):
    """By the product of two nodes' vectors.

    Args:
        slack: The product at which a match is as likely as none.
    """

    def __init__(self, z: Tensor, decoder: Decoder, slack: float) -> None:
        self.z, self.decoder, self.slack = z, decoder, slack

    def between(self, left: Tensor, right: Tensor, complete: bool) -> Matches:
        queries, keys = (self.z[nodes.to(self.z.device)] for nodes in (left, right))
        scores, found = ops.nearest(queries, keys, CANDIDATES)
        if self.decoder == "csls":
            crowding = ops.nearest(keys, queries, _CSLS_NEIGHBOURS)[0].mean(1)
            own = scores[:, :_CSLS_NEIGHBOURS].mean(1, keepdim=True)
            scores = 2 * scores - own - crowding[found]
        matches = Matches(
            left.repeat_interleave(found.size(1)),
            right[found.flatten().cpu()],
            scores.flatten().cpu(),
        )
        if self.decoder == "sinkhorn":
            return ops.sinkhorn(matches, _TEMPERATURE, None if complete else self.slack)
        return matches

    def beliefs(self, left: Tensor, right: Tensor) -> Matches:
        return Vectors(self.z, "sinkhorn", self.slack).between(left, right, complete=False)


def ranks(matches: Matches, pairs: Tensor, candidates: int) -> Tensor:
    """Of each pair's right node for its left one. Nodes that tie, listed or not, share a rank."""
    row = torch.full((int(torch.cat([pairs[0], matches.left]).max()) + 1,), -1)
    row[pairs[0]] = torch.arange(pairs.size(1))
    asked = matches.where(row[matches.left] >= 0)
    row, score = row[asked.left], asked.score.double()
    is_true = asked.right == pairs[1, row]
    true = torch.full((pairs.size(1),), -torch.inf, dtype=torch.float64).index_put_(
        (row[is_true],), score[is_true]
    )

    def count(chosen: Tensor) -> Tensor:
        return row[chosen].bincount(minlength=len(true))

    # A full list may have been cut among equals, so its last ones tie with all that it lacks.
    last = true.scatter_reduce(0, row, score, "amin", include_self=False)
    is_full = row.bincount(minlength=len(true)) == CANDIDATES
    true = torch.where(is_full, true.maximum(last), true)
    above, level = count(score > true[row]), count(score == true[row])
    with_the_rest = true.isinf() | (is_full & (true == last))
    return above + (torch.where(with_the_rest, candidates - above, level) + 1).double() / 2
