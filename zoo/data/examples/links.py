"""Links as the examples of link prediction."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from zoo.data.examples import link_leaks
from zoo.data.examples.base import Question
from zoo.data.examples.link_splits import split_links
from zoo.data.examples.pairs import PairExamples, fact_keys
from zoo.data.examples.queries import Queries
from zoo.data.examples.splits import SplitRule
from zoo.data.samplers.base import Inside, PairSteps, make_sampler
from zoo.data.samplers.batches import Batches, Once, Period, Shuffled
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.negatives import Negatives
from zoo.data.samplers.pairs import usual_size, without_links
from zoo.data.samplers.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.stages import STAGES, Split, Stage
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph, PairNeeds

HARD_NEGATIVES = 50
MAX_HARD_LINKS = 10_000
_HARD_TRIES = 24
# One question with thousands of answers would outweigh the rest of its batch.
_ANSWERS_AT_ONCE = 32
_SCORES_AT_ONCE, _MOST_QUERIES, _LEAST_QUERY_STEPS = 1 << 25, 1024, 8
_RIVALS = 1024


class LinkExamples(PairExamples):
    """Plain links are scored against negatives; typed and bipartite ones against every node."""

    def __init__(self, source: RawGraph, question: Question, rule: SplitRule) -> None:
        super().__init__(source, question)
        if not question.split:
            return
        links, self.seed = self.links, rule.index
        eligible = (links.ends[0] != links.ends[1]) | links.typed
        split = split_links(links, rule, eligible, links.link if links.typed else links.pair)
        self.hold_out(split, {stage: links.distinct(split.targets[stage]) for stage in STAGES})

    def batches(self, stage: Stage, feed: Feed) -> Batches:
        plan, graph_at = feed.plan, feed.graph
        needs, view = plan.needs, self.views[stage]
        if stage != "train":
            graph = graph_at(view).replace(sweep=plan.sweeps or None)
            return Once(lambda: self._evaluation(stage, graph))
        if needs.pairs is None:
            return Once(lambda: self._for_method(graph_at(view)))
        reads_edges = needs.hops != 0 or not self.links.typed
        periods = list(self.periods(reads_edges, needs.pairs.fixed_folds))
        return Shuffled(
            [
                self._period(graph_at(view), view, rows, holds, plan, len(periods))
                for view, rows, holds in periods
            ]
        )

    def record(self) -> dict[str, Any]:
        typed = {"facts": self._sampled(fact_keys(self.source, self.links))}
        return super().record() | (typed if self.links.typed else {})

    def shared_keys(self, earlier: dict[str, Any]) -> tuple[Split, Split] | None:
        if not link_leaks.is_same_graph(self.source, earlier):
            return None
        if "pairs" not in earlier:
            raise UserError("The run that made these weights has seen every link of this graph.")
        facts = fact_keys(self.source, self.links) if self.links.typed else None
        return self._shared(facts, earlier, "facts")

    def _for_method(self, graph: Graph) -> Graph:
        rows = self.parts["train"]
        pairs, relation = self.ends_in(graph, rows), self.links.relation[rows]
        return graph.replace(pair_index=pairs, pair_type=relation, y=torch.ones(len(rows)))

    def _period(
        self, graph: Graph, view: View, rows: Tensor, holds_targets: bool, plan: Plan, periods: int
    ) -> Period:
        needs, typed = plan.needs.pairs or PairNeeds(), self.links.typed
        removes = holds_targets and needs.remove_targets
        rows = rows[torch.isin(self.links.ends[:, rows], graph.n_id).all(0)]
        links, relation = self.ends_in(graph, rows), self.links.relation[rows]
        shown = links if typed else self.ends_in(graph, self.shown(view))

        def on(part: Graph, inside: Inside, removes: bool) -> Period:
            kept, ends = inside(links)
            if typed:
                return self._query_period(part, ends, relation[kept], removes)
            return self._pair_period(part, ends, inside(shown)[1], needs, removes, periods)

        return make_sampler(graph, links, plan).over_pairs(PairSteps(on, removes, _RIVALS * typed))

    def _pair_period(
        self,
        graph: Graph,
        links: Tensor,
        shown: Tensor,
        needs: PairNeeds,
        removes: bool,
        periods: int,
    ) -> Period:
        (relation,) = self.links.relations
        negatives = Negatives(graph, relation, shown, torch.cat([shown, links], 1))

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            pairs = links[:, chunk]
            pairs = pairs if relation.directed else _either_way(pairs, generator)
            others = pairs.repeat(1, needs.num_negatives)
            others = negatives.draw(needs.negatives, others, needs.keep_source, generator)
            seen = without_links(graph, pairs) if removes else graph
            return seen.replace(**_contrasted(pairs, others))

        return Period(links.size(1), usual_size(links.size(1), periods), batch)

    def _query_period(self, graph: Graph, links: Tensor, relation: Tensor, removes: bool) -> Period:
        queries = Queries.of(links, relation, self.links.relations, graph.num_nodes, backward=True)
        queries = queries.with_at_most(_ANSWERS_AT_ONCE)

        def batch(chunk: Tensor, generator: torch.Generator) -> Graph:
            asked, seen = queries[chunk], graph
            if removes:
                pairs = torch.stack([asked.node[asked.answers.row], asked.answers.col])
                seen = without_links(graph, pairs)
            return seen.replace(**asked.attributes(self.links.relations))

        most = min(_MOST_QUERIES, _SCORES_AT_ONCE // graph.num_nodes)
        return Period(len(queries), max(min(most, len(queries) // _LEAST_QUERY_STEPS), 1), batch)

    def _queries(self, graph: Graph, rows: Tensor) -> Queries:
        links = self.links
        rows = rows[torch.isin(links.ends[:, rows], graph.n_id).all(0)]
        ends, relation = self.ends_in(graph, rows), links.relation[rows]
        return Queries.of(ends, relation, links.relations, graph.num_nodes, backward=links.typed)

    def _evaluation(self, stage: Stage, graph: Graph) -> Graph:
        """It depends on the data and the split alone, so every model gets the same one."""
        links, rows = self.links, self.parts[stage]
        every_row = torch.arange(len(links))
        attributes: dict[str, Tensor | None] = {}
        if links.typed or self.bipartite:
            asked, known = self._queries(graph, rows), self._queries(graph, every_row)
            attributes = asked.attributes(links.relations)
            attributes["answer_known_index"] = known.answers_to(asked.node, asked.relation)
        if not links.typed:
            pairs, uniform, hard = self._contrasts(stage, graph)
            attributes |= _contrasted(pairs, uniform)
            attributes["pair_hard_index"] = hard.view(2, -1, HARD_NEGATIVES)
            if self.split.ends:
                is_new = self.source.times()[graph.n_id] > self.split.ends["train"]
                attributes["pair_is_new"] = is_new[attributes["pair_index"]].any(0)
        return graph.replace(**attributes)

    def _contrasts(self, stage: Stage, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        """A stage's links, and their uniform and hard negatives. The test's avoid validation's."""
        links, rows = self.links, self.parts[stage]
        taken = self.ends_in(graph, torch.arange(len(links)))
        if stage == "test":
            earlier = self._as_validated(graph)
            drawn = torch.cat(self._contrasts("val", earlier)[1:], 1)
            taken = torch.cat([taken, earlier.n_id[drawn]], 1)
        generator = torch.Generator().manual_seed(len(STAGES) * self.seed + STAGES.index(stage))
        shown = self.ends_in(graph, self.shown(self.views[stage]))
        negatives = Negatives(graph, links.relations[0], shown, taken)
        pairs = self.ends_in(graph, rows[torch.randperm(len(rows), generator=generator)])
        pairs = pairs if links.relations[0].directed else _either_way(pairs, generator)
        draw = partial(negatives.draw, keep_source=False, generator=generator)
        first = pairs[:, :MAX_HARD_LINKS].repeat_interleave(HARD_NEGATIVES, 1)
        uniform = draw("uniform", pairs)
        # A node has few near ones. If validation took them all, the test's would be easy.
        return pairs, uniform, draw("hard", first, tries=_HARD_TRIES, spares_half=stage == "val")

    def _as_validated(self, graph: Graph) -> Graph:
        """Of the test's nodes, which are all there are, those that validation has."""
        nodes, until = graph.n_id, self.views["val"].nodes_until
        nodes = nodes if until is None else nodes[~(self.source.times() > until)]
        types = graph.node_type[nodes] if "node_type" in graph else None
        return Graph(n_id=nodes, node_type=types, num_nodes=len(nodes))


def _either_way(pairs: Tensor, generator: torch.Generator) -> Tensor:
    """Undirected links start at their lower node, which no model should learn."""
    return torch.where(torch.rand(pairs.size(1), generator=generator) < 0.5, pairs, pairs.flip(0))


def _contrasted(links: Tensor, negatives: Tensor) -> dict[str, Tensor | None]:
    """The links, and then rounds of a negative for each."""
    pairs = torch.cat([links, negatives], 1)
    return {"pair_index": pairs, "y": (torch.arange(pairs.size(1)) < links.size(1)).float()}
