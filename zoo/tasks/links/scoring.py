"""Scores of any pairs in one graph, from a network or from a method."""

from collections.abc import Iterator

import torch
from torch import Tensor

from zoo.graph import Graph
from zoo.models.heuristics import LinkMethod
from zoo.tasks.links.scorers import Scorer

_SCORES_AT_ONCE, _LEAST_QUESTIONS = 1 << 22, 16


class Scoring:
    """The graph may be a batch, with questions and their known answers."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def pairs(self, pairs: Tensor, relations: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def against_all(self, sources: Tensor, relations: Tensor) -> Tensor:
        raise NotImplementedError

    def spans(self) -> Iterator[slice]:
        """The questions, so few at a time that their scores for every node fit in memory."""
        size = max(_SCORES_AT_ONCE // self.graph.num_nodes, _LEAST_QUESTIONS)
        starts = range(0, len(self.graph.query_index), size)
        return (slice(start, start + size) for start in starts)

    def candidates(self, span: slice) -> Tensor:
        """`[questions, nodes]`."""
        return self.against_all(self.graph.query_index[span], self.graph.query_type[span])


def of_right_type(scores: Tensor, graph: Graph, span: slice = slice(None)) -> Tensor:
    if "query_answer_type" not in graph:
        return scores
    types = graph.node_type[: scores.size(1)]
    return scores.masked_fill_(types != graph.query_answer_type[span, None], -torch.inf)


def without_known(scores: Tensor, graph: Graph, span: slice) -> Tensor:
    """Gives minus infinity, in place, to the known answers and to nodes of the wrong type."""
    scores[entries_within(graph.answer_known_index, span)] = -torch.inf
    return of_right_type(scores, graph, span)


def entries_within(entries: Tensor, span: slice) -> tuple[Tensor, Tensor]:
    """Of `[2, entries]` in the order of their questions, a span's, counted from its start."""
    start, stop = torch.searchsorted(entries[0], entries.new_tensor([span.start, span.stop]))
    row, node = entries[:, start:stop]
    return row - span.start, node


class NetworkScoring(Scoring):
    """In full precision, since 16 bits would tie many scores."""

    def __init__(self, graph: Graph, scorer: Scorer, z: Tensor) -> None:
        super().__init__(graph)
        self.scorer, self.z = scorer, z

    def pairs(self, pairs: Tensor, relations: Tensor | None = None) -> Tensor:
        with torch.autocast(self.z.device.type, enabled=False):
            return self.scorer.in_chunks(self.graph, self.z, pairs, relations).float()

    def against_all(self, sources: Tensor, relations: Tensor) -> Tensor:
        with torch.autocast(self.z.device.type, enabled=False):
            return self.scorer.against_all(self.graph, self.z, sources, relations).float()


class MethodScoring(Scoring):
    def __init__(self, graph: Graph, method: LinkMethod) -> None:
        super().__init__(graph)
        self.method = method

    def pairs(self, pairs: Tensor, relations: Tensor | None = None) -> Tensor:
        return self.method.score(self.graph.replace(pair_index=pairs, pair_type=relations))

    def against_all(self, sources: Tensor, relations: Tensor) -> Tensor:
        return self.method.against_all(self.graph, sources, relations)
