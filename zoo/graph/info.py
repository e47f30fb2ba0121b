"""What a data module and a task tell each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from zoo.graph.graph import Graph

LabelKind = Literal["class", "multilabel", "value"]


@dataclass(frozen=True)
class GraphInfo:
    """The widths and counts from which a model builds its layers.

    Attributes:
        featureless: Whether all the node features were computed from the edges.
        label_names: The classes, the labels of a multi-label task, or the regression targets.
        link_types: For a task on pairs, the relations that it is about. The fields after it
            describe those links.
        num_links: How many it trains on.
        timed: Whether they are split by time.
        relation_counts: How many edges of each relation training sees.
        num_graphs: Of a set, how many it trains on.
        window: For signals, how many steps a node's features start with, each of `num_channels`.
            They end with `num_time_features`.
        period: How many steps their cycle has, or 0.
    """

    num_node_features: int
    num_nodes: int = 0
    num_edge_features: int = 0
    num_relations: int = 0
    num_node_types: int = 1
    weighted: bool = False
    label_kind: LabelKind | None = None
    label_names: tuple[str, ...] = ()
    link_types: tuple[str, ...] = ()
    num_links: int = 0
    directed: bool = False
    bipartite: bool = False
    timed: bool = False
    num_pair_features: int = 0
    featureless: bool = False
    relation_counts: tuple[int, ...] = ()
    num_graphs: int = 0
    window: int = 0
    horizon: int = 0
    num_channels: int = 0
    forecast_channels: tuple[int, ...] = ()
    num_time_features: int = 0
    period: int = 0

    @property
    def num_classes(self) -> int:
        return len(self.label_names)

    @property
    def edge_inputs(self) -> set[str]:
        """What the edges carry, under the names that `Encoder.uses` lists."""
        present = {
            "edge_weight": self.weighted,
            "edge_attr": self.num_edge_features > 0,
            "edge_type": self.num_relations > 1,
        }
        return {name for name, there in present.items() if there}


@dataclass(frozen=True)
class PairNeeds:
    """How to train on pairs.

    Attributes:
        num_negatives: How many for each link.
        keep_source: Whether a negative starts where its link does.
        remove_targets: Whether a batch's links are taken out of its graph.
        fixed_folds: Whether they are taken out before `prepare`, which reads the edges.
        common: Whether the scorer reads a pair's common neighbours.
        max_distance: Up to which it reads the distance between the ends, or 0.
    """

    negatives: str = "uniform"
    num_negatives: int = 1
    keep_source: bool = False
    remove_targets: bool = True
    fixed_folds: bool = False
    common: bool = False
    max_distance: int = 0


@dataclass(frozen=True)
class Needs:
    """What a model needs of its batches.

    Attributes:
        hops: How far an output looks, or None for the whole graph.
        trims: Whether the model reads a batch's per-hop counts and full-graph degrees.
        trains_on_all_nodes: Whether training, unlike evaluation, depends on distant nodes.
        prepare: Gives tensors with a row for each node, which batches carry as attributes.
        pairs: Set by a task that takes gradient steps on pairs.
        selective: Whether it computes any rows on their own, from the whole graph.
        prepare_key: Names all that decides what `prepare` gives, which is then cached on disk.
        takes_steps: Whether it is an encoder, and not a method.
        node_bytes: About what a training step keeps for each node.
        edge_bytes: The same for each edge.
        prepares_in_steps: Whether training and scoring call `prepare` on graphs of their own.
    """

    hops: int | None = None
    trims: bool = False
    trains_on_all_nodes: bool = False
    prepare: Callable[[Graph], dict[str, Tensor]] | None = None
    pairs: PairNeeds | None = None
    selective: bool = False
    prepare_key: str | None = None
    takes_steps: bool = False
    node_bytes: int = 0
    edge_bytes: int = 0
    prepares_in_steps: bool = False
