"""The two kinds of model: encoders learn by gradient steps, methods do not."""

from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

import torch
from pydantic import BeforeValidator
from torch import Tensor, nn

from zoo.graph import Graph, GraphInfo, batchwise
from zoo.models.layers import Linear
from zoo.models.sweep import swept
from zoo.registry import Part


class Encoder(Part, nn.Module):
    """Turns a graph into one vector a node.

    `__init__` takes hyperparameters and `build` makes the layers. The declarations below have
    safe defaults, and may be set in either.

    Attributes:
        out_channels: The width of the vectors.
        hops: How many edges away a node can affect an output; None for any distance.
        uses: Which of `edge_weight`, `edge_attr` and `edge_type` it reads.
        inductive: Whether it can embed nodes that training never saw.
        order_invariant: Whether the order of the edges makes no difference.
        trims: Whether it reads a batch's per-hop counts and degrees, and so computes only the
            rows that the targets need.
        trains_on_all_nodes: Whether training looks beyond `hops`, as BatchNorm does.
        signals: Whether it takes an `x` of `[nodes, samples, features]`, and gives the like.
        needs_head: Whether a task on pairs should map the vectors linearly before it scores them.
        selective: Whether `rows` computes only what is asked for, so a batch is the whole graph.
        prepare_key: Names all that decides what `prepare` gives, which is then cached on disk.
        edge_vectors: Whether it makes a vector for each edge, as PyG's layers do.
        smooth_above: The mean cosine between nodes' vectors that is a sign of over-smoothing.
    """

    kind = "encoder"
    out_channels: int
    hops: int | None = None
    uses: frozenset[str] = frozenset()
    inductive = True
    order_invariant = True
    trims = False
    trains_on_all_nodes = False
    signals = False
    needs_head = True
    selective = False
    prepare_key: str | None = None
    edge_vectors = True
    smooth_above = 0.99

    @classmethod
    def __get_pydantic_core_schema__(cls, hint: Any, handler: Any) -> Any:
        """Any option that takes an encoder takes a plain module too."""

        def wrapped(value: Any) -> Any:
            is_plain = isinstance(value, nn.Module) and not isinstance(value, Part)
            return import_module("zoo.models.plain").as_encoder(value) if is_plain else value

        return BeforeValidator(wrapped).__get_pydantic_core_schema__(hint, handler)

    def build(self, info: GraphInfo) -> None:
        """Make the layers."""

    @batchwise
    def prepare(self, graph: Graph) -> dict[str, Tensor]:
        """Tensors with a row a node, computed once from each whole graph. Batches carry them."""
        return {}

    def forward(self, graph: Graph) -> Tensor:
        """`[nodes, out_channels]`. In a sampled batch, the targets' rows are enough."""
        raise NotImplementedError

    def project(self, graph: Graph, head: Linear) -> Tensor:
        """Apply a task's head. A model that ends by propagating does so after it, more cheaply."""
        out: Tensor = head(self(graph))
        return out

    def rows(self, graph: Graph, nodes: Tensor | None, head: Linear | None = None) -> Tensor:
        """The vectors of these nodes, or of all, or what a head makes of them. Tasks call this."""
        if "sweep" in graph:
            every = torch.arange(graph.num_nodes, device=graph.edge_index.device)
            weights = chain(self.parameters(), head.parameters() if head else (), [every])
            device = next(weights).device
            return self.sweep(graph, every if nodes is None else nodes, head, device).to(device)
        out: Tensor = self(graph) if head is None else self.project(graph, head)
        return out if nodes is None else out.index_select(0, nodes)

    def sweep(
        self, graph: Graph, nodes: Tensor, head: Linear | None, device: torch.device
    ) -> Tensor:
        """`rows` in bounded memory and with no gradient: here, by whole neighbourhoods."""
        compute = partial(self.rows, nodes=None, head=head)
        return swept(compute, graph, nodes, self.hops or 0, device, margin=not self.trims)

    def layer_outputs(self, graph: Graph) -> list[Tensor]:
        """The node vectors after each layer, for diagnostics."""
        return [self(graph)]

    def layers(self) -> list[nn.Module]:
        """The layers from input to output, as `trainable_layers` counts them."""
        found: list[nn.Module] = []
        for child in self.children():
            found += child if isinstance(child, nn.ModuleList | nn.Sequential) else [child]
        return [layer for layer in found if next(layer.parameters(), None) is not None]

    def footprint(self) -> tuple[int, int]:
        """About how many 32-bit values a training step holds for each node, and for each edge."""
        outputs = self.out_channels * max(len(self.layers()), 1)
        return 4 * outputs, 2 * outputs * self.edge_vectors

    def embeddings(self) -> list[Tensor]:
        """The vectors of nodes and of relations, whose learning rate is `embedding_lr`."""
        return [each.weight for each in self.modules() if isinstance(each, nn.Embedding)]

    def weight_decays(self) -> dict[nn.Parameter, float]:
        """Parameters whose weight decay is not the task's."""
        return {}


class Method(Part, nn.Module):
    """Predicts with no gradient steps. What it learns goes in `state`, as tensors.

    Attributes:
        uses: Which of `edge_weight`, `edge_attr` and `edge_type` it reads.
        inductive: Whether it can score nodes of a graph other than the one it was fitted on.
        targets: What it predicts: `nodes`, `edges`, `links`, `typed links`, `graphs`, `future` or
            `matches`.
    """

    kind = "method"
    uses: frozenset[str] = frozenset()
    inductive = True
    targets = frozenset({"nodes"})

    def __init__(self) -> None:
        super().__init__()
        self.state: dict[str, Tensor] = {}

    def build(self, info: GraphInfo) -> None:
        """Take what it needs to know of the data."""

    def fit(self, graph: Graph, answers: Tensor) -> None:
        """Learn from the whole graph and a row of answers for each of `graph.target_index`.

        Classes come as columns of 0 and 1, values standardised, and unknown answers as NaN.
        """
        raise NotImplementedError

    def score(self, graph: Graph) -> Tensor:
        """Estimate those rows for `graph.target_index`: for classes, as probabilities."""
        raise NotImplementedError

    def add(self, name: str, value: Tensor) -> None:
        """Add to a sum in `state`. Graphs and signals call `fit` with each batch in turn."""
        before = self.state.get(name)
        self.state[name] = value if before is None else before.to(value.device) + value

    def get_extra_state(self) -> dict[str, Tensor]:
        return dict(self.state)

    def set_extra_state(self, state: Any) -> None:
        self.state = {name: torch.as_tensor(value) for name, value in state.items()}
