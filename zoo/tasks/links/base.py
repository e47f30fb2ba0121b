"""What the tasks on pairs share."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from zoo import ops
from zoo.data.transforms.structure import communities
from zoo.graph import Graph, GraphInfo, Needs, PairNeeds, simple_pattern
from zoo.models import Encoder, Linear
from zoo.ops.dispatch import widened
from zoo.options import DropRate, Size
from zoo.tasks.base import Task
from zoo.tasks.links.perceptron import MAX_DISTANCE, PairFeature, PairOptions


class PairTask(Task):
    """Gives every node a vector, and reads pairs of them.

    Args:
        width: Of the vectors, which a linear head makes of the encoder's. Embeddings are used as
            they are.
        scorer_width: Of the hidden layer of a perceptron on pairs.
        scorer_dropout: The share of that layer to drop.
        pair_features: What that perceptron also reads: the `distance` between the two nodes, and
            whether they share a `community`.
    """

    patience = 30
    reads_common = False

    def __init__(
        self,
        *,
        width: Size | None = None,
        scorer_width: Size = 64,
        scorer_dropout: DropRate = 0.3,
        pair_features: list[PairFeature] | PairFeature | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.scorer_width, self.scorer_dropout = width, scorer_width, scorer_dropout
        self.pair_features = [pair_features] if isinstance(pair_features, str) else pair_features

    def edge_inputs(self, info: GraphInfo) -> set[str]:
        return {"edge_type"} if len(info.link_types) > 1 or info.bipartite else set()

    def pair_needs(self) -> PairNeeds:
        return PairNeeds()

    def needs(self) -> Needs:
        if self.encoder is None:
            return Needs()
        needs, pairs = super().needs(), self.pair_needs()
        prepares = type(self.encoder).prepare is not Encoder.prepare
        pairs = replace(
            pairs,
            fixed_folds=prepares and pairs.remove_targets,
            common=self.reads_common,
            max_distance=MAX_DISTANCE * ("distance" in (self.pair_features or [])),
        )
        key = needs.prepare_key and f"{needs.prepare_key} {self.pair_features}"
        return replace(needs, prepare=self._prepare, prepare_key=key, pairs=pairs)

    def build_vectors(self) -> int:
        """Make the head, and return the width of the vectors."""
        assert self.encoder is not None
        width = self.encoder.out_channels
        # ComplEx needs an even one.
        mapped = self.width or width + width % 2
        self.head = Linear(width, mapped) if self.encoder.needs_head else None
        return width if self.head is None else mapped

    @property
    def pair_options(self) -> PairOptions:
        return PairOptions(self.scorer_width, self.scorer_dropout, self.pair_features or [])

    def vectors(self, graph: Graph, nodes: Tensor | None = None) -> Tensor:
        return self.require_encoder().rows(graph, nodes, self.head)

    def pair_vectors(self, batch: Graph) -> Tensor:
        """`vectors`, of which only those that the batch's pairs need may have been computed."""
        if not (self.encoder is not None and self.encoder.selective):
            return self.vectors(batch)
        nodes = (pairs := ops.on_host(batch.pair_index)).flatten()
        if self.reads_common:
            shared = ops.common_neighbours(batch.on_host().derived(simple_pattern), pairs)
            nodes = torch.cat([nodes, shared.col])
        distinct = nodes.unique()
        z = self.vectors(batch, nodes := ops.send(distinct, self.device))
        return z.new_zeros(batch.num_nodes, z.size(1)).index_copy(0, nodes, z)

    def embed(self, batch: Graph) -> Tensor:
        return widened(self.vectors(batch, batch.target_index))

    def _prepare(self, graph: Graph) -> dict[str, Tensor]:
        assert self.encoder is not None
        own = {"community": communities(graph)} if "community" in (self.pair_features or []) else {}
        return self.encoder.prepare(graph) | own
