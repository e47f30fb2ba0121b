"""Graph-Bert: a Transformer on each node and its context, with no message passing."""

from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, batchwise, normalized_adjacency
from zoo.graph.contexts import ROLES, ContextKind, Contexts, Paths
from zoo.models.base import Encoder
from zoo.models.layers import Dropout, Linear
from zoo.models.transformer import TransformerLayer
from zoo.ops import Pattern, SparseMatrix
from zoo.options import DropRate, NonNegative, SearchSpace, Size
from zoo.registry import register

Encoding = Literal["distance", "pagerank", "degree", "role", "rank", "hop"]

MAX_CONTEXT, MAX_DISTANCE = 127, 100
_RELATIONS: tuple[Encoding, ...] = ("distance", "pagerank", "degree")
_TOKENS_AT_ONCE = 1 << 13


class Tokens(NamedTuple):
    """A sequence for each of some nodes, which stands first in it.

    Attributes:
        nodes: `[sequences, length]`, on the host. Padding repeats the first.
        real: Which are no padding, on the host.
        vectors: `[sequences, length, width]`, after each layer.
    """

    nodes: Tensor
    real: Tensor
    vectors: list[Tensor]


class _Embedding(nn.Module):
    """A token's features and its place in the graph."""

    def __init__(self, features: int, width: int, sizes: dict[Encoding, int], pairs: int) -> None:
        super().__init__()
        self.features, self.norm = Linear(features, width), nn.LayerNorm(width)
        self.tables = nn.ParameterDict({n: 0.02 * torch.randn(s, width) for n, s in sizes.items()})
        self.relations = nn.Parameter(0.02 * torch.randn(pairs, width)) if pairs else None


@register
class GraphBert(Encoder):
    """A Transformer on each node and a few context nodes (Zhang et al., 2020).

    Args:
        hidden_channels: The width of a token.
        num_layers: How many Transformer layers.
        heads: Of attention.
        expansion: How many times wider a layer's perceptron is.
        contexts: `mixed` from three pools, or by `intimacy`, the paper's personalised PageRank.
        context_size: How many nodes stand beside the target.
        shares: Of a mixed context: from the neighbourhood, the most similar, the highest PageRank.
        context_hops: How far that neighbourhood reaches.
        resample: Draw the neighbourhood's share anew at each training step.
        encodings: Of each pair of tokens: `distance`, and the gaps in `pagerank` and `degree`. The
            paper's, of each token: its `role`, its `rank` in the context, and its `hop` from the
            target. By default the first three for mixed contexts, and the paper's for the paper's.
        attention_bias: Let the encodings of pairs also shift attention.
        max_distance: What a longer path, or none, counts as.
        paths: Measure distances in the whole `graph`, or within the `context`. By default the
            graph, if its nodes times its edges are at most 2·10¹⁰.
        role_rounds: Of Weisfeiler-Lehman colouring. After one, a role is a degree.
        residual: Add to every token, after every layer, a map of the target's features (`raw`) or
            of their GCN mean over its neighbours (`graph_raw`).
        output: The `mean` of the tokens, or the `target`'s own.
        skip: Add the first layer's output to the last one's.
        dropout: The share of hidden values to drop.
        input_dropout: The share of input features to drop.
        attention_dropout: The share of attention weights to drop.
        node_dropout: The share of context nodes to drop.
    """

    selective = True
    smooth_above = 0.9
    search_space: ClassVar[SearchSpace] = {
        "hidden_channels": [64, 128, 256],
        "num_layers": {"low": 2, "high": 4},
        "dropout": {"low": 0.0, "high": 0.6, "step": 0.1},
        "input_dropout": {"low": 0.0, "high": 0.8, "step": 0.1},
        "residual": [None, "graph_raw"],
    }

    def __init__(
        self,
        *,
        hidden_channels: Size = 64,
        num_layers: Size = 2,
        heads: Size = 2,
        expansion: Size = 2,
        contexts: ContextKind = "mixed",
        context_size: Size = 15,
        shares: tuple[NonNegative, NonNegative, NonNegative] = (0.5, 0.3, 0.2),
        context_hops: Size = 2,
        resample: bool = False,
        encodings: list[Encoding] | None = None,
        attention_bias: bool = False,
        max_distance: Size = 10,
        paths: Paths | None = None,
        role_rounds: Size = 1,
        residual: Literal["raw", "graph_raw"] | None = None,
        output: Literal["mean", "target"] = "mean",
        skip: bool = False,
        dropout: DropRate = 0.1,
        input_dropout: DropRate = 0.0,
        attention_dropout: DropRate = 0.1,
        node_dropout: DropRate = 0.0,
    ) -> None:
        super().__init__()
        usual = _RELATIONS if contexts == "mixed" else ("role", "rank", "hop")
        self.encodings = usual if encodings is None else tuple(encodings)
        self.relations = [name for name in _RELATIONS if name in self.encodings]
        for wrong, message in (
            (hidden_channels % heads, "hidden_channels must be a multiple of heads."),
            (context_size > MAX_CONTEXT, f"context_size can be at most {MAX_CONTEXT}."),
            (max_distance > MAX_DISTANCE, f"max_distance can be at most {MAX_DISTANCE}."),
            (not sum(shares), "One of the shares must be above 0."),
            (resample and contexts != "mixed", "Only mixed contexts can be resampled."),
            (attention_bias and not self.relations, "attention_bias needs an encoding of pairs."),
        ):
            if wrong:
                raise UserError(message)
        self.contexts = Contexts(
            contexts, context_size, shares, context_hops, max_distance, paths, role_rounds
        )
        self.prepare_key = repr(self.contexts)
        self.out_channels, self.heads, self.shape = hidden_channels, heads, (num_layers, expansion)
        self.resample, self.attention_bias, self.residual = resample, attention_bias, residual
        self.output, self.skip, self.node_dropout = output, skip, node_dropout
        self.dropouts, self.input_dropout = (dropout, attention_dropout), Dropout(input_dropout)
        if residual == "graph_raw" or "pagerank" in self.encodings or contexts == "mixed":
            self.uses = frozenset({"edge_weight"})

    def build(self, info: GraphInfo) -> None:
        if not info.num_node_features:
            raise UserError("GraphBert needs node features. Try --data.structure degree.")
        width, (layers, expansion), contexts = self.out_channels, self.shape, self.contexts
        sizes: dict[Encoding, int] = {
            "role": ROLES,
            "rank": contexts.size + 1,
            "hop": contexts.max_distance + 1,
        }
        sizes = {name: size for name, size in sizes.items() if name in self.encodings}
        self.embedding = _Embedding(info.num_node_features, width, sizes, len(self.relations))
        self.bias = None
        if self.attention_bias:
            self.bias = nn.Parameter(torch.zeros(len(self.relations), self.heads))
        self.raw = Linear(info.num_node_features, width) if self.residual else None
        self.blocks = nn.ModuleList(
            TransformerLayer(width, expansion * width, self.heads, self.dropouts)
            for _ in range(layers)
        )

    def footprint(self) -> tuple[int, int]:
        (layers, expansion), tokens = self.shape, self.contexts.size + 1
        each = (8 + 3 * expansion) * self.out_channels + 3 * self.heads * tokens
        return tokens * layers * each, 0

    @batchwise
    def prepare(self, graph: Graph) -> dict[str, Tensor]:
        prepared = self.contexts.prepare(_on_cpu(graph))
        return {name: value.to(graph.edge_index.device) for name, value in prepared.items()}

    def forward(self, graph: Graph) -> Tensor:
        return self.rows(graph, None)

    def rows(self, graph: Graph, nodes: Tensor | None, head: Linear | None = None) -> Tensor:
        nodes = torch.arange(graph.num_nodes) if nodes is None else ops.on_host(nodes)
        # In parts that stay in the CPU's cache.
        size = (_TOKENS_AT_ONCE if graph.edge_index.is_cpu else 1 << 19) // (self.contexts.size + 1)
        parts = (self.tokens(graph, part) for part in nodes.split(size))
        z = torch.cat([self.pooled(each.vectors[-1], each.real) for each in parts])
        return z if head is None else head.forward(z)

    def layer_outputs(self, graph: Graph) -> list[Tensor]:
        tokens = self.tokens(graph, graph.get("target_index", torch.arange(graph.num_nodes)))
        return [self.pooled(h, tokens.real) for h in tokens.vectors]

    def pooled(self, h: Tensor, real: Tensor) -> Tensor:
        if self.output == "target":
            return h[:, 0]
        real = ops.send(real, h.device)
        return (h * real[:, :, None]).sum(1) / real.sum(1, keepdim=True)

    def tokens(self, graph: Graph, nodes: Tensor, added: Tensor | None = None) -> Tokens:
        """The sequences of these nodes. `added` goes into the tokens of `graph.is_masked` nodes."""
        known = graph.stored if "context" in graph else graph.derived(self.prepare)
        nodes, device, embedding = ops.on_host(nodes), graph.edge_index.device, self.embedding
        listed, present, distances = self._sequences(graph, known, nodes)
        # Each distinct node is projected once.
        distinct, place = listed.unique(return_inverse=True)
        members, real, distances, place = ops.send((listed, present, distances, place), device)
        assert graph.features is not None
        h = embedding.features(self.input_dropout(ops.rows_of(graph.features, distinct)))
        h = h if added is None else h + ops.rows_of(graph.is_masked, distinct)[:, None] * added
        h = F.embedding(place, h)
        for name, table in embedding.tables.items():
            code = distances[:, 0].long() if name == "hop" else known["role"][members]
            h = h + (table if name == "rank" else F.embedding(code, table))
        bias = torch.where(real, 0, -torch.inf)[:, None, None]
        if embedding.relations is not None:
            pairs = self._relations(known["centrality"][members], distances)
            itself = torch.eye(real.size(1), dtype=torch.bool, device=real.device)
            partners = (real[:, None] & ~itself)[:, :, :, None]
            mean = (pairs * partners).sum(2) / partners.sum(2).clamp(min=1)
            h = h + mean.to(embedding.relations.dtype) @ embedding.relations
            if self.bias is not None:
                bias = bias + (pairs.to(self.bias.dtype) @ self.bias).permute(0, 3, 1, 2)
        h = ops.dropout(embedding.norm(h), self.dropouts[0], self.training)

        outputs, residual = [], self._residual(graph, nodes)
        for block in self.blocks:
            h = block(h, bias)
            outputs.append(h := h if residual is None else h + residual[:, None])
        if self.skip and len(outputs) > 1:
            outputs[-1] = h + outputs[0]
        return Tokens(listed, present, outputs)

    def _sequences(
        self, graph: Graph, known: dict[str, Tensor], nodes: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """On the host: their members, which of those are no padding, and their distances."""
        if self.resample and self.training:
            seed = int(torch.randint(1 << 40, ()))
            context, distances = self.contexts.draw(graph.derived(_on_cpu), nodes, seed).values()
        else:
            context, distances = (ops.on_host(known[n])[nodes] for n in ("context", "distances"))
        real = context != 0
        if self.training and self.node_dropout:
            real &= torch.rand(real.shape) >= self.node_dropout
        return nodes[:, None] + F.pad(context, (1, 0)), F.pad(real, (1, 0), value=True), distances

    def _relations(self, centrality: Tensor, distances: Tensor) -> Tensor:
        """`[sequences, from, to, relations]`, each from 0 to 1."""
        gaps = (centrality[:, :, None] - centrality[:, None]).abs()
        every = torch.cat([distances[:, :, :, None] / self.contexts.max_distance, gaps], 3)
        if len(self.relations) == len(_RELATIONS):
            return every
        return torch.stack([every[:, :, :, _RELATIONS.index(name)] for name in self.relations], 3)

    def _residual(self, graph: Graph, nodes: Tensor) -> Tensor | None:
        if self.raw is None or graph.features is None:
            return None
        if self.residual == "raw":
            return self.raw.forward(self.input_dropout(ops.rows_of(graph.features, nodes)))
        around = graph.on_host().derived(normalized_adjacency)[nodes]
        distinct, place = around.pattern.col.unique(return_inverse=True)
        pattern = Pattern(around.pattern.rowptr, place.int(), len(distinct))
        mapped = self.raw(self.input_dropout(ops.rows_of(graph.features, distinct.long())))
        return ops.spmm(ops.send(SparseMatrix(pattern, around.values), mapped.device), mapped)


def _on_cpu(graph: Graph) -> Graph:
    """Without the features of signals, which change from sample to sample."""
    return graph.replace(**{"x": None} if "num_samples" in graph else {}).apply(ops.on_host)
