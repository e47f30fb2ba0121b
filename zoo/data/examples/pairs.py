"""What the tasks on pairs share: a split of links, the graphs that it shows, and a guard."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.cache import fingerprint, hashed
from zoo.data.examples import link_leaks
from zoo.data.examples.base import Question
from zoo.data.examples.leaks import node_keys
from zoo.data.examples.link_splits import LinkSplit
from zoo.data.examples.one_graph import OneGraphExamples
from zoo.data.links import Links
from zoo.data.samplers.feed import Feed
from zoo.data.samplers.plan import Plan
from zoo.data.source import RawGraph
from zoo.data.stages import STAGES, Split
from zoo.data.transforms.base import Transforms
from zoo.data.view import WHOLE, View
from zoo.errors import UserError
from zoo.graph import Graph

# Under a split by time, training replays the test at these points of its own period: it is shown
# the links up to the first share, and predicts those up to the second.
_REPLAYS = ((0.3, 0.45), (0.45, 0.65), (0.6, 0.85), (0.75, 1.0))
_FOLDS = 4


class PairExamples(OneGraphExamples):
    """Its rows are those of `links`. Unless it holds some out, every stage sees the whole graph."""

    what = "links"
    leak_remedy = (
        "Train it on this same split, as EdgePretraining does when it is given the same data "
        "options."
    )

    def __init__(self, source: RawGraph, question: Question) -> None:
        super().__init__(source, question)
        if source.links is None or not len(source.links):
            raise UserError("This task needs links to learn from. Give them with --data.edges.")
        self.links, self.structure = source.links, ([], ["degree", "pagerank"])
        self.bipartite = all(relation.bipartite for relation in self.links.relations)

    def hold_out(self, split: LinkSplit, parts: Split, *answers: Tensor) -> None:
        links, self.split, self.parts = self.links, split, parts
        self.refuse_empty()
        chosen = [
            [values[..., rows] for values in (links.ends, links.relation, *answers)]
            for rows in parts.values()
        ]
        self.fingerprint = fingerprint(self.source.identity, chosen)
        self.views = dict.fromkeys(STAGES, View(hidden=split.hidden))
        if split.ends:
            until = split.ends["train"]
            self.views = {s: View(split.ends.get(s), until, split.hidden) for s in STAGES}
            self.structure = (["activity"], ["degree", "pagerank", "activity"])

    def describe(self, transforms: Transforms) -> dict[str, Any]:
        relations = self.links.relations
        return super().describe(transforms) | {
            "link_types": tuple(relation.name for relation in relations),
            "directed": any(relation.directed for relation in relations),
            "bipartite": self.bipartite,
            "num_links": len(self.parts.get("train", ())),
            "timed": self.views["train"].edges_until is not None,
        }

    def whole_view(self, plan: Plan) -> View:
        # For a method it hides nothing, but marks which edges are links, as training's graph did.
        nothing = torch.zeros(len(self.links), dtype=torch.bool)
        return WHOLE if plan.needs.takes_steps else View(hidden=nothing)

    def to_predict(self, feed: Feed) -> Iterable[Graph]:
        raise UserError(
            "Trainer.predict cannot tell which of all the pairs to score. "
            "Use zoo.predict(task, pairs=...), or zoo.predict(task, top_k=10)."
        )

    def pair_names(self, pairs: Tensor, relation: Tensor) -> dict[str, pa.Array]:
        source, target = (self.source.node_ids.text.take(ends.numpy()) for ends in pairs)
        names = pa.array([each.name for each in self.links.relations])
        between = {"relation": names.take(relation.numpy())} if len(names) > 1 else {}
        return {"source": source, **between, "target": target}

    def periods(self, reads_edges: bool, fixed_folds: bool) -> Iterator[tuple[View, Tensor, bool]]:
        """What training is shown, the rows to predict from it, and whether it holds those rows."""
        rows, replays = self.parts["train"], 0
        if reads_edges and self.split.since is not None and self.links.time is not None:
            times = self.split.since[rows]
            ordered = times.sort().values
            for shares in _REPLAYS:
                start, end = (float(ordered[int(share * (len(rows) - 1))]) for share in shares)
                if start < end:
                    replays += 1
                    later = rows[(times > start) & (times <= end)]
                    yield View(end, start, self.links.time > start), later, False
        if not replays and fixed_folds:
            view, pair = self.views["train"], self.links.pair
            fold = hashed(pair.numpy()) % _FOLDS
            for number in fold[rows].unique():
                hidden = self.split.hidden | (fold == number)
                yield replace(view, hidden=hidden), rows[fold[rows] == number], False
        elif not replays:
            yield self.views["train"], rows, True

    def ends_in(self, graph: Graph, rows: Tensor) -> Tensor:
        """These rows' ends as the graph numbers them, less the rows with an end that it lacks."""
        place = torch.full((self.links.num_nodes,), -1)
        place[graph.n_id] = torch.arange(graph.num_nodes)
        ends = place[self.links.ends[:, rows]]
        return ends[:, (ends >= 0).all(0)]

    def shown(self, view: View) -> Tensor:
        """One row for each link that a view holds."""
        assert view.hidden is not None
        return self.links.distinct(~view.hidden)

    def record(self) -> dict[str, Any]:
        pairs = link_leaks.edge_keys(self.source, self.links)
        return {
            "graph": self.source.identity,
            "until": self.split.ends.get("train"),
            "pairs": self._sampled(pairs),
        }

    def _sampled(self, keys: Tensor) -> dict[str, Tensor]:
        used = {"train": ~self.split.hidden, "val": self.parts["val"]}
        return {stage: link_leaks.sample(keys[rows]) for stage, rows in used.items()}

    def _shared(
        self, keys: Tensor | None, earlier: dict[str, Any], entry: str
    ) -> tuple[Split, Split]:
        """By the keys under `entry`; or by the pairs, if relations or times have been respelt."""
        seen = earlier.get(entry)
        if keys is None or seen is None or torch.isin(seen["train"], keys).float().mean() < 0.5:
            keys, seen = link_leaks.edge_keys(self.source, self.links), earlier["pairs"]
        return {stage: keys[self.parts[stage]] for stage in STAGES[1:]}, seen


def fact_keys(source: RawGraph, links: Links, *details: Tensor) -> Tensor:
    """Hashes that tell apart the directions and the relations of a pair."""
    names = hashed(np.array([relation.name for relation in links.relations], object))
    own = node_keys(source, torch.arange(source.num_nodes))[links.ends[0]]
    return link_leaks.edge_keys(source, links, own, names[links.relation], *details)
