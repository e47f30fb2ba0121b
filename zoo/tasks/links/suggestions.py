"""Each node's best new links, found a few nodes at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.graph import GraphInfo
from zoo.models import ResourceAllocation
from zoo.tasks.links.scorers import Perceptron
from zoo.tasks.links.scoring import MethodScoring, NetworkScoring, Scoring, without_known

MAX_TOP_K = 10_000
# A perceptron is too slow to score every node of a large graph, so there it ranks a shortlist.
EXACT_UP_TO = 5_000
_SHORTLIST = 200


class Suggestions(NamedTuple):
    """For each: the place of its question among the graph's, and the node that answers it."""

    question: Tensor
    node: Tensor
    rank: Tensor
    score: Tensor


def best_links(scoring: Scoring, info: GraphInfo, k: int) -> Iterator[Suggestions]:
    """Up to `k` for each of the graph's questions, other than its known answers."""
    graph, shortlist = scoring.graph, None
    if isinstance(scoring, NetworkScoring) and isinstance(scoring.scorer, Perceptron):
        shortlist = _Shortlist(scoring, info) if graph.num_nodes > EXACT_UP_TO else None
    for span in scoring.spans():
        if shortlist is None:
            scores = without_known(scoring.candidates(span), graph, span)
            if isinstance(scoring, MethodScoring):
                scores.masked_fill_(scores == 0, -torch.inf)
            best, nodes = ops.top_k(scores, k)
        else:
            best, nodes = shortlist.best(span, k)
        row, place = best.isfinite().nonzero().T
        yield Suggestions(row + span.start, nodes[row, place], place + 1, best[row, place])


class _Shortlist:
    """The nodes that come first by cosine, by shared neighbours, or by both and their degree."""

    def __init__(self, scoring: NetworkScoring, info: GraphInfo) -> None:
        self.scoring, self.unit = scoring, F.normalize(scoring.z.float())
        self.paths = ResourceAllocation()
        self.paths.build(info)
        self.appeal = self._appeal()

    def best(self, span: slice, k: int) -> tuple[Tensor, Tensor]:
        """Each question's first `k` scores and their nodes. Minus infinity pads the scores."""
        graph, count = self.scoring.graph, _SHORTLIST + 2 * k
        sources = graph.query_index[span]
        cosine = without_known(ops.affine(self.unit[sources], self.unit.T), graph, span)
        paths = without_known(self.paths.against_all(graph, sources, sources), graph, span)
        lists = [
            (ops.top_k(paths, count), 0),
            (ops.top_k(cosine, count), -torch.inf),
            (ops.top_k(cosine.add_(self.appeal), count), -torch.inf),
        ]
        listed = [nodes.masked_fill(rough <= none, -1) for (rough, nodes), none in lists]
        nodes = torch.cat(listed, 1).sort().values
        row, place = (nodes.diff(prepend=torch.full_like(nodes[:, :1], -1)) > 0).nonzero().T
        scores = torch.full_like(nodes, -torch.inf, dtype=torch.float32)
        scores[row, place] = self.scoring.pairs(torch.stack([sources[row], nodes[row, place]]))
        best, place = ops.top_k(scores, k)
        return best, nodes.gather(1, place)

    def _appeal(self) -> Tensor:
        """How well each node's vector alone scores with a few sources, on the scale of a cosine."""
        graph = self.scoring.graph
        sources = graph.edge_index[0]
        sources = sources[torch.linspace(0, len(sources) - 1, 4 * bool(len(sources))).long()]
        bare = graph.replace(edge_index=graph.edge_index[:, :0])
        alone = NetworkScoring(bare, self.scoring.scorer, self.scoring.z)
        mean = alone.against_all(sources, sources).mean(0).nan_to_num()
        return mean / mean.std().clamp(min=1e-6) / 4
