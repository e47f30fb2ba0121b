"""Samplers of subgraphs. Their batches weigh each edge so that sums estimate the whole graph's."""

import math
from importlib.util import find_spec

import torch
from torch import Tensor

from zoo.data.cache import cached
from zoo.data.samplers.base import Sampler, reweighed
from zoo.data.samplers.batches import seeded
from zoo.data.samplers.plan import Plan
from zoo.errors import UserError
from zoo.graph import Graph, simple_pattern
from zoo.graph.neighbourhood import induced, subgraph
from zoo.graph.structure import incoming
from zoo.ops import Pattern
from zoo.registry import register

# GraphSAINT counts how often nodes and edges are drawn in so many epochs, or so many batches.
_COUNTED_EPOCHS, _COUNTED_BATCHES = 25, 1000
_NODES_A_BATCH, _LEAST_STEPS, _LEAST_CLUSTERS = 20_000, 4, 16


@register
class Saint(Sampler):
    """GraphSAINT (Zeng et al., 2020), with random walks from the anchors."""

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> None:
        super().__init__(graph, anchors, plan)
        self.length = plan.sampling.walk_length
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
        return reweighed(subgraph(self.graph, nodes, edges, entries), factors)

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


@register
class Cluster(Sampler):
    """Cluster-GCN (Chiang et al., 2019): several of METIS's clusters at a time."""

    def __init__(self, graph: Graph, anchors: Tensor, plan: Plan, join: bool = False) -> None:
        super().__init__(graph, anchors, plan)
        nodes = graph.num_nodes
        edges = torch.cat([graph.edge_index, anchors], 1) if join else graph.edge_index
        parts = max(
            math.ceil(nodes / plan.sampling.cluster_size), min(_LEAST_CLUSTERS, nodes // 8), 1
        )
        found = cached(lambda: _partition(edges, nodes, parts), "metis", edges, nodes, parts)
        members = Pattern.sort(found["of"], torch.arange(nodes), (parts, nodes))[0]
        own = found["of"][anchors]
        self.members = members[own[0, (own == own[0]).all(0)].unique()]
        self.count = self.members.shape[0]
        if not self.count:
            raise UserError("No cluster holds both ends of a pair. Raise --data.cluster_size.")
        wanted = plan.batch_size or min(_NODES_A_BATCH, nodes // _LEAST_STEPS)
        self.size = max(round(wanted * parts / nodes), 1)

    def cut(self, chunk: Tensor, generator: torch.Generator) -> Graph:
        return self.around(self.members[chunk].col.long())


def require_metis() -> None:
    if not find_spec("pymetis"):
        raise UserError(
            "The cluster sampler needs pymetis: pip install pymetis. That takes a compiler here; "
            "--data.sampler saint needs neither."
        )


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
