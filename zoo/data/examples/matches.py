"""Known pairs as the examples of alignment."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from zoo.data.cache import fingerprint, hashed
from zoo.data.examples.base import Question
from zoo.data.examples.leaks import node_keys
from zoo.data.examples.one_graph import OneGraphExamples
from zoo.data.examples.splits import SplitRule
from zoo.data.samplers.base import Inside, PairSteps, make_sampler
from zoo.data.samplers.batches import Batches, Once, Period, Shuffled
from zoo.data.samplers.feed import Feed
from zoo.data.source import RawPair
from zoo.data.stages import STAGES, Split, Stage
from zoo.errors import UserError
from zoo.graph import Graph

_BATCH, _RIVALS = 1024, 2048


class MatchExamples(OneGraphExamples):
    """A batch has `pair_index`, the pairs that it is about, and `known_index`, those it is told.

    Args:
        seeds: Keep only so many of the pairs that are not tested on.
    """

    what = "pairs"
    leak_remedy = "Use that run's split."
    source: RawPair

    def __init__(
        self, source: RawPair, question: Question, rule: SplitRule, seeds: int | None
    ) -> None:
        super().__init__(source, question)
        if question.split:
            self.parts = self._split(rule, seeds)
            self.refuse_empty()
            self.fingerprint = fingerprint(source.identity, {s: self.pairs(s) for s in STAGES})

    def pairs(self, *stages: Stage) -> Tensor:
        return self.source.pairs[:, torch.cat([self.parts[stage] for stage in stages])]

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        if stage == "train" and feed.plan.needs.pairs is not None:
            return self.steps(self.pairs("train"), feed)
        # At the test, validation's pairs are no candidates, and a method may start from them.
        told = self.pairs("train", "val") if stage == "test" else self.pairs("train")
        graph = self.whole(feed).replace(known_index=told)
        return Once(lambda: graph.replace(pair_index=self.pairs(stage)))

    def steps(self, seeds: Tensor, feed: Feed) -> Shuffled:
        graph = feed.graph()

        def within(part: Graph, inside: Inside, removes: bool) -> Period:
            pairs = inside(seeds)[1]

            def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
                return part.replace(pair_index=pairs[:, chunk], known_index=pairs)

            size = feed.plan.seeds_of(pairs.size(1)) if part is graph else _BATCH
            return Period(pairs.size(1), size, batch)

        sampler = make_sampler(graph, seeds, feed.plan, join=True)
        return Shuffled([sampler.over_pairs(PairSteps(within, rivals=_RIVALS))])

    def record(self) -> dict[str, Any]:
        return {"units": "matches", "matches": self._keys(STAGES[:2])}

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        return (self._keys(STAGES[1:]), earlier["matches"]) if "matches" in earlier else None

    def to_predict(self, feed: Feed) -> Iterable[Graph]:
        raise UserError("Trainer.predict cannot give matches. Use zoo.predict(task).")

    def _keys(self, stages: Iterable[Stage]) -> Split:
        ends = {s: [node_keys(self.source, nodes) for nodes in self.pairs(s)] for s in stages}
        return {stage: hashed(left.numpy()) + right for stage, (left, right) in ends.items()}

    def _split(self, rule: SplitRule, seeds: int | None) -> Split:
        source, generator = self.source, torch.Generator().manual_seed(rule.index)
        shuffled = torch.randperm(source.pairs.size(1), generator=generator)
        val, test = rule.sizes()
        if rule.name not in (None, "public", "random"):
            raise UserError("Pairs are split at random, or as their folder has them.")
        if source.parts is not None and rule.name != "random":
            if rule.index >= len(source.parts):
                raise UserError(
                    f"split_index is {rule.index}, but there are {len(source.parts)} splits."
                )
            train, given, tested = (
                shuffled[source.parts[rule.index, shuffled] == n] for n in range(3)
            )
        else:
            tested, train = shuffled.tensor_split([round(test * len(shuffled))])
            given = train[:0]
        if seeds is not None:
            train, given = torch.cat([train, given])[:seeds], given[:0]
        if not len(given):
            given, train = train.tensor_split([max(round(val * len(train)), 1)])
        return dict(zip(STAGES, (train, given, tested), strict=True))
