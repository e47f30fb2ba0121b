"""Edges that the data does not have: between similar nodes, and between distant ones."""

from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.utils import remove_self_loops, to_undirected

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, join_edges, undirected_adjacency
from zoo.ops import Features

Rewiring = Literal["shortcuts", "diffusion"]

MAX_KNN_NODES = 500_000
_RESTART, _DIFFUSION_STEPS, _DIFFUSION_KEPT = 0.15, 8, 32


def with_relation(graph: Graph, edge_index: Tensor) -> Graph:
    """The graph with these edges added as a relation of their own."""
    edges = {name: value for name, value in graph.stored.items() if name.startswith("edge_")}
    if not graph.num_edges:
        return graph.replace(**dict.fromkeys(edges) | {"edge_index": edge_index})
    types = edges.setdefault("edge_type", torch.zeros_like(graph.edge_index[0]))
    number = graph.get("num_relations") or int(types.max()) + 1
    added = {"edge_index": edge_index, "edge_type": torch.full_like(edge_index[0], number)}
    return graph.replace(**join_edges([edges, added]), num_relations=number + 1)


def nearest_neighbours(x: Features, count: int) -> Tensor:
    """Undirected edges from each node to those of the highest positive cosine with it."""
    if (nodes := x.shape[0]) > MAX_KNN_NODES:
        raise UserError(f"knn compares every pair, so it takes at most {MAX_KNN_NODES:,} nodes.")
    x, own = ops.unit_rows(x, 2), torch.arange(nodes)[:, None]
    best, found = ops.nearest(x, x, count + 1)
    best, place = best.masked_fill(found == own, 0).topk(min(count, nodes))
    pairs = torch.stack([found.gather(1, place), own.expand_as(place)])
    edges: Tensor = to_undirected(pairs[:, best > 0], num_nodes=nodes)
    return edges


def rewired(graph: Graph, kind: Rewiring, count: int) -> Tensor:
    """Edges between nodes that are connected but not yet adjacent."""
    matrix = graph.derived(undirected_adjacency).to_scipy()
    added = _shortcuts(matrix, count) if kind == "shortcuts" else _diffusion(matrix, count)
    edges: Tensor = remove_self_loops(torch.from_numpy(np.stack(added.nonzero()[::-1])).long())[0]
    return edges


def _shortcuts(matrix: Any, count: int) -> Any:
    """A few random edges a node bring any two of a component within a few hops."""
    component = connected_components(matrix, directed=False)[1]
    members, sizes = np.argsort(component, kind="stable"), np.bincount(component)
    own = np.repeat(np.arange(len(component)), count)
    draws = np.random.default_rng(0).integers(sizes[component[own]])
    others = members[(np.cumsum(sizes) - sizes)[component[own]] + draws]
    added = scipy.sparse.csr_array((np.ones(len(own)), (own, others)), matrix.shape)
    return _without(added + added.T, matrix)


def _diffusion(matrix: Any, count: int) -> Any:
    """The top nodes by personalised PageRank. Each step keeps only its largest shares."""
    walk = scipy.sparse.diags_array(1 / np.maximum(matrix.sum(1), 1e-12)) @ matrix
    kept = max(_DIFFUSION_KEPT, 2 * count)
    walk, identity = _largest(walk, kept), scipy.sparse.eye_array(matrix.shape[0], format="csr")
    found = []
    for start in range(0, matrix.shape[0], 4096):
        step = total = own = identity[start : start + 4096]
        for _ in range(_DIFFUSION_STEPS):
            step = _largest(step @ walk, kept) * (1 - _RESTART)
            total = total + step
        found.append(_largest(_without(total, matrix[start : start + 4096] + own), count))
    return scipy.sparse.vstack(found)


def _without(matrix: Any, others: Any) -> Any:
    return matrix - matrix.multiply(others != 0)


def _largest(matrix: Any, count: int) -> Any:
    """The matrix with only the largest entries of each row."""
    matrix = scipy.sparse.csr_array(matrix, copy=True)
    row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    # The entries lie in (0, 1], so one sort orders them within their rows.
    order = np.argsort(2.0 * row - matrix.data.astype(float))
    matrix.data[order[np.arange(matrix.nnz) - matrix.indptr[row] >= count]] = 0
    matrix.eliminate_zeros()
    return matrix
