"""Links as the units of link prediction."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage
from zoo.data.links import leaks
from zoo.data.links.batches import Once, Period, Shuffled, usual_size, without_links
from zoo.data.links.negatives import Negatives
from zoo.data.links.queries import Queries
from zoo.data.links.split import split_links
from zoo.data.links.units import PairUnits, fact_keys
from zoo.data.source import RawGraph
from zoo.data.units import GraphAt, SplitRule
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph, Needs, PairNeeds

HARD_NEGATIVES = 50
MAX_HARD_LINKS = 10_000
# One question with thousands of answers would outweigh the rest of its batch.
_ANSWERS_AT_ONCE = 32
_SCORES_AT_ONCE, _MOST_QUERIES, _LEAST_QUERY_STEPS = 1 << 25, 1024, 8


class LinkUnits(PairUnits):
    """Plain links are scored against negatives; typed and bipartite ones against every node."""

    def __init__(self, source: RawGraph, rule: SplitRule) -> None:
        super().__init__(source)
        links, self.seed = self.links, rule.index
        eligible = (links.ends[0] != links.ends[1]) | links.typed
        split = split_links(links, rule, eligible, links.link if links.typed else links.pair)
        self.hold_out(split, {stage: links.distinct(split.targets[stage]) for stage in STAGES})

    def training_labels(self) -> Tensor:
        return self.links.relation[self.targets["train"]]

    def batches(
        self, stage: Stage, graph_at: GraphAt, needs: Needs, batch_size: int | None
    ) -> Iterable[Graph]:
        if stage != "train":
            return Once(lambda: self._evaluation(stage, graph_at(self.views[stage])))
        if needs.pairs is None:
            return Once(lambda: self._for_method(graph_at(self.views[stage])))
        periods = list(self.periods(reads_edges=needs.hops != 0 or not self.links.typed))
        make = self._query_period if self.links.typed else self._pair_period
        return Shuffled(
            [
                make(graph_at(view), view, rows, needs.pairs, holds, batch_size, len(periods))
                for view, rows, holds in periods
            ]
        )

    def record(self) -> dict[str, Any]:
        typed = {"facts": self._sampled(fact_keys(self.source, self.links))}
        return super().record() | (typed if self.links.typed else {})

    def refuse_leak(self, earlier: dict[str, Any]) -> None:
        if not leaks.is_same_graph(self.source, earlier):
            return
        if "pairs" not in earlier:
            raise UserError("The run that made these weights has seen every link of this graph.")
        if self.links.typed and "facts" in earlier:
            self._refuse_overlap(fact_keys(self.source, self.links), earlier["facts"], "links")
        else:
            keys = leaks.edge_keys(self.source, self.links)
            self._refuse_overlap(keys, earlier["pairs"], "links")

    def _for_method(self, graph: Graph) -> Graph:
        rows = self.targets["train"]
        pairs, relation = self.ends_in(graph, rows), self.links.relation[rows]
        return graph.replace(pair_index=pairs, pair_type=relation, y=torch.ones(len(rows)))

    def _pair_period(
        self,
        graph: Graph,
        view: View,
        rows: Tensor,
        needs: PairNeeds,
        holds_targets: bool,
        size: int | None,
        periods: int,
    ) -> Period:
        links, shown = self.ends_in(graph, rows), self.ends_in(graph, self.shown(view))
        (relation,) = self.links.relations
        negatives = Negatives(graph, relation, shown, torch.cat([shown, links], 1))

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            pairs = links[:, chunk]
            pairs = pairs if relation.directed else _either_way(pairs, generator)
            others = pairs.repeat(1, needs.num_negatives)
            others = negatives.draw(needs.negatives, others, needs.keep_source, generator)
            seen = without_links(graph, pairs) if holds_targets and needs.remove_targets else graph
            return seen.replace(**_contrasted(pairs, others))

        return Period(len(rows), size or usual_size(len(rows), periods), batch)

    def _query_period(
        self,
        graph: Graph,
        view: View,
        rows: Tensor,
        needs: PairNeeds,
        holds_targets: bool,
        size: int | None,
        periods: int,
    ) -> Period:
        queries = self._queries(graph, rows).with_at_most(_ANSWERS_AT_ONCE)

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            asked, seen = queries[chunk], graph
            if holds_targets and needs.remove_targets:
                pairs = torch.stack([asked.node[asked.answers.row], asked.answers.col])
                seen = without_links(graph, pairs)
            return seen.replace(**asked.attributes(self.links.relations))

        most = min(_MOST_QUERIES, _SCORES_AT_ONCE // graph.num_nodes)
        usual = max(min(most, len(queries) // _LEAST_QUERY_STEPS), 1)
        return Period(len(queries), size or usual, batch)

    def _queries(self, graph: Graph, rows: Tensor) -> Queries:
        links = self.links
        rows = rows[torch.isin(links.ends[:, rows], graph.n_id.cpu()).all(0)]
        ends, relation = self.ends_in(graph, rows), links.relation[rows]
        return Queries.of(ends, relation, links.relations, graph.num_nodes, backward=links.typed)

    def _evaluation(self, stage: Stage, graph: Graph) -> Graph:
        """It depends on the data and the split alone, so every model gets the same one."""
        links, rows = self.links, self.targets[stage]
        every_row = torch.arange(len(links))
        attributes: dict[str, Tensor | None] = {}
        if links.typed or self.info["bipartite"]:
            asked, known = self._queries(graph, rows), self._queries(graph, every_row)
            attributes = asked.attributes(links.relations)
            attributes["answer_known_index"] = known.answers_to(asked.node, asked.relation)
        if not links.typed:
            generator = torch.Generator().manual_seed(len(STAGES) * self.seed + STAGES.index(stage))
            shown = self.ends_in(graph, self.shown(self.views[stage]))
            negatives = Negatives(graph, links.relations[0], shown, self.ends_in(graph, every_row))
            pairs = self.ends_in(graph, rows[torch.randperm(len(rows), generator=generator)])
            pairs = pairs if links.relations[0].directed else _either_way(pairs, generator)
            draw = partial(negatives.draw, keep_source=False, generator=generator)
            attributes |= _contrasted(pairs, draw("uniform", pairs))
            first = pairs[:, :MAX_HARD_LINKS].repeat_interleave(HARD_NEGATIVES, 1)
            attributes["pair_hard_index"] = draw("hard", first).view(2, -1, HARD_NEGATIVES)
            if self.split.ends:
                is_new = self.source.times()[graph.n_id.cpu()] > self.split.ends["train"]
                attributes["pair_is_new"] = is_new[attributes["pair_index"]].any(0)
        return graph.replace(**attributes)


def _either_way(pairs: Tensor, generator: torch.Generator) -> Tensor:
    """Undirected links start at their lower node, which no model should learn."""
    return torch.where(torch.rand(pairs.size(1), generator=generator) < 0.5, pairs, pairs.flip(0))


def _contrasted(links: Tensor, negatives: Tensor) -> dict[str, Tensor | None]:
    """The links, and then rounds of a negative for each."""
    pairs = torch.cat([links, negatives], 1)
    return {"pair_index": pairs, "y": (torch.arange(pairs.size(1)) < links.size(1)).float()}
