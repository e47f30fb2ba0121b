"""Turn the vectors of two nodes into the score of a link between them."""

from typing import Annotated

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo
from zoo.ops.dispatch import widened
from zoo.registry import Choice, SmallPart, register
from zoo.tasks.links.perceptron import PairMLP, PairOptions

ScorerName = Annotated[str, Choice("scorer")]

# Halfway between that of linked nodes and that of others, so that scores start about zero.
_USUAL_COSINE = 0.3
# Bounds the memory of scoring, which keeps no gradient.
_PAIRS_AT_ONCE = 1 << 14


class Scorer(SmallPart, nn.Module):
    """Your own need only write `forward`, which gives a score for each of `[2, pairs]`.

    Attributes:
        typed: Whether it reads `relations`. With R of them, R + r is r read backward.
        reads_graph: Whether it looks at the edges, so that training must hide its own links.
        reads_common: Whether it reads common neighbours, which a sample must then bring along.
        reads_features: Whether it reads the task's `pair_features`.
    """

    kind = "scorer"
    typed = reads_common = reads_features = False
    reads_graph = True

    def __init__(self, width: int, info: GraphInfo, options: PairOptions) -> None:
        super().__init__()
        self.options = options
        self.build(width, info)

    def build(self, width: int, info: GraphInfo) -> None:
        """Make any weights, for vectors of this width."""

    def penalty(self, sources: Tensor, relations: Tensor, targets: Tensor) -> Tensor | float:
        """On the vectors of some typed links. The task's `regularization` weighs it."""
        return 0.0

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        raise NotImplementedError

    def in_chunks(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        starts = range(0, max(pairs.size(1), 1), _PAIRS_AT_ONCE)
        spans = [slice(start, start + _PAIRS_AT_ONCE) for start in starts]
        return torch.cat(
            [
                self(graph, z, pairs[:, s], None if relations is None else relations[s])
                for s in spans
            ]
        )

    def against_all(self, graph: Graph, z: Tensor, sources: Tensor, relations: Tensor) -> Tensor:
        """`[sources, nodes]`."""
        pairs = torch.cartesian_prod(sources, torch.arange(len(z), device=z.device)).T
        kinds = relations.repeat_interleave(len(z)) if self.typed else None
        return self.in_chunks(graph, z, pairs, kinds).view(len(sources), len(z))


@register
class Dot(Scorer):
    """z_i · z_j. Its subclasses first map z_i, so one product scores a node against all."""

    reads_graph = False

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        return z

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        if relations is None and pairs.size(1) > len(z):
            return ops.pair_dots(self.query(z, None), z, pairs)
        queries = self.query(z.index_select(0, pairs[0]), relations)
        each = torch.arange(len(queries), device=z.device)
        return ops.pair_dots(queries, z, torch.stack([each, pairs[1]]))

    def against_all(self, graph: Graph, z: Tensor, sources: Tensor, relations: Tensor) -> Tensor:
        return ops.affine(self.query(z.index_select(0, sources), relations), z.T)


@register
class Bilinear(Dot):
    """z_i M z_j, with a symmetric M for undirected links."""

    def build(self, width: int, info: GraphInfo) -> None:
        self.matrix, self.directed = nn.Parameter(torch.eye(width)), info.directed

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        return z @ (self.matrix if self.directed else (self.matrix + self.matrix.T) / 2)


@register
class DistMult(Dot):
    """Σ z_i ∘ w_r ∘ z_j (Yang et al., 2015). A relation read backward has a w of its own."""

    name, typed = "distmult", True

    def build(self, width: int, info: GraphInfo) -> None:
        self.relations = nn.Parameter(torch.randn(2 * len(info.link_types), width) * 0.1)

    def query(self, z: Tensor, relations: Tensor | None) -> Tensor:
        assert relations is not None
        return self.product(z, self.relations.index_select(0, relations))

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        return first * second

    def penalty(self, sources: Tensor, relations: Tensor, targets: Tensor) -> Tensor | float:
        """N3 (Lacroix et al., 2018)."""
        factors = (sources, targets, self.relations.index_select(0, relations))
        return sum(self.cubed_norms(widened(x)).mean() for x in factors)

    def cubed_norms(self, x: Tensor) -> Tensor:
        return x.abs().pow(3).sum(1)


@register
class ComplEx(DistMult):
    """Re Σ z_i ∘ w_r ∘ conj(z_j) (Trouillon et al., 2016). Real parts fill the first half."""

    name = "complex"

    def build(self, width: int, info: GraphInfo) -> None:
        if width % 2:
            raise UserError(f"complex needs vectors of an even width, not {width}.")
        super().build(width, info)

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        (a, b), (c, d) = first.chunk(2, 1), second.chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1)

    def cubed_norms(self, x: Tensor) -> Tensor:
        real, imaginary = x.chunk(2, 1)
        return (real.square() + imaginary.square()).pow(1.5).sum(1)


@register
class Perceptron(Scorer):
    """A scaled cosine of the ends, which is hard to overfit, corrected by a perceptron."""

    name, reads_features = "mlp", True

    def build(self, width: int, info: GraphInfo) -> None:
        if self.reads_common and info.bipartite:
            raise UserError("Nodes of two types share no neighbours. Use --model.scorer mlp.")
        self.mlp = PairMLP(width, 1, self.options, info.directed, self.reads_common)
        self.log_scale = nn.Parameter(torch.tensor(1.5))

    def forward(self, graph: Graph, z: Tensor, pairs: Tensor, relations: Tensor | None) -> Tensor:
        ends = ops.pair_terms(z, pairs)
        scores: Tensor = self.mlp(graph, z, pairs, ends)[:, 0]
        return scores + self.log_scale.exp() * (ends.cosine - _USUAL_COSINE)


@register
class NCN(Perceptron):
    """That perceptron, which also reads the common neighbours' vectors (Wang et al., 2024)."""

    reads_common = True
