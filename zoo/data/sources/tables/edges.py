"""Turns rows of edges into a graph's edges: in both directions, and whatever the rows' order."""

from typing import Any

import torch
from torch import Tensor

from zoo.notices import tell
from zoo.ops import distinct

Rows = dict[str, Tensor]
"""`ends` as `[rows, 2]`, and perhaps `relation`, `weight`, `time` and `features`."""


def edge_set(
    rows: Rows, name: str, num_nodes: int, directed: bool, reverse: bool
) -> dict[str, Any]:
    """The `edge_` attributes of a graph. Relation r is type 2r one way and 2r + 1 the other.

    Repeated rows become one edge, unless they have times or features and so are events. Their
    weights add up, but an undirected edge that is listed from both ends is not counted twice.
    """
    given = len(rows["ends"])
    if "time" in rows or "features" in rows:
        rows = _take(rows, _order(rows, num_nodes, "time", "weight", "features"))
        rows = rows if directed else _without_mirrors(rows, num_nodes)
    else:
        if directed or "weight" in rows:
            rows = _merged(rows, num_nodes, "sum")
        if not directed:
            rows = _merged(rows | {"ends": _low_first(rows["ends"])}, num_nodes, "amax")
    if merged := given - len(rows["ends"]):
        tell(f"{name}: {merged:,} of {given:,} rows repeat an edge, and are merged with it.")
    ends = rows["ends"]
    back = _take(rows, (ends[:, 0] != ends[:, 1]) & (reverse or not directed))
    back["ends"] = back["ends"].flip(1)
    if directed:
        rows = rows | {"relation": 2 * rows["relation"]}
        back["relation"] = 2 * back["relation"] + 1
    names = {"relation": "edge_type", "features": "edge_attr"}
    edges = {names.get(k, f"edge_{k}"): torch.cat([rows[k], back[k]]) for k in rows if k != "ends"}
    edge_index = torch.empty(2, len(ends) + len(back["ends"]), dtype=torch.long)
    edge_index[:, : len(ends)], edge_index[:, len(ends) :] = ends.T, back["ends"].T
    return edges | {"edge_index": edge_index}


def _take(rows: Rows, index: Tensor) -> Rows:
    index = index.nonzero()[:, 0] if index.dtype == torch.bool else index
    return {name: values.index_select(0, index) for name, values in rows.items()}


def _low_first(ends: Tensor) -> Tensor:
    return torch.stack([torch.minimum(*ends.T), torch.maximum(*ends.T)], 1)


def _pairs(rows: Rows, num_nodes: int) -> Tensor:
    return rows["ends"][:, 0].long() * num_nodes + rows["ends"][:, 1]


def _order(rows: Rows, num_nodes: int, *ties: str) -> Tensor:
    """By relation and ends, and then by the values named in `ties`."""
    keys = [rows["relation"], _pairs(rows, num_nodes)]
    keys += [key for name in ties if name in rows for key in torch.atleast_2d(rows[name].t())]
    order = None
    for key in reversed(keys):
        if len(key) and (key != key[0]).any():
            order = (
                key.argsort(stable=True)
                if order is None
                else order[key[order].argsort(stable=True)]
            )
    return torch.arange(len(keys[0])) if order is None else order


def _run_starts(*keys: Tensor) -> Tensor:
    starts = torch.zeros(len(keys[0]), dtype=torch.bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= (key[1:] != key[:-1]).view(len(key) - 1, -1).any(1) if len(key) > 1 else False
    return starts


def _merged(rows: Rows, num_nodes: int, reduce: str) -> Rows:
    relation, ends = rows["relation"], rows["ends"]
    if rows.keys() == {"ends", "relation"} and (relation == relation[:1]).all():
        # With nothing to carry along, sorting the values is enough.
        pairs = distinct(_pairs(rows, num_nodes))
        ends = torch.stack([first := pairs // num_nodes, pairs - first * num_nodes], 1).to(ends)
        return {"ends": ends, "relation": relation[: len(ends)]}
    rows = _take(rows, _order(rows, num_nodes))
    starts = _run_starts(rows["relation"], rows["ends"])
    merged = _take(rows, starts)
    if "weight" in rows:
        runs = starts.cumsum(0) - 1
        merged["weight"].scatter_reduce_(0, runs, rows["weight"], reduce, include_self=False)
    return merged


def _without_mirrors(rows: Rows, num_nodes: int) -> Rows:
    """Undirected events, less those that only give another again from its other end."""
    flipped = rows["ends"][:, 0] > rows["ends"][:, 1]
    rows = rows | {"ends": _low_first(rows["ends"])}
    order = _order(
        rows | {"flipped": flipped.long()}, num_nodes, "time", "weight", "features", "flipped"
    )
    rows, flipped = _take(rows, order), flipped[order]
    runs = _run_starts(*rows.values()).cumsum(0) - 1
    return _take(rows, ~(flipped & torch.isin(runs, runs[~flipped])))
