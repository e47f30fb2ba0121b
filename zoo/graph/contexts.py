"""Each node's context: the few nodes that stand beside it in a sequence."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.graph.graph import Graph, structural
from zoo.graph.structure import graph_of_node, ordered_pattern, pagerank, simple_pattern
from zoo.ops import Pattern, contexts
from zoo.ops.intrinsics import GOLDEN
from zoo.ops.similar import most_similar

ContextKind = Literal["mixed", "intimacy"]
Paths = Literal["graph", "context"]

ROLES = 128
# Exact distances take time in proportion to nodes times edges, in the largest graph of a set.
_EXACT_DISTANCES = 2e10


@dataclass(frozen=True)
class Contexts:
    """The options of `GraphBert` that decide what it prepares. All of it runs on the CPU."""

    kind: ContextKind
    size: int
    shares: tuple[float, ...]
    hops: int
    max_distance: int
    paths: Paths | None
    role_rounds: int

    def prepare(self, graph: Graph) -> dict[str, Tensor]:
        centrality = torch.stack([graph.derived(pagerank), _degree(graph).float()], 1).log1p()
        owner = graph.derived(graph_of_node)[:, None].expand_as(centrality)
        low, high = (
            centrality.scatter_reduce(0, owner, centrality, end, include_self=False).gather(
                0, owner
            )
            for end in ("amin", "amax")
        )
        return self.draw(graph, torch.arange(graph.num_nodes), seed=0) | {
            "centrality": (centrality - low) / (high - low).clamp(min=1e-2),
            "role": self._roles(graph),
        }

    def draw(self, graph: Graph, nodes: Tensor, seed: int) -> dict[str, Tensor]:
        """For these nodes, `context` and the `distances` among the node and its context.

        A context lists its nodes' numbers less the target's, which stay right when graphs are
        packed into a batch. So 0 is padding.
        """
        pattern = graph.derived(simple_pattern)
        if self.kind == "intimacy":
            found = contexts.most_intimate(pattern, nodes, self.size)
        else:
            found = self._mixed(graph, pattern, nodes, seed)
        lists, outgoing = torch.cat([nodes[:, None], found], 1), graph.derived(_outgoing)
        exact = self.paths == "graph" or (self.paths is None and graph.derived(_is_small))
        measure = contexts.distances_among if exact else contexts.distances_within
        return {
            "context": torch.where(found < 0, 0, found - nodes[:, None]).int(),
            "distances": measure(outgoing, lists, self.max_distance),
        }

    def _mixed(self, graph: Graph, pattern: Pattern, nodes: Tensor, seed: int) -> Tensor:
        owner = graph.derived(graph_of_node)
        # By the place in its own graph, so that the other graphs of a set make no difference.
        keys = (nodes - torch.searchsorted(owner, owner[nodes])) * GOLDEN + (seed << 20)
        pools = [contexts.nearby(pattern, nodes, keys, self.hops, self.size)]
        has_features = self.shares[1] and graph.num_node_features
        pools += [graph.derived(_similar, k=self.size)[nodes] if has_features else pools[0][:, :0]]
        central = self.shares[2] > 0
        pools += [
            graph.derived(_central, k=self.size + 1)[owner[nodes], : central * (self.size + 1)]
        ]
        borders = torch.tensor([0, *self.shares]).cumsum(0) * self.size / sum(self.shares)
        return contexts.merged(nodes, pools, (borders + 0.5).long().diff().tolist())

    def _roles(self, graph: Graph) -> Tensor:
        """Weisfeiler-Lehman colours, whose first round is the degree. Hashes suit any graph."""
        pattern, colour = graph.derived(simple_pattern), _degree(graph).long()
        for _ in range(self.role_rounds - 1):
            code = ((colour + 1) * GOLDEN >> 17) * GOLDEN
            colour = (code * 3).index_add_(0, pattern.row, code[pattern.col]) >> 9
        return colour.clamp(max=ROLES - 1) if self.role_rounds == 1 else colour % ROLES


def _degree(graph: Graph) -> Tensor:
    return graph.derived(simple_pattern).rowptr.diff()


@structural
def _outgoing(graph: Graph) -> Pattern:
    return ordered_pattern(graph.edge_index, graph.num_nodes)


@structural
def _is_small(graph: Graph) -> bool:
    owner = graph.derived(graph_of_node)
    nodes = owner.bincount()
    edges = owner[graph.edge_index[0]].bincount(minlength=len(nodes))
    return bool((nodes * edges).max() <= _EXACT_DISTANCES)


def _similar(graph: Graph, k: int) -> Tensor:
    x = graph.features
    assert x is not None
    sizes = graph.derived(graph_of_node).unique_consecutive(return_counts=True)[1]
    if len(sizes) == 1:
        return most_similar(x, k)
    members = torch.arange(graph.num_nodes).split(sizes.tolist())
    return torch.cat([F.pad(own, (0, 1), value=-1)[most_similar(x[own], k)] for own in members])


@structural
def _central(graph: Graph, k: int) -> Tensor:
    """Each graph's first nodes by PageRank. Rounding keeps equal nodes in their order."""
    owner, rank = graph.derived(graph_of_node), graph.derived(pagerank)
    rank = rank / rank.scatter_reduce(0, owner, rank, "amax", include_self=False)[owner]
    order = (2 * owner - rank.double().round(decimals=4)).argsort(stable=True)
    place = torch.arange(len(owner)) - torch.searchsorted(owner, owner)
    first = place < k
    empty = torch.full((int(owner[-1]) + 1, k), -1)
    return empty.index_put_((owner[first], place[first]), order[first])
