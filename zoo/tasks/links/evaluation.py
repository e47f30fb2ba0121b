"""The metrics of link prediction. Tied scores get their mean rank, or share a list's places."""

from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.graph import GraphInfo
from zoo.tasks.links.scoring import Scoring, entries_within, without_known
from zoo.tasks.metrics import AUROC, metric_for


class Evaluation:
    """Scores a stage's batch, each part of it only when a metric asks."""

    def __init__(self, scoring: Scoring) -> None:
        self.scoring, self.batch = scoring, scoring.graph
        self._listed: dict[int, tuple[Tensor, Tensor]] = {}

    @cached_property
    def uniform(self) -> tuple[Tensor, Tensor]:
        """The scores of the links and of as many uniform negatives, and which are links."""
        return self.scoring.pairs(self.batch.pair_index), self.batch.y > 0

    @cached_property
    def uniform_ranks(self) -> Tensor:
        """Of each link among all the negatives."""
        links, negatives = self.uniform[0].chunk(2)
        ordered = negatives.sort().values
        below, up_to = (torch.searchsorted(ordered, links, right=right) for right in (False, True))
        return 1 + len(ordered) - ops.precise(below + up_to) / 2

    @cached_property
    def _hard_scores(self) -> tuple[Tensor, Tensor]:
        pairs = self.batch.pair_hard_index
        negatives = self.scoring.pairs(pairs.flatten(1)).view(pairs.shape[1:])
        return self.uniform[0][: len(negatives)], negatives

    @cached_property
    def hard(self) -> tuple[Tensor, Tensor]:
        """As `uniform`, with one hard negative for each link."""
        links, negatives = self._hard_scores
        scores = torch.cat([links, negatives[:, 0]])
        return scores, torch.arange(len(scores), device=scores.device) < len(links)

    @cached_property
    def hard_ranks(self) -> Tensor:
        """Of each link among its own hard negatives."""
        links, negatives = self._hard_scores
        return 1 + ops.count_above(negatives, torch.arange(len(links), device=links.device), links)

    def among(self, new: bool) -> tuple[Tensor, Tensor]:
        """As `uniform`, for the pairs with a node that came after training, or for the others."""
        chosen = self.batch.pair_is_new == new
        return self.uniform[0][chosen], self.uniform[1][chosen]

    @cached_property
    def filtered(self) -> tuple[Tensor, Tensor]:
        """Each answer's rank among the nodes that are no answer, and its cross-entropy there."""
        ranks, losses = [], []
        for others, row, _, true in self._against_others():
            ranks.append(1 + ops.count_above(others, row, true))
            losses.append(F.softplus(others.logsumexp(1)[row] - true))
        return torch.cat(ranks), torch.cat(losses)

    def _places(self, k: int) -> tuple[Tensor, Tensor]:
        """For each answer, how many stand above it in its question's list, and how many tie there.

        The other answers stand in the list too. Only the first `k` places are told apart.
        """
        if k not in self._listed:
            above, tied = [], []
            for others, row, node, true in self._against_others():
                scores = others.index_put_((row, node), true)
                above.append((ops.top_k(scores, k)[0][row] > true[:, None]).sum(1).cpu())
                halves = (2 * ops.count_above(scores, row, true)).long().cpu()
                tied.append(halves - 2 * above[-1])
            self._listed[k] = torch.cat(above), torch.cat(tied)
        return self._listed[k]

    def _gains(self, worth: Tensor) -> tuple[Tensor, Tensor]:
        """Each question's sum of the worth of its answers' places, and its count of answers.

        Tied nodes share their places. At their mean rank, all of them could be in the first few.
        """
        question, (above, tied) = self.batch.answer_index[0].cpu(), self._places(len(worth))
        total = F.pad(worth.cumsum(0), (1, 0))
        shares = (total[(above + tied).clamp(max=len(worth))] - total[above]) / tied
        return question.bincount(shares), question.bincount()

    def _against_others(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Scores of the nodes that are no answer; and each answer's row, node and score."""
        for span in self.scoring.spans():
            scores = self.scoring.candidates(span)
            row, node = entries_within(self.batch.answer_index, span)
            true = scores[row, node]
            yield without_known(scores, self.batch, span), row, node, true

    def recall(self, k: int) -> Tensor:
        found, wanted = self._gains(torch.ones(k, dtype=torch.float64))
        return (found / wanted).mean()

    def ndcg(self, k: int) -> Tensor:
        worth = 1 / torch.arange(2, k + 2, dtype=torch.float64).log2()
        gains, wanted = self._gains(worth)
        return (gains / worth.cumsum(0)[wanted.clamp(max=k) - 1]).mean()


LinkMetric = Callable[[Evaluation], Tensor | float]


def link_metrics(info: GraphInfo, k: int) -> dict[str, LinkMetric]:
    """The first is the one to select by."""
    if len(info.link_types) > 1:
        ranked = {name: link_metric(name, info) for name in ("mrr", "hits@1", "hits@3", "hits@10")}
        return ranked | {"loss": lambda e: e.filtered[1].mean()}
    found: dict[str, LinkMetric] = {}
    if info.bipartite:
        found = {f"ndcg@{k}": lambda e: e.ndcg(k), f"recall@{k}": lambda e: e.recall(k)}
    names = ("auroc", "ap", "mrr", "hits@1", "hits@10")
    found |= {name: link_metric(name, info) for name in (*names, "hits@100")}
    if info.timed:
        found["known_auroc"] = lambda e: AUROC().binary(*e.among(new=False))
        found["new_auroc"] = lambda e: AUROC().binary(*e.among(new=True))
    found |= {f"hard_{name}": link_metric(name, info, hard=True) for name in names}
    found["loss"] = lambda e: F.binary_cross_entropy_with_logits(e.uniform[0], e.batch.y)
    return found


def link_metric(name: str, info: GraphInfo, hard: bool = False) -> LinkMetric:
    """A registered metric, against uniform or hard negatives or, if typed, every node."""
    if len(info.link_types) > 1:
        score = metric_for(name, "ranks")[1]
        return lambda e: score(e.filtered[0])
    reading, score = metric_for(name, "ranks", "binary")
    if reading == "ranks":
        return lambda e: score(e.hard_ranks if hard else e.uniform_ranks)
    return lambda e: score(*(e.hard if hard else e.uniform))
