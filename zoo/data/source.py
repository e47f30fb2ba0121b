"""What a source hands to its data module."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.data.base import Fitted, Stage, Target
from zoo.data.cache import fingerprint, hashed
from zoo.data.ids import Ids
from zoo.data.labels import Labels, read_labels
from zoo.data.links.rows import Links, Relation
from zoo.data.pyg_splits import own_labels, own_masks
from zoo.data.scaling import compact
from zoo.data.view import View
from zoo.errors import UserError, some
from zoo.graph import Graph, keep_edges
from zoo.notices import tell
from zoo.ops import Features, SparseMatrix


class RawGraph:
    """One graph before anything is fitted on it.

    Attributes:
        identity: A hash of its content.
        ids: The user's names for the nodes, or None if they are only numbered.
        order: The nodes in the order in which the user gave them, if that is another.
        is_dated: Whether the nodes have times of their own, and so are best split by time.
    """

    num_nodes: int
    identity: str
    ids: Ids | None = None
    order: Tensor | None = None
    is_dated = False

    @property
    def has_labels(self) -> bool:
        return False

    def read_labels(self, target: Target) -> Labels:
        raise NotImplementedError

    @cached_property
    def links(self) -> Links | None:
        """The edges that a task on pairs is about, or None if there are none."""
        raise NotImplementedError

    def read_link_labels(self, target: Target) -> Labels:
        """A label for each row of `links`."""
        raise UserError("These edges have no labels. In tables, name them with --data.label.")

    def link_features(self, fitted: Fitted) -> Tensor | None:
        """A row of features for each row of `links`, scaled as the graph's edges' are."""
        return None

    def graph_at(self, fitted: Fitted, view: View) -> Graph:
        """What a view shows, with `n_id`. What `fitted` lacks is fitted on it."""
        raise NotImplementedError

    def own_splits(self) -> dict[Stage, Tensor]:
        """For each stage, a `[nodes, splits]` mask. Empty if it has none."""
        return {}

    def times(self) -> Tensor:
        raise UserError("A split by time needs times. In tables, name them with --data.time.")

    def groups(self) -> Tensor:
        raise UserError("A split by group needs groups. In tables, name them with --data.group.")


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
    splits: dict[Stage, Tensor] = field(default_factory=dict)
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
    def from_pyg(data: Any) -> "Source":
        """From a PyG `Data` with `y` and, if it has splits, `train_mask` and the like."""
        edge_attr = None if data.edge_attr is None else _matrix(data.edge_attr)
        graph = Graph(
            x=None if data.x is None else _features(data.x),
            edge_index=data.edge_index.long(),
            edge_weight=None if data.edge_weight is None else data.edge_weight.float(),
            edge_attr=edge_attr,
            edge_type=data.get("edge_type"),
            num_nodes=data.num_nodes,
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

    def graph_at(self, fitted: Fitted, view: View) -> Graph:
        fitted.setdefault("featureless", self.graph.features is None)
        graph = self.graph.replace(n_id=torch.arange(self.num_nodes))
        if view.hidden is None:
            return graph
        count = len(self.links.relations) if "edge_type" in graph else None
        return keep_edges(graph.replace(edge_link=~view.hidden, num_relations=count), ~view.hidden)

    def own_splits(self) -> dict[Stage, Tensor]:
        return self.splits


def _matrix(values: Tensor) -> Tensor:
    return (values[:, None] if values.dim() == 1 else values.flatten(1)).float()


def _features(x: Tensor) -> Features:
    return _matrix(x) if x.layout == torch.strided else SparseMatrix.from_tensor(x.float())
