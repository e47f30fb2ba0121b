"""Gathers the edges of every table and every shared key, as they stood at some time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.ids import Ids
from zoo.data.sources.tables.edges import Rows, edge_set
from zoo.data.sources.tables.joining import read_key_table
from zoo.data.sources.tables.layout import Layout
from zoo.data.sources.tables.shared_keys import shared_key_pairs
from zoo.data.stages import Fitted
from zoo.data.transforms.columns import encode_numbers, fit_numbers
from zoo.graph import join_edges
from zoo.notices import tell
from zoo.tables.table import Table, need_in_any


def fit_edges(
    layout: Layout, records: list[dict[str, Any]], present: Tensor, until: float | None
) -> Fitted:
    """The relations, and how to scale the features of the edges among the present nodes."""
    names = {name for record in records for name in record["relations"]}
    fitted: Fitted = {"relations": sorted(names | {f"shared {key}" for key in layout.shared_keys})}
    tables = [_until(r["rows"], present, until) for r in records if "features" in r["rows"]]
    if tables:
        # Sorted, so that the rows' order cannot move a rounding.
        columns = np.sort(torch.cat([rows["features"] for rows in tables]).numpy(), axis=0).T
        states, descriptions = zip(*map(fit_numbers, columns), strict=True)
        fitted["edge_features"] = list(states)
        for name, description in zip(layout.edge_features, descriptions, strict=True):
            tell(f"Edge feature {name}: {description}.")
    return fitted


def table_edges(
    layout: Layout,
    records: list[dict[str, Any]],
    ids: Ids,
    node_tables: dict[str, Table],
    present: Tensor,
    until: float | None,
    fitted: Fitted,
) -> dict[str, Any]:
    """The graph's `edge_` attributes and its `num_relations`, among the nodes that are present."""
    records = [record | {"rows": _until(record["rows"], present, until)} for record in records]
    records += _shared_keys(layout, ids, node_tables, present, until)
    found = sorted({name for record in records for name in record["relations"]})
    # A relation that training never saw gets a number after the known ones.
    known = fitted["relations"]
    relations = {name: number for number, name in enumerate(dict.fromkeys([*known, *found]))}
    directed, renumbered = any(record["directed"] for record in records), present.cumsum(0) - 1
    sets = []
    for record in records:
        rows = record["rows"]
        if "features" in rows and (x := scale_features(rows.pop("features"), fitted)) is not None:
            rows["features"] = x
        numbers = torch.tensor([relations[name] for name in record["relations"]]).int()
        rows["relation"] = (
            numbers[rows["relation"]] if "relation" in rows else numbers.expand(len(rows["ends"]))
        )
        rows["ends"] = rows["ends"] if present.all() else renumbered[rows["ends"]]
        edges = edge_set(
            rows, record["name"], len(present), record["directed"], layout.reverse_edges
        )
        if directed and not record["directed"]:
            edges["edge_type"] = 2 * edges["edge_type"]
        if "edge_weight" in edges:
            edges["edge_weight"] = edges["edge_weight"].float()
        sets.append(edges)
    count = len(relations) * (1 + directed)
    joined = join_edges(sets)
    return joined | {
        "edge_type": joined["edge_type"].long() if count > 1 else None,
        "num_relations": count,
    }


def _until(rows: Rows, present: Tensor, until: float | None) -> Rows:
    if until is None:
        return dict(rows)
    kept = present[rows["ends"]].all(1) & (rows["time"] <= until if "time" in rows else True)
    return {name: values[kept] for name, values in rows.items()}


def scale_features(values: Tensor, fitted: Fitted) -> Tensor | None:
    """None if no column is of use."""
    columns = zip(values.numpy().T, fitted.get("edge_features", ()), strict=False)
    blocks = [encode_numbers(column, state) for column, state in columns if state]
    return torch.from_numpy(np.hstack(blocks)) if blocks else None


def _shared_keys(
    layout: Layout, ids: Ids, node_tables: dict[str, Table], present: Tensor, until: float | None
) -> Iterator[dict[str, Any]]:
    holders = [(table, np.arange(len(ids))[ids.span(kind)]) for kind, table in node_tables.items()]
    if layout.key_table is not None:
        table, text = read_key_table(layout)
        holders = [(table, ids.numbers(layout.node_types[0], text).numpy())]
    for key in layout.shared_keys:
        need_in_any([table for table, _ in holders], key)
        for table, nodes in holders:
            if (name := table.find(key)) is None:
                continue
            dated = [table.find(c) for c in (layout.node_time, layout.time) if c is not None]
            times = next((table.times(column) for column in dated if column), None)
            usable = present.numpy()[nodes] & (nodes >= 0)
            usable &= True if until is None or times is None else ~(times > until)
            *ends, counts = shared_key_pairs(
                table, name, np.where(usable, nodes, -1), times, layout.key_rule
            )
            rows = {"ends": torch.from_numpy(np.stack(ends, 1))}
            rows |= {"weight": torch.from_numpy(counts)} if layout.key_rule.weights else {}
            yield {"name": name, "relations": [f"shared {key}"], "rows": rows, "directed": False}
