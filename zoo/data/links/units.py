"""What the tasks on pairs share: a split of links, the graphs that it shows, and a guard."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage
from zoo.data.cache import fingerprint, hashed
from zoo.data.leaks import node_keys
from zoo.data.links import leaks
from zoo.data.links.rows import Links
from zoo.data.links.split import LinkSplit
from zoo.data.source import RawGraph
from zoo.data.units import Units
from zoo.data.view import WHOLE, View
from zoo.errors import UserError
from zoo.graph import Graph

# Under a split by time, training replays the test at these points of its own period: it is shown
# the links up to the first share, and predicts those up to the second.
_REPLAYS = ((0.3, 0.45), (0.45, 0.65), (0.6, 0.85), (0.75, 1.0))
_FOLDS = 4


class PairUnits(Units):
    """Until `hold_out` is called, nothing is split and every stage sees the whole graph.

    Attributes:
        targets: The rows of `links` that each stage trains or is scored on.
    """

    targets: dict[Stage, Tensor]

    def __init__(self, source: RawGraph) -> None:
        if source.links is None or not len(source.links):
            raise UserError("This task needs links to learn from. Give them with --data.edges.")
        self.source, self.links = source, source.links
        relations = self.links.relations
        self.views = dict.fromkeys(STAGES, WHOLE)
        self.structure = ([], ["degree", "pagerank"])
        self.info = {
            "link_types": tuple(relation.name for relation in relations),
            "directed": any(relation.directed for relation in relations),
            "bipartite": all(relation.bipartite for relation in relations),
        }

    def hold_out(self, split: LinkSplit, targets: dict[Stage, Tensor], *answers: Tensor) -> None:
        links, self.split, self.targets = self.links, split, targets
        for stage in STAGES:
            if not len(targets[stage]):
                raise UserError(
                    f"The split leaves none of the {len(links):,} rows of links for {stage}. "
                    "Give more of them, or change val_size and test_size."
                )
        chosen = [
            [values[..., rows] for values in (links.ends, links.relation, *answers)]
            for rows in targets.values()
        ]
        self.fingerprint = fingerprint(self.source.identity, chosen)
        self.info["num_links"] = len(targets["train"])
        self.views = dict.fromkeys(STAGES, View(hidden=split.hidden))
        if split.ends:
            until = split.ends["train"]
            self.views = {s: View(split.ends.get(s), until, split.hidden) for s in STAGES}
            self.structure = (["activity"], ["degree", "pagerank", "activity"])
            self.info["timed"] = True

    def periods(self, reads_edges: bool, fixed_folds: bool) -> Iterator[tuple[View, Tensor, bool]]:
        """What training is shown, the rows to predict from it, and whether it holds those rows."""
        rows, replays = self.targets["train"], 0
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
        pairs = leaks.edge_keys(self.source, self.links)
        return {
            "graph": self.source.identity,
            "until": self.split.ends.get("train"),
            "pairs": self._sampled(pairs),
        }

    def _sampled(self, keys: Tensor) -> dict[str, Tensor]:
        used = {"train": ~self.split.hidden, "val": self.targets["val"]}
        return {stage: leaks.sample(keys[rows]) for stage, rows in used.items()}

    def _refuse_seen(
        self, keys: Tensor | None, earlier: dict[str, Any], entry: str, what: str
    ) -> None:
        """By the keys under `entry`; or by the pairs, if relations or times have been respelt."""
        seen = earlier.get(entry)
        if keys is None or seen is None or torch.isin(seen["train"], keys).float().mean() < 0.5:
            keys, seen = leaks.edge_keys(self.source, self.links), earlier["pairs"]
        for used, held_out in itertools.combinations(STAGES, 2):
            if used in seen and torch.isin(keys[self.targets[held_out]], seen[used]).any():
                raise UserError(
                    f"The run that made these weights has seen {what} of this split's {held_out} "
                    "set, so their score would be too good. Train it on this same split, as "
                    "EdgePretraining does when it is given the same data options."
                )


def fact_keys(source: RawGraph, links: Links, *details: Tensor) -> Tensor:
    """Hashes that tell apart the directions and the relations of a pair."""
    names = hashed(np.array([relation.name for relation in links.relations], object))
    own = node_keys(source, torch.arange(source.num_nodes))[links.ends[0]]
    return leaks.edge_keys(source, links, own, names[links.relation], *details)
