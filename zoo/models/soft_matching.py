"""Alignment with no trained weights."""

from typing import ClassVar

import torch
from torch import Tensor

from zoo import ops
from zoo.graph import Graph
from zoo.models.base import Method
from zoo.models.match_evidence import Evidence
from zoo.ops import Matches
from zoo.options import NonNegative, Positive, SearchSpace, Size
from zoo.registry import register

_HINTS = 10
# A belief below the first is dropped, and one above the second stands when new entities arrive.
_FAINT, _SURE = 0.02, 0.9
# It has settled when a round changes so small a share of the confident pairs.
_SETTLED = 0.002
# From then on a round's beliefs are averaged with the last's, or some pairs would swap for ever.
_FREE_ROUNDS = 3


@register
class SoftMatching(Method):
    """Spreads a sparse soft assignment from the known pairs, matching relations as it goes.

    Each round scores a pair by its matched neighbours, and balances the scores so that an entity
    has at most one match. Node features, if there are any, add to the scores.

    Args:
        rounds: The most to take. It stops sooner once the matches settle.
        temperature: Lower makes the beliefs sharper.
        slack: The score of staying unmatched.
        feature_weight: What the cosine of two nodes' features, or of an encoder's vectors, adds.
        hub_degree: A neighbour with more edges adds to the candidates that others propose, and
            proposes none.
    """

    targets = frozenset({"matches"})
    uses = frozenset({"edge_type"})
    search_space: ClassVar[SearchSpace] = {
        "temperature": {"low": 0.02, "high": 0.1},
        "slack": {"low": 0.1, "high": 0.6},
    }

    def __init__(
        self,
        *,
        rounds: Size = 60,
        temperature: Positive = 0.05,
        slack: NonNegative = 0.34,
        feature_weight: NonNegative = 0.6,
        hub_degree: Size = 2000,
    ) -> None:
        super().__init__()
        self.rounds, self.temperature, self.slack = rounds, temperature, slack
        self.feature_weight, self.hub_degree = feature_weight, hub_degree

    def fit(self, graph: Graph, answers: Tensor) -> None:
        """From the pairs `graph.known_index`."""
        self.state = {}
        beliefs = self.balance(self.scores(graph, graph.derived(_feature_hints), self.rounds))
        self.state = beliefs.where(beliefs.score > _FAINT)._asdict()

    def matches(self, graph: Graph, rounds: int, changed: Tensor | None = None) -> Matches:
        """Goes on from what `fit` believed, with this graph's known pairs."""
        return self.scores(graph, graph.derived(_feature_hints), rounds, changed)

    def balance(self, scores: Matches) -> Matches:
        """Beliefs. The slack stays even where all have a match, which may be no candidate."""
        return ops.sinkhorn(scores, self.temperature, self.slack)

    def scores(
        self, graph: Graph, hints: Matches | None, rounds: int, changed: Tensor | None = None
    ) -> Matches:
        """Of the pairs of nodes that are not known.

        Args:
            graph: With `known_index`.
            hints: Cosines to add to some pairs.
            rounds: The most to take.
            changed: If given, only these nodes and those that compete with them are looked at
                again. The other beliefs of `fit` stand.
        """
        known, side = graph.known_index.cpu(), graph.node_type.cpu()
        free = ~_marked(known.flatten(), len(side))
        beliefs = self._remembered(graph)
        beliefs = beliefs.where(free[beliefs.left] & free[beliefs.right])
        fixed = Matches.certain(known)
        if changed is not None:
            free &= _affected(graph, changed, Matches.joined(fixed, beliefs)) | (side == 1)
            stands = ~free[beliefs.left]
            fixed, beliefs = Matches.joined(fixed, beliefs.where(stands)), beliefs.where(~stands)
            free &= fixed.right.bincount(fixed.score, minlength=len(side)) < _SURE
        nodes, evidence = (free & (side == 0)).nonzero()[:, 0], graph.derived(Evidence)
        for number in range(rounds):
            scores = evidence.scores(nodes, free, Matches.joined(fixed, beliefs), self.hub_degree)
            if hints is not None:
                useful = hints.where(free[hints.left] & free[hints.right])
                scores = scores.plus(useful, self.feature_weight)
            before, beliefs = beliefs, self.balance(scores)
            if number >= _FREE_ROUNDS or self.state:
                beliefs = beliefs.where(beliefs.score > _FAINT).plus(before)
                beliefs = beliefs._replace(score=beliefs.score / 2)
            beliefs = beliefs.where(beliefs.score > _FAINT)
            if number and _has_settled(before, beliefs, len(side)):
                break
        return scores

    def _remembered(self, graph: Graph) -> Matches:
        """What `fit` believed, under this graph's numbers."""
        if not self.state:
            return Matches.certain(torch.zeros(2, 0, dtype=torch.long))
        left, right, score = (self.state[name].cpu() for name in Matches._fields)
        trained = graph.get("trained_id", graph.n_id).cpu()
        size = max(int(each.max()) for each in (trained, left, right) if len(each)) + 2
        now = torch.full((size,), -1).index_put_((trained,), torch.arange(len(trained)))
        beliefs = Matches(now[left], now[right], score)
        return beliefs.where((beliefs.left >= 0) & (beliefs.right >= 0))


def vector_hints(x: ops.Features, side: Tensor) -> Matches:
    """Each left node's nearest right ones, by the product of their rows."""
    left, right = ((side == each).nonzero()[:, 0] for each in (0, 1))
    score, found = ops.nearest(x[left], x[right], _HINTS + 1)
    # Those that tie with the first one left out go too, so that no id decides.
    kept = score > score[:, -1:].clamp(min=0) * (len(right) > _HINTS)
    ends = (left[:, None].expand_as(found)[kept], right[found[kept]], score[kept])
    return Matches(*(each.cpu() for each in ends))


def _feature_hints(graph: Graph) -> Matches | None:
    return (
        None
        if graph.features is None
        else vector_hints(ops.unit_rows(graph.features, 2), graph.node_type)
    )


def _has_settled(before: Matches, after: Matches, nodes: int) -> bool:
    old, new = ((each.left * nodes + each.right)[each.score > 0.5] for each in (before, after))
    return bool((~torch.isin(new, old)).sum() <= _SETTLED * len(new))


def _affected(graph: Graph, changed: Tensor, beliefs: Matches) -> Tensor:
    """The changed nodes, and the unsure left ones that a walk takes to a changed right one."""
    (source, target), nodes = graph.edge_index.cpu(), graph.num_nodes
    beside = _marked(target[_marked(changed, nodes)[source]], nodes)
    matched = _marked(beliefs.left[beside[beliefs.right]], nodes)
    sure = _marked(beliefs.left[beliefs.score > _SURE], nodes)
    return _marked(changed, nodes) | (_marked(target[matched[source]], nodes) & ~sure)


def _marked(nodes: Tensor, count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.bool).index_fill_(0, nodes, True)
