"""Graphs from Python whose nodes have types or names, which are read as tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zoo.data.examples.base import Examples, Question
from zoo.data.source import RawGraph
from zoo.data.sources.pyg_objects import only_graph, refuse_peeking, transformed
from zoo.data.sources.tables.module import GraphTables
from zoo.errors import UserError
from zoo.registry import register

_NODE_COLUMNS = ("y", "time", "train_mask", "val_mask", "test_mask")


class _Converted(GraphTables):
    """What `tables` gives are the options' defaults."""

    def __init__(self, data: Any, **kwargs: Any) -> None:
        # From a checkpoint, which only names it. Reading then asks for it again.
        found = {"edges": Path(data)} if isinstance(data, str) else self.tables(data)
        unset = [name for name in found if kwargs.get(name) is None or kwargs[name] is False]
        kwargs.update({name: found[name] for name in unset})
        super().__init__(**kwargs)

    def tables(self, data: Any) -> dict[str, Any]:
        raise NotImplementedError


@register
class NetworkXGraph(_Converted):
    """A NetworkX graph, given from Python. Its nodes' attributes are the features.

    The attribute `y` or `label` is the label, and the edges' `weight` is their weight.

    Args:
        data: The graph.
    """

    def tables(self, data: Any) -> dict[str, Any]:
        nodes = pd.DataFrame([attributes for _, attributes in data.nodes(data=True)])
        edges = pd.DataFrame([attributes for *_, attributes in data.edges(data=True)])
        ends = [[str(edge[end]) for edge in data.edges] for end in (0, 1)]
        vectors = [name for name in nodes if nodes[name].map(np.ndim).any()]
        try:
            blocks = [np.stack(nodes.pop(name)).astype(np.float32) for name in vectors]
        except ValueError:
            raise UserError(
                f"Every node needs as many numbers in {' and '.join(vectors)}."
            ) from None
        # Under names that no attribute is likely to have.
        return {
            "nodes": nodes.assign(**{"node name": [*map(str, data)]}),
            "edges": edges.assign(**{"from node": ends[0], "to node": ends[1]}),
            "node_id": "node name",
            "source": "from node",
            "target": "to node",
            "features": np.hstack(blocks) if blocks else None,
            "label": next((n for n in ("y", "label") if n in nodes or n in edges), None),
            "weight": "weight" if "weight" in edges else None,
            "directed": data.is_directed(),
        }


@register
class PyGHeteroGraph(_Converted):
    """A PyG `HeteroData`, given from Python. A relation that only reverses another is left out.

    Args:
        data: The graph, or a dataset of one.
        transform: One of PyG's transforms, or any function from a graph to a graph.
    """

    def __init__(self, data: Any, *, transform: Any = None, **kwargs: Any) -> None:
        changed = data if isinstance(data, str) else transformed(only_graph(data), transform)
        super().__init__(changed, **kwargs)
        self.data, self.transform = data, transform

    def examples(self, source: RawGraph, question: Question) -> Examples:
        refuse_peeking(examples := super().examples(source, question), self.data, self.transform)
        return examples

    def tables(self, data: Any) -> dict[str, Any]:
        nodes, edges, directed = {}, {}, False
        seen: dict[tuple[str, str], list[Tensor]] = {}
        for kind, store in data.node_items():
            own = {name: store[name] for name in _NODE_COLUMNS if name in store}
            nodes[kind] = _frame({"id": torch.arange(store.num_nodes), **own})
        for (first, name, second), store in sorted(data.edge_items(), key=_forward_first):
            keys, flipped = (_keys(each) for each in (store.edge_index, store.edge_index.flip(0)))
            if any(torch.equal(flipped, each) for each in seen.get((second, first), [])):
                continue
            seen.setdefault((first, second), []).append(keys)
            directed |= first == second and not torch.equal(keys, flipped)
            own = {n: store[n] for n in ("y", "time", "edge_weight", "edge_attr") if n in store}
            ends = dict(zip(("source", "target"), store.edge_index, strict=True))
            edges[f"{first}:{name}:{second}"] = _frame(ends | own)

        def columns(name: str) -> list[str] | None:
            tables = [*nodes.values(), *edges.values()]
            found = (c for table in tables for c in table if c.partition(" ")[0] == name)
            return [*dict.fromkeys(found)] or None

        features = {
            kind: x.to_dense().float().cpu().numpy() for kind, x in data.collect("x", True).items()
        }
        return {
            "nodes": nodes,
            "edges": edges,
            "node_id": "id",
            "source": "source",
            "target": "target",
            "features": features or None,
            "label": columns("y"),
            "ignore": columns("time") if any("time" in each for each in nodes.values()) else None,
            "weight": columns("edge_weight") and "edge_weight",
            "edge_features": columns("edge_attr"),
            "directed": directed,
        }


def _forward_first(item: tuple[tuple[str, str, str], Any]) -> bool:
    return item[0][1].startswith("rev_")


def _keys(edge_index: Tensor) -> Tensor:
    keys: Tensor = ((edge_index[0] << 32) + edge_index[1]).unique()
    return keys


def _frame(tensors: dict[str, Tensor]) -> pd.DataFrame:
    """A column for each of a matrix's. A class number below zero is no label."""
    columns = {}
    for name, value in tensors.items():
        value = value.cpu().reshape(len(value), -1)
        for number, column in enumerate(value[:, :1].T if name.endswith("_mask") else value.T):
            cells = pd.Series(column.numpy())
            if name == "y" and not column.is_floating_point():
                cells = cells.astype("Int64").mask(cells < 0)
            columns[
                name if value.size(1) == 1 or name.endswith("_mask") else f"{name} {number}"
            ] = cells
    return pd.DataFrame(columns)
