"""Pretraining Graph-Bert with no labels."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any, ClassVar, Literal, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, Needs, normalized_adjacency
from zoo.models import GraphBert, Linear
from zoo.models.graph_bert import Tokens
from zoo.ops.dispatch import widened
from zoo.options import DropRate, NonNegative, Positive, SearchSpace
from zoo.registry import Spec, register
from zoo.tasks.base import Task
from zoo.tasks.divergence import finite_outputs
from zoo.tasks.masking import Masked, mask
from zoo.tasks.metrics import metric_for
from zoo.tasks.optimization import Optimizer, Schedule
from zoo.tasks.predicting import Passes, Request
from zoo.tasks.reconstruction import Reconstruction


@register
class GraphBertPretraining(Task):
    """Trains `GraphBert` with no labels, and stops early by its loss on held-out nodes.

    Args:
        objective: `masked` recovers hidden features and hidden edges. `paper` hides nothing: it
            recovers the target's features, and the normalised adjacency as cosines.
        mask: Hide whole `nodes`, or single `attributes`.
        mask_rate: The share of those to hide in each epoch.
        edge_mask_rate: The share of the edges to hide.
        feature_weight: Of the loss on features.
        structure_weight: Of the loss on edges.
        hold_out_links: Leave out the links that `LinkPrediction` holds out with the same data
            options, so that it can start from this run.
        lr: The learning rate.
        weight_decay: The pull of the weights toward zero.
        optimizer: Adam adds the decay to the gradient; AdamW applies it directly.
        schedule: How the learning rate falls between the warm-up and the last epoch.
        warmup: The share of the steps over which the learning rate rises.
    """

    target = None
    seed: Tensor
    patience = 10
    max_epochs = 30
    default_encoder: ClassVar[Spec | None] = {"class_path": "GraphBert"}
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 1e-3, "high": 1e-2, "log": True},
        "weight_decay": None,
    }

    def __init__(
        self,
        *,
        objective: Literal["masked", "paper"] = "masked",
        mask: Literal["nodes", "attributes"] = "nodes",
        mask_rate: DropRate = 0.25,
        edge_mask_rate: DropRate = 0.15,
        feature_weight: NonNegative = 1.0,
        structure_weight: NonNegative = 1.0,
        hold_out_links: bool = False,
        lr: Positive = 0.003,
        weight_decay: NonNegative = 0.01,
        optimizer: Optimizer = "adamw",
        schedule: Schedule = "cosine",
        warmup: DropRate = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            lr=lr,
            weight_decay=weight_decay,
            optimizer=optimizer,
            schedule=schedule,
            warmup=warmup,
            **kwargs,
        )
        if not isinstance(self.encoder, GraphBert):
            raise UserError("This task trains GraphBert. Other encoders have EdgePretraining.")
        self.units = "unlabelled links" if hold_out_links else "unlabelled nodes"
        self.is_masked, self.masks_nodes = objective == "masked", mask == "nodes"
        self.rates, self.weights = (mask_rate, edge_mask_rate), (feature_weight, structure_weight)
        self._masks: dict[bool, tuple[object, Masked]] = {}

    @property
    def bert(self) -> GraphBert:
        assert isinstance(self.encoder, GraphBert)
        return self.encoder

    def needs(self) -> Needs:
        return replace(super().needs(), prepares_in_steps=self.is_masked)

    def build_head(self, info: GraphInfo) -> None:
        width = self.bert.out_channels
        self.reconstruction = Reconstruction(width, info.num_node_features)
        self.register_buffer("seed", torch.randint(1 << 40, ()))
        if self.is_masked:
            self.mask_token = nn.Parameter(0.02 * torch.randn(width))
            self.pair = Linear(width, width)
            self.pair_bias = nn.Parameter(torch.tensor(-2.0))

    def fit_labels(self, labels: Any) -> None:
        """From the training nodes' features."""
        self.reconstruction.fit(labels)

    def embed(self, batch: Graph) -> Tensor:
        return widened(self.bert.rows(batch, batch.target_index))

    def forward(self, batch: Graph) -> Tensor:
        """The losses on features and on structure, each as a sum and its count of terms."""
        if not self.is_masked:
            return self._papers_losses(batch)
        masked = self._masked(batch)
        graph = ops.send(masked.graph, self.device)
        tokens = self.bert.tokens(graph, batch.target_index, self.mask_token)
        return torch.stack([self._feature_loss(masked, tokens), self._edge_loss(masked, tokens)])

    def loss(self, batch: Graph) -> Tensor:
        return self._means(self(batch))[0]

    def metrics(self) -> dict[str, Callable[..., Any]]:
        own = {
            name: itemgetter(n) for n, name in enumerate(("loss", "feature_loss", "structure_loss"))
        }
        return own | {name: metric_for(name)[1] for name in self.more_metrics(own)}

    def evaluate(self, batch: Graph) -> Tensor:
        return finite_outputs(self, batch)

    def collect(self, evaluated: list[Any]) -> tuple[Any, ...]:
        return (self._means(torch.stack(evaluated).sum(0)),)

    def predictions(self, passes: Passes, request: Request) -> NoReturn:
        raise UserError("Pretraining predicts nothing. Use zoo embed, or --model.pretrained.")

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        return self.embed(batch)

    def on_train_epoch_end(self) -> None:
        self._masks.pop(True, None)

    def teardown(self, stage: str) -> None:
        self._masks.clear()

    def _means(self, sums: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, structure = sums[:, 0] / sums[:, 1].clamp(min=1)
        return self.weights[0] * features + self.weights[1] * structure, features, structure

    def _masked(self, batch: Graph) -> Masked:
        """Training has a new mask each epoch. Evaluation keeps one, which hides all its nodes."""
        key = batch.derived(_identity)
        kept = self._masks.get(self.training)
        if kept is None or kept[0] is not key:
            seed = int(self.seed) + self.current_epoch + 1 if self.training else 0
            with ops.lasting():
                masked = self.masked(batch.on_host(), torch.Generator().manual_seed(seed))
            kept = self._masks[self.training] = (key, masked)
        return kept[1]

    def masked(self, batch: Graph, generator: torch.Generator) -> Masked:
        how = {"whole_nodes": self.masks_nodes, "training": self.training}
        return mask(batch, self.bert.prepare, generator, rates=self.rates, **how)

    def _feature_loss(self, masked: Masked, tokens: Tokens) -> Tensor:
        chosen = masked.asked[tokens.nodes] & tokens.real
        nodes = tokens.nodes[chosen]
        entries = None if masked.entries is None else masked.entries[nodes]
        h = ops.rows_of(tokens.vectors[-1].flatten(0, 1), chosen.flatten().nonzero()[:, 0])
        losses = self.reconstruction(h, *ops.send((masked.features[nodes], entries), h.device))
        # Each node counts once, though the most central stand in every sequence.
        _, member, repeats = nodes.unique(return_inverse=True, return_counts=True)
        total = (losses / ops.send(repeats[member], h.device)).sum()
        return torch.stack([total, losses.new_full((), len(repeats))])

    def _edge_loss(self, masked: Masked, tokens: Tokens) -> Tensor:
        """Tells the hidden edges from the pairs that have none. Edges in sight would be no test."""
        graph, nodes, h = masked.graph, tokens.nodes, self.pair(tokens.vectors[-1])
        steps, own = graph.distances[nodes[:, 0]], masked.is_own[nodes]
        # Training keeps clear of the held-out nodes' edges, and evaluation keeps to them.
        is_own = own[:, :, None] & own[:, None] if self.training else own[:, :, None] | own[:, None]
        asked = tokens.real[:, :, None] & tokens.real[:, None] & (steps.minimum(steps.mT) > 1)
        asked &= is_own
        logits = widened(h @ h.mT) / h.size(2) ** 0.5 + self.pair_bias
        pairs = nodes[:, :, None] * graph.num_nodes + nodes[:, None]
        linked, asked = ops.send((ops.contains(masked.edges, pairs), asked), h.device)
        total = F.binary_cross_entropy_with_logits(
            logits, linked.to(logits), asked, reduction="sum"
        )
        return torch.stack([total, asked.sum()])

    def _papers_losses(self, batch: Graph) -> Tensor:
        """The structure loss is ‖Â - Z Zᵀ‖² over the batch's nodes, so no N × N matrix is made."""
        nodes, z = ops.on_host(batch.target_index), self.embed(batch)
        assert batch.features is not None
        errors = self.reconstruction.linear(z) - ops.dense(ops.rows_of(batch.features, nodes))
        rows, (ordered, order) = batch.on_host().derived(normalized_adjacency)[nodes], nodes.sort()
        ends = rows.pattern.col.long()
        inside = ops.contains(ordered, ends)
        entries = (
            rows.pattern.row[inside].long(),
            order[torch.searchsorted(ordered, ends[inside])],
        )
        wanted = torch.zeros(len(z), len(z)).index_put_(entries, rows.values[inside], True)
        gaps = widened(F.normalize(z) @ F.normalize(z).T) - ops.send(wanted, z.device)
        sums = [[each.square().sum(), z.new_full((), each.numel())] for each in (errors, gaps)]
        return torch.stack([torch.stack(pair) for pair in sums])


def _identity(graph: Graph) -> object:
    return object()
