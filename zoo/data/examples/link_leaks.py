"""Remembers which edges a run was shown, so that no later run is scored on them."""

from typing import Any

import torch
from torch import Tensor

from zoo.data.cache import hashed
from zoo.data.examples.leaks import node_keys
from zoo.data.links import Links
from zoo.data.source import RawGraph
from zoo.data.view import View
from zoo.errors import UserError
from zoo.ops.intrinsics import GOLDEN

# A record keeps the smallest hashes: all of a small graph's, and a fair sample of a large one's.
MAX_KEPT = 100_000
# Two graphs with the same ids share a few edges by chance. An edited table shares most.
_SAME_GRAPH_SHARE = 0.5
_ROWS_AT_ONCE = 1 << 23


def record(source: RawGraph, training: View, validation: View) -> dict[str, Any]:
    """For a task on nodes, which is shown every edge up to some time."""
    seen: dict[str, Any] = {"graph": source.identity, "until": training.edges_until}
    if (links := source.links) is None:
        return seen | {"pairs": {}}
    shown = {"train": training.edges_until, "val": validation.edges_until}
    kept = {until: _sampled_edges(source, links, until) for until in set(shown.values())}
    return seen | {"pairs": {stage: kept[until] for stage, until in shown.items()}}


def edge_keys(source: RawGraph, links: Links, *details: Tensor) -> Tensor:
    """A hash of each row's two ids, in either order, and of its details."""
    keys = _node_hashes(source)[links.as_given].sum(0)
    for detail in details:
        keys = keys * GOLDEN + hashed(detail.numpy())
    return keys


def sample(keys: Tensor) -> Tensor:
    """The smallest distinct keys, in order."""
    if len(keys) > 8 * MAX_KEPT:
        # Hashes are uniform, so this spares sorting most of them.
        low = keys[keys < int((8 * MAX_KEPT / len(keys) - 0.5) * 2**64)].unique()
        keys = low if len(low) >= MAX_KEPT else keys
    distinct: Tensor = keys.unique()[:MAX_KEPT].clone()
    return distinct


def is_same_graph(source: RawGraph, earlier: dict[str, Any]) -> bool:
    if earlier["graph"] == source.identity:
        return True
    before = earlier.get("pairs", {}).get("train")
    if before is None or not len(before) or source.links is None:
        return False
    now = _sampled_edges(source, source.links, None)
    # Samples can be compared only as far as both reach.
    reach = min((each[-1] for each in (before, now) if len(each) == MAX_KEPT), default=None)
    before, now = (each if reach is None else each[each <= reach] for each in (before, now))
    return bool(torch.isin(now, before).sum() >= _SAME_GRAPH_SHARE * min(len(before), len(now)))


def refuse_future(source: RawGraph, training: View, earlier: dict[str, Any]) -> None:
    """A split by time must not start from weights that were trained on what came later."""
    now, before = training.edges_until, earlier["until"]
    if now is not None and (before is None or before > now) and is_same_graph(source, earlier):
        raise UserError(
            "The run that made these weights trained on edges from after this split's training "
            "period, so the score would be too good. Pretrain on a split by time that ends sooner."
        )


def _node_hashes(source: RawGraph) -> Tensor:
    return hashed(node_keys(source, torch.arange(source.num_nodes)).numpy())


def _sampled_edges(source: RawGraph, links: Links, until: float | None) -> Tensor:
    """`sample(edge_keys(...))`, a part of the rows at a time."""
    hashes, kept = _node_hashes(source), [links.as_given.new_zeros(0)]
    for start in range(0, len(links), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        keys = hashes[links.as_given[:, rows]].sum(0)
        kept.append(
            sample(keys if until is None or links.time is None else keys[links.time[rows] <= until])
        )
    return sample(torch.cat(kept))
