"""The three samplers. Their batches weigh each edge so that sums estimate the whole graph's."""

import math

import torch
from torch import Tensor

from zoo.data.batches import draw_seed, seeded
from zoo.data.cache import cached
from zoo.data.sampling.plan import Plan, require_metis
from zoo.data.sampling.storage import map_structure
from zoo.errors import UserError
from zoo.graph import Graph, adjacency, simple_pattern
from zoo.graph.neighbourhood import induced, layered, subgraph
from zoo.graph.structure import incoming
from zoo.ops import Pattern
from zoo.ops.sampling import sample_neighbours

# GraphSAINT counts how often nodes and edges are drawn in so many epochs, or so many batches.
_COUNTED_EPOCHS, _COUNTED_BATCHES = 25, 1000
_NODES_A_BATCH, _LEAST_STEPS, _LEAST_CLUSTERS = 20_000, 4, 16


class Neighbours:
    """GraphSAGE's: a few of each node's neighbours, hop by hop."""

    def __init__(self, graph: Graph, plan: Plan) -> None:
        self.graph, self.fanouts, self.weights = map_structure(graph), plan.fanouts, None
        if plan.sampling.by_weight:
            if graph.edge_weight is None:
                raise UserError("sample_by_weight needs edge weights, and these edges have none.")
            self.weights = graph.derived(adjacency).values
            self.totals = graph.derived(adjacency).row_sums()

    def around(self, seeds: Tensor, generator: torch.Generator) -> Graph:
        pattern, seed = self.graph.derived(incoming)[0], draw_seed(generator)
        sample = sample_neighbours(pattern, seeds, self.fanouts, seed, self.weights)
        batch, target = layered(self.graph, sample), sample.edge_index[1]
        if not len(target):
            return batch
        shares = torch.cat(sample.shares)
        if self.weights is None:
            return _reweighed(batch, shares.reciprocal().index_select(0, target))
        # The chance of a draw has already counted the weight, so the edges share the total evenly.
        even = self.totals[sample.nodes[target]] / target.bincount()[target]
        batch.edge_weight = torch.where(shares[target] < 1, even, batch.edge_weight)
        return batch


class Subgraphs:
    """Sets of nodes with all the edges among them. Each set holds at least one whole anchor.

    Attributes:
        count: How many things an epoch goes through.
        size: How many of them make a batch.
    """

    count: int
    size: int

    def cut(self, chunk: Tensor, generator: torch.Generator) -> Graph:
        raise NotImplementedError

    def loss_weights(self, nodes: Tensor) -> Tensor | None:
        return None


class Saint(Subgraphs):
    """GraphSAINT (Zeng et al., 2020), with random walks from the anchors."""

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan) -> None:
        self.graph, self.anchors, self.length = graph, anchors, plan.sampling.walk_length
        self.count = anchors.size(1)
        usual = _NODES_A_BATCH // (len(anchors) * (self.length + 1))
        self.size = plan.batch_size or min(usual, math.ceil(self.count / _LEAST_STEPS))
        # From one, so that what was never drawn is not weighed without bound.
        self.node_draws, self.edge_draws = torch.ones(graph.num_nodes), torch.ones(graph.num_edges)
        generator, steps = seeded(0), math.ceil(self.count / self.size)
        for _ in range(min(_COUNTED_EPOCHS * steps, _COUNTED_BATCHES)):
            chunk = torch.randint(self.count, (self.size,), generator=generator)
            self.node_draws[nodes := self._walked(chunk, generator)] += 1
            self.edge_draws[induced(graph, nodes)[1]] += 1

    def cut(self, chunk: Tensor, generator: torch.Generator) -> Graph:
        nodes = self._walked(chunk, generator)
        edges, entries = induced(self.graph, nodes)
        factors = self.node_draws[nodes][edges[1]] / self.edge_draws[entries]
        return _reweighed(subgraph(self.graph, nodes, edges, entries), factors)

    def loss_weights(self, nodes: Tensor) -> Tensor:
        return 1 / self.node_draws[nodes]

    def _walked(self, chunk: Tensor, generator: torch.Generator) -> Tensor:
        pattern, path = self.graph.derived(incoming)[0], [self.anchors[:, chunk].flatten()]
        for _ in range(self.length):
            start, end = pattern.rowptr[path[-1]], pattern.rowptr[path[-1] + 1]
            start, degree = start[end > start], (end - start)[end > start]
            steps = torch.randint(1 << 62, start.shape, generator=generator) % degree
            path.append(pattern.col[start + steps].long())
        nodes: Tensor = torch.cat(path).unique()
        return nodes


class Clusters(Subgraphs):
    """Cluster-GCN (Chiang et al., 2019): several of METIS's clusters at a time."""

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan, join: bool) -> None:
        self.graph, nodes = graph, graph.num_nodes
        edges = torch.cat([graph.edge_index, anchors], 1) if join else graph.edge_index
        parts = max(
            math.ceil(nodes / plan.sampling.cluster_size), min(_LEAST_CLUSTERS, nodes // 8), 1
        )
        cluster = cached(lambda: _partition(edges, nodes, parts), "metis", edges, nodes, parts)[
            "of"
        ]
        members, own = (
            Pattern.sort(cluster, torch.arange(nodes), (parts, nodes))[0],
            cluster[anchors],
        )
        self.members = members[own[0, (own == own[0]).all(0)].unique()]
        self.count = self.members.shape[0]
        if not self.count:
            raise UserError("No cluster holds both ends of a pair. Raise --data.cluster_size.")
        wanted = plan.batch_size or min(_NODES_A_BATCH, nodes // _LEAST_STEPS)
        self.size = max(round(wanted * parts / nodes), 1)

    def cut(self, chunk: Tensor, generator: torch.Generator) -> Graph:
        nodes, rowptr = self.members[chunk].col.long(), self.graph.derived(incoming)[0].rowptr
        edges, entries = induced(self.graph, nodes)
        factors = (rowptr[nodes + 1] - rowptr[nodes]) / edges[1].bincount(minlength=len(nodes))
        return _reweighed(subgraph(self.graph, nodes, edges, entries), factors[edges[1]])


def subgraphs(graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> Subgraphs:
    """The plan's sampler, for anchors of `[1, nodes]` or `[2, pairs]`.

    Args:
        join: Whether the pairs are no edges, and so must be drawn together as if they were.
    """
    graph = map_structure(graph)
    if plan.sampler == "saint":
        return Saint(graph, anchors, plan)
    return Clusters(graph, anchors, plan, join)


def _partition(edges: Tensor, nodes: int, parts: int) -> dict[str, Tensor]:
    require_metis()
    import pymetis

    pattern = simple_pattern(Graph(edge_index=edges, num_nodes=nodes))
    arrays = (
        each.numpy().astype(pymetis.zero_copy_dtype()) for each in (pattern.rowptr, pattern.col)
    )
    found = pymetis.part_graph(
        parts, pymetis.CSRAdjacency(*arrays), options=pymetis.Options(seed=0)
    )
    return {"of": torch.tensor(found.vertex_part).long()}


def _reweighed(batch: Graph, factors: Tensor) -> Graph:
    """A self-loop keeps its weight, since models put one in the place of any that is not drawn."""
    if (factors != 1).any():
        factors = factors.masked_fill_(batch.edge_index[0] == batch.edge_index[1], 1)
        batch.edge_weight = factors if batch.edge_weight is None else factors * batch.edge_weight
    return batch
