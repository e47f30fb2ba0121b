"""Sources that are already tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.cache import fingerprint, hashed
from zoo.data.ids import Ids
from zoo.data.labels import Labels, read_labels
from zoo.data.links import Links, Relation
from zoo.data.source import RawGraph, RawSet
from zoo.data.sources.pyg_splits import own_labels, own_masks
from zoo.data.stages import Fitted, Split, Target
from zoo.data.transforms.columns import encode_numbers, fit_numbers
from zoo.data.transforms.scaling import compact
from zoo.data.view import View
from zoo.errors import UserError, some
from zoo.graph import Graph, keep_edges
from zoo.notices import tell
from zoo.ops import Features, SparseMatrix


@dataclass
class Source(RawGraph):
    """A graph that is already tensors, with its labels kept apart.

    Attributes:
        graph: Raw features and edges.
        labels: A class number or a row of values for each node. -1 or NaN means unknown.
        label_names: The classes, or the columns of `labels`.
        splits: The dataset's own splits: for each stage, a `[nodes, splits]` mask.
        edge_split: Its own split of the edges: 0, 1 and 2 for the stages, and -1 for none.
    """

    graph: Graph
    labels: Tensor | None = None
    label_names: tuple[str, ...] = ()
    splits: Split = field(default_factory=dict)
    edge_split: Tensor | None = None

    def __post_init__(self) -> None:
        graph = self.graph
        edges = graph.edge_index
        if edges.numel() and not 0 <= edges.min() <= edges.max() < graph.num_nodes:
            raise UserError(f"edge_index names nodes outside 0 to {graph.num_nodes - 1}.")
        for name in ("x", "edge_weight", "edge_attr"):
            value = graph.stored.get(name)
            values = value.values if isinstance(value, SparseMatrix) else value
            # The sum makes no copy of what may be a mapped file.
            if values is None or values.sum().isfinite():
                continue
            if count := int((~values.isfinite()).sum()):
                raise UserError(f"{name} holds {count} NaN or infinite values. Replace them.")
        if graph.edge_weight is not None and (count := int((graph.edge_weight < 0).sum())):
            raise UserError(f"{count} edge weights are negative. Use them as edge features.")
        if graph.features is not None:
            self.graph = graph.replace(x=compact(graph.features))
        self.num_nodes, self.identity = graph.num_nodes, fingerprint(self.graph)

    @staticmethod
    def from_pyg(data: Any, **attributes: Tensor) -> "Source":
        """From a PyG `Data` with `y` and, if it has splits, `train_mask` and the like."""
        edges = torch.zeros(2, 0) if data.edge_index is None else data.edge_index
        if data.edge_index is None and "adj_t" in data:
            raise UserError(
                "This graph has adj_t in place of edge_index. Leave out ToSparseTensor."
            )
        edge_attr = None if data.edge_attr is None else _matrix(data.edge_attr)
        graph = Graph(
            x=None if data.x is None else _features(data.x),
            edge_index=edges.long(),
            edge_weight=None if data.edge_weight is None else data.edge_weight.float(),
            edge_attr=edge_attr,
            edge_type=data.get("edge_type"),
            num_nodes=data.num_nodes,
            **attributes,
        )
        masks, labels = own_masks(data), own_labels(data)
        if masks and len(masks["train"]) != data.num_nodes:
            held, part = torch.stack([*masks.values()])[:, :, 0].max(0)
            return Source(graph, labels, edge_split=part.masked_fill(~held, -1))
        return Source(graph, labels, splits=masks)

    @property
    def has_labels(self) -> bool:
        return self.labels is not None

    def read_labels(self, target: Target) -> Labels:
        labels = read_labels(self.labels, self.label_names, self.num_nodes, target)
        if labels.kind != "class" or not self.splits:
            return labels
        # A dataset marks its unlabelled nodes with a class, as Elliptic does, and splits the rest.
        in_split = torch.cat([*self.splits.values()], 1).any(1) & labels.known
        present, used = (labels.values[rows].unique() for rows in (labels.known, in_split))
        unused = [labels.names[number] for number in present[~torch.isin(present, used)]]
        if not unused or not len(used):
            return labels
        tell(f"The data's own split has no node of class {some(unused)}, so that means no label.")
        return labels.without(unused)

    def read_link_labels(self, target: Target) -> Labels:
        return read_labels(self.labels, self.label_names, self.graph.num_edges, target, "edges")

    @cached_property
    def links(self) -> Links:
        graph, nodes = self.graph, self.num_nodes
        relation = graph.get("edge_type", torch.tensor(0).expand(graph.num_edges))
        names = range(int(relation.max()) + 1 if "edge_type" in graph and len(relation) else 1)
        # Sums of hashes tell whether the edges are their own reverses, with no sort.
        gap = torch.tensor(0)
        for ends, kind in zip(
            graph.edge_index.split(1 << 22, 1), relation.split(1 << 22), strict=True
        ):
            keys = hashed(((ends * nodes + ends.flip(0)) * len(names) + kind).flatten().numpy())
            gap += keys[: len(kind)].sum() - keys[len(kind) :].sum()
        relations = tuple(Relation(str(name), bool(gap)) for name in names)
        return Links(nodes, graph.edge_index, relation, relations, part=self.edge_split)

    def fit(self, view: View) -> Fitted:
        return {"featureless": self.graph.features is None}

    def graph_at(self, columns: Fitted, view: View) -> Graph:
        graph = self.graph.replace(n_id=torch.arange(self.num_nodes))
        if view.hidden is None:
            return graph
        count = len(self.links.relations) if "edge_type" in graph else None
        return keep_edges(graph.replace(edge_link=~view.hidden, num_relations=count), ~view.hidden)

    def own_splits(self) -> Split:
        return self.splits


def _matrix(values: Tensor) -> Tensor:
    return (values[:, None] if values.dim() == 1 else values.flatten(1)).float()


def _features(x: Tensor) -> Features:
    return _matrix(x) if x.layout == torch.strided else SparseMatrix.from_tensor(x.float())


class TensorSet(RawSet):
    """Graphs that are already tensors.

    Args:
        graph: All of them as one, graph after graph.
        sizes: How many nodes each has.
        labels: A class number or a row of values for each graph, or for each node. -1 or NaN means
            unknown.
        label_names: The classes, or the columns of `labels`.
        splits: Its own splits: for each stage, a `[graphs, splits]` or `[nodes, splits]` mask.
    """

    def __init__(
        self,
        graph: Graph,
        sizes: Tensor,
        labels: Tensor | None,
        label_names: Sequence[str] = (),
        splits: Split | None = None,
    ) -> None:
        self.splits = splits or {}
        owner = torch.repeat_interleave(sizes)
        edges = graph.edge_index
        if len(owner) != graph.num_nodes or (
            edges.numel() and not 0 <= edges.min() <= edges.max() < len(owner)
        ):
            raise UserError(
                f"The sizes add up to {len(owner)}, which the nodes and edges must fit."
            )
        if not torch.equal(*owner[edges]):
            raise UserError("An edge joins two different graphs.")
        self.whole, self.sizes, self.labels, self.label_names = graph, sizes, labels, label_names
        self.ids, self.identity = Ids.counting(len(sizes)), fingerprint(graph, sizes)

    def read_labels(self, target: Target) -> Labels:
        return read_labels(self.labels, tuple(self.label_names), len(self.sizes), target, "graphs")

    def read_node_labels(self, target: Target) -> Labels:
        if self.labels is None or len(self.labels) != self.whole.num_nodes:
            return super().read_node_labels(target)
        return read_labels(self.labels, tuple(self.label_names), self.whole.num_nodes, target)

    def node_keys(self) -> Tensor:
        whole, sizes = self.whole, self.sizes
        graph, number = self.node_places()
        source, target = whole.edge_index
        contents = hashed(number.numpy()).index_add(0, target, hashed(~number[source].numpy()))
        if whole.x is not None:
            contents += hashed(whole.x.nansum(1).numpy())
        return torch.zeros_like(sizes).index_add(0, graph, hashed(contents.numpy()))[graph] + number

    def own_splits(self) -> Split:
        return self.splits if self._splits_graphs else {}

    def node_splits(self) -> Split:
        return {} if self._splits_graphs else self.splits

    @property
    def _splits_graphs(self) -> bool:
        return all(len(mask) == len(self.sizes) for mask in self.splits.values())

    def fit(self, training: Tensor) -> Fitted:
        whole = self.whole
        masks = {"x": training, "edge_attr": training[whole.edge_index[0]]}
        return {name: _fit_columns(whole[name][masks[name]]) for name in masks if name in whole}

    def graph(self, columns: Fitted) -> Graph:
        whole = self.whole
        scaled = {
            name: _scaled(whole[name], columns[name], name)
            for name in ("x", "edge_attr")
            if name in whole and name in columns
        }
        return whole.replace(**scaled, num_nodes=whole.num_nodes)


def _fit_columns(seen: Tensor) -> Fitted:
    """Columns of 0 and 1 stay as they are, and the others are encoded as a table's would be."""
    others = ((seen != 0) & (seen != 1)).any(0).nonzero()[:, 0].tolist()
    states = {column: fit_numbers(seen[:, column].double().numpy())[0] for column in others}
    return {"width": seen.size(1), "states": states}


def _scaled(values: Tensor, fitted: Fitted, name: str) -> Tensor | None:
    if (width := fitted["width"]) != values.size(1):
        raise UserError(f"{name}: the model was trained on {width} columns, not {values.size(1)}.")
    states = fitted["states"]
    blocks = [values[:, [c for c in range(width) if c not in states]].nan_to_num().numpy()]
    blocks += [encode_numbers(values[:, c].double().numpy(), s) for c, s in states.items() if s]
    return torch.from_numpy(np.hstack(blocks, dtype=np.float32))
