"""Known pairs as the units of alignment."""

import itertools
from typing import Any

import torch
from torch import Tensor

from zoo.data import splits
from zoo.data.base import STAGES, Stage
from zoo.data.batches import Batches, Once, Period, Shuffled
from zoo.data.cache import fingerprint, hashed
from zoo.data.leaks import node_keys
from zoo.data.pairs.source import PairSource
from zoo.data.sampling.pairs import in_subgraphs, with_neighbours
from zoo.data.sampling.plan import Plan
from zoo.data.units import GraphAt, SplitRule, Units
from zoo.data.view import WHOLE
from zoo.errors import UserError
from zoo.graph import Graph

_BATCH, _RIVALS = 1024, 2048


class MatchUnits(Units):
    """A batch has `pair_index`, the pairs that it is about, and `known_index`, those it is told.

    Args:
        rule: With None, nothing is split.
        test_size: Unless the rule has one.
        seeds: Keep only so many of the pairs that are not tested on.
    """

    def __init__(
        self, source: PairSource, rule: SplitRule | None, test_size: float, seeds: int | None
    ) -> None:
        self.source, self.info, self.structure = source, {}, ([], [])
        self.views = dict.fromkeys(STAGES, WHOLE)
        if rule is not None:
            self.parts = {
                stage: source.pairs[:, rows]
                for stage, rows in self._split(rule, test_size, seeds).items()
            }
            self.fingerprint = fingerprint(source.identity, self.parts)

    def training_labels(self, graph_at: GraphAt) -> Tensor:
        return self.parts["train"]

    def batches(self, stage: Stage, graph_at: GraphAt, plan: Plan) -> Batches:
        graph, seeds = graph_at(WHOLE), self.parts["train"]
        if stage == "train" and plan.needs.pairs is not None:
            return self.steps(graph, seeds, plan)
        # At the test, validation's pairs are no candidates, and a method may start from them.
        told = torch.cat([seeds, self.parts["val"]], 1) if stage == "test" else seeds
        graph = graph.replace(sweep=plan.sweeps or None, known_index=told)
        return Once(lambda: graph.replace(pair_index=self.parts[stage]))

    @staticmethod
    def steps(graph: Graph, seeds: Tensor, plan: Plan) -> Shuffled:
        def on(part: Graph, pairs: Tensor, size: int) -> Period:
            def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
                return part.replace(pair_index=pairs[:, chunk], known_index=pairs)

            return Period(pairs.size(1), size, batch)

        if plan.sampler in ("saint", "cluster"):
            make = lambda part, inside: on(part, inside(seeds)[1], _BATCH)  # noqa: E731
            return Shuffled([in_subgraphs(make, graph, seeds, plan, join=True)])
        whole = on(graph, seeds, plan.seeds_of(seeds.size(1)))
        return Shuffled(
            [with_neighbours(whole, graph, plan, False, _RIVALS) if plan.sampler else whole]
        )

    def record(self) -> dict[str, Any]:
        return {"units": "matches", "matches": {stage: self._keys(stage) for stage in STAGES[:2]}}

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        for used, held_out in itertools.combinations(STAGES, 2) if "matches" in earlier else ():
            if count := int(torch.isin(self._keys(held_out), earlier["matches"][used]).sum()):
                raise UserError(
                    f"{count:,} {held_out} pairs were in the {used} set of the run that made these "
                    "weights, so their score would be too good. Use that run's split."
                )

    def _keys(self, stage: Stage) -> Tensor:
        left, right = (node_keys(self.source, nodes) for nodes in self.parts[stage])
        return hashed(left.numpy()) + right

    def _split(self, rule: SplitRule, test_size: float, seeds: int | None) -> splits.Split:
        source, generator = self.source, torch.Generator().manual_seed(rule.index)
        shuffled = torch.randperm(source.pairs.size(1), generator=generator)
        val, test = rule.val_size, test_size if rule.test_size is None else rule.test_size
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
            given, train = train.tensor_split(
                [max(round((0.1 if val is None else val) * len(train)), 1)]
            )
        parts = dict(zip(STAGES, (train, given, tested), strict=True))
        for stage, rows in parts.items():
            if not len(rows):
                raise UserError(
                    f"The split leaves none of the {len(shuffled):,} pairs for {stage}."
                )
        return parts
