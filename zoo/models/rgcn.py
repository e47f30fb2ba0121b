"""Relational graph convolution."""

from functools import cached_property
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, hosted, keep_edges
from zoo.models.conv import Conv, Step
from zoo.models.layers import Linear
from zoo.models.stack import Stack
from zoo.ops import Features, TypedEdges
from zoo.options import Count, NonNegative, SearchSpace, Size
from zoo.registry import register

Weights = Literal["full", "basis", "diagonal", "low_rank"]


@hosted
def typed_edges(
    graph: Graph,
    shape: tuple[int, int],
    groups: Tensor,
    mean: Literal["relation", "degree"] | None,
    inverse: bool = False,
    among: tuple[int, int] | None = None,
) -> TypedEdges:
    """The edges into the first rows, with each relation replaced by its group.

    Args:
        groups: Of each relation and then, with `inverse`, of each one's reverse.
        mean: Divide by a target's edges of that group, or by all its edges.
        among: Keep only the groups of this range, counted from its start.
    """
    col, row = graph.edge_index
    kind = graph.get("edge_type", torch.zeros_like(row))
    weight = graph.get("edge_weight", torch.ones(len(row), device=row.device))
    if inverse:
        row, col, weight = torch.cat([row, col]), torch.cat([col, row]), weight.repeat(2)
        kind = torch.cat([kind, kind + len(groups) // 2])
    group, kept = ops.send(groups, kind.device)[kind], row < shape[0]
    if mean is not None:
        peers = (
            row
            if mean == "degree"
            else (group * graph.num_nodes + row).unique(return_inverse=True)[1]
        )
        weight = weight / weight.new_zeros(max(len(row), graph.num_nodes)).index_add_(
            0, peers, weight
        )[peers].clamp(min=1e-12)
    if among is not None:
        kept, group = kept & (group >= among[0]) & (group < among[1]), group - among[0]
    return TypedEdges(row[kept], col[kept], group[kept], weight[kept], shape)


class RelationMatrices(nn.Module):
    """Σ_r Â_r x W_r, for some form of the W_r. With `zero` they all start at 0."""

    def __init__(
        self, form: Weights, count: int, widths: tuple[int, int], rank: int, zero: bool
    ) -> None:
        super().__init__()
        self.form, (inner, outer) = form, widths
        self.shared = Linear(inner, rank, bias=False) if form == "low_rank" else None
        self.mix = nn.Parameter(torch.randn(count, rank) / rank**0.5) if form == "basis" else None
        shape = {
            "full": (count, inner, outer),
            "basis": (rank, inner, outer),
            "low_rank": (count, rank, outer),
            "diagonal": (count, outer),
        }[form]
        spread = 1.0 if form == "diagonal" else (2 / (shape[1] + outer)) ** 0.5
        self.weight = nn.Parameter(torch.randn(shape) * spread * (not zero))

    def forward(
        self, edges: TypedEdges, x: Tensor, scale: Tensor | None, chunk_size: int
    ) -> Tensor:
        weight = self.weight if self.mix is None else torch.tensordot(self.mix, self.weight, 1)
        weight = weight if scale is None else weight * scale.view(-1, *[1] * (weight.dim() - 1))
        if self.form == "diagonal":
            return ops.modulated_sum(edges, x, weight)
        return ops.relational_product(
            edges, x if self.shared is None else self.shared(x), weight, chunk_size
        )


class RGCNConv(Conv):
    """x W₀ + Σ_r Â_r x W_r + b. The first `common` groups have matrices of their own."""

    def __init__(self, in_channels: int, stack: "RGCN", common: int, count: int) -> None:
        super().__init__()
        width, identity = stack.hidden_channels, stack.identity is not None
        # In a tuple, or the stack would be its own layer's child.
        self.stack, self.common, self.count = (stack,), common, count
        self.own = Linear(in_channels, width)
        self.relations = RelationMatrices(
            stack.weights, common, (in_channels, width), stack.rank, identity
        )
        self.rare, self.modulation = None, None
        if count > common:
            self.rare = Linear(in_channels, width, bias=False)
            self.modulation = nn.Parameter(torch.ones(count - common, in_channels))
        self.logits = nn.Parameter(torch.zeros(count)) if stack.attention else None
        for layer in (self.own, self.rare) if identity else ():
            if layer is not None:
                nn.init.zeros_(layer.weight)

    def forward(self, x: Features, step: Step) -> Tensor:
        (stack,), h = self.stack, ops.dense(x)

        def edges(start: int, stop: int) -> TypedEdges:
            mean, shape = None if stack.attention else stack.mean, (step.rows, len(h))
            settings = {"groups": stack.host_groups, "mean": mean, "among": (start, stop)}
            return step.graph.derived(typed_edges, shape=shape, inverse=stack.inverse, **settings)

        scale = None if self.logits is None else (self.logits - self.logits.detach().max()).exp()
        common = None if scale is None else scale[: self.common]
        total = self.relations(edges(0, self.common), h, common, stack.chunk_size)
        if self.rare is not None and self.modulation is not None:
            vectors = (
                self.modulation if scale is None else self.modulation * scale[self.common :, None]
            )
            total = total + self.rare(ops.modulated_sum(edges(self.common, self.count), h, vectors))
        if stack.identity is not None:
            every = edges(0, self.count)
            if scale is None:
                total = total + ops.spmm(every.matrix, h)
            else:
                total = total + ops.modulated_sum(every, h, scale[:, None].expand(-1, h.size(1)))
        if scale is not None:
            every = edges(0, self.count)
            shares = scale.new_zeros(step.rows).index_add(
                0, every.row, scale[every.relation] * every.weight
            )
            total = total / shares.masked_fill(shares == 0, 1)[:, None]
        own = ops.dense(ops.first_rows(h, step.rows))
        total = total + self.own(own)
        out: Tensor = total if stack.identity is None else total.add_(own, alpha=stack.identity)
        return out


@register
class RGCN(Stack):
    """Relational GCN (Schlichtkrull et al., 2018), with all relations handled at once.

    Args:
        weights: A `full` matrix for each relation; a mixture of `rank` `basis` matrices; a
            `diagonal` one; or a `low_rank` one, whose first factor all relations share.
        rank: How many bases, or the rank.
        rare_below: A relation with fewer edges is rare.
        rare: `merge` rare relations into one, or let a vector of each `modulate` a shared matrix.
        mean: Divide a node's messages by its count of edges of that `relation`, or by its `degree`.
        attention: In place of a mean, weigh the edges by a softmax of a logit for each relation.
        identity: Start every relation's matrix as the identity, and the self-loop's as this
            multiple of it. Graphs that are to be aligned need that. By default they are random.
        inverse: Add each relation's reverse. Directed tables and triples have those already.
        max_neighbours: In training, sample at most so many of a node's edges.
        chunk_size: How many (relation, node) pairs to hold at a time, which bounds the memory.
        project_input: Start with a linear layer, which keeps sparse features sparse.
    """

    uses = frozenset({"edge_weight", "edge_type"})
    search_space: ClassVar[SearchSpace] = {
        "weights": ["full", "basis", "diagonal"],
        "mean": ["relation", "degree"],
    }
    groups: Tensor

    def __init__(
        self,
        *,
        weights: Weights = "full",
        rank: Size = 8,
        rare_below: Count = 50,
        rare: Literal["merge", "modulate"] = "merge",
        mean: Literal["relation", "degree"] = "relation",
        attention: bool = False,
        identity: NonNegative | None = None,
        inverse: bool = False,
        max_neighbours: Size | None = None,
        chunk_size: Size = 16_384,
        project_input: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(project_input=project_input, **kwargs)
        if not self.project_input and (weights == "diagonal" or identity is not None):
            raise UserError("Diagonal weights and identity need project_input, for equal widths.")
        self.weights, self.rank, self.rare_below, self.rare = weights, rank, rare_below, rare
        self.mean, self.attention, self.identity, self.inverse = mean, attention, identity, inverse
        self.max_neighbours, self.chunk_size = max_neighbours, chunk_size
        # A neighbourhood holds the edges into its nodes, and not those out of them.
        self.trims = not inverse

    def build(self, info: GraphInfo) -> None:
        counts = torch.tensor(info.relation_counts or (0,) * max(info.num_relations, 1))
        rare = (counts < self.rare_below).repeat(1 + self.inverse)
        groups = rare.argsort(stable=True).argsort()
        self._common = int((~rare).sum()) + (self.rare == "merge" and bool(rare.any()))
        self.register_buffer(
            "groups", groups.clamp(max=self._common - 1) if self.rare == "merge" else groups
        )
        super().build(info)

    @cached_property
    def host_groups(self) -> Tensor:
        """Edges are grouped on the host, and a device is asked for these only once."""
        return self.groups.cpu()

    def conv(self, in_channels: int, index: int, info: GraphInfo) -> Conv:
        return RGCNConv(in_channels, self, self._common, int(self.groups.max()) + 1)

    def embeddings(self) -> list[Tensor]:
        convs = [each for each in self.modules() if isinstance(each, RGCNConv)]
        own = [
            each for conv in convs for each in (conv.logits, conv.modulation) if each is not None
        ]
        diagonals = [conv.relations.weight for conv in convs] * (self.weights == "diagonal")
        return [*super().embeddings(), *own, *diagonals]

    def sampled(self, graph: Graph) -> Graph:
        graph = super().sampled(graph)
        if self.max_neighbours is None:
            return graph
        target = graph.edge_index[1]
        crowded = (target.bincount()[target] > self.max_neighbours).nonzero()[:, 0]
        shuffled = crowded[torch.randperm(len(crowded), device=target.device)]
        owners, order = target[shuffled].sort(stable=True)
        place = torch.arange(len(owners), device=target.device) - torch.searchsorted(owners, owners)
        dropped = shuffled[order[place >= self.max_neighbours]]
        return keep_edges(
            graph, torch.ones_like(target, dtype=torch.bool).index_fill_(0, dropped, False)
        )
