"""Node features that are computed from the edges alone."""

import math
from typing import Literal

import torch
from torch import Tensor

from zoo import ops
from zoo.data.stages import Fitted
from zoo.data.transforms.node2vec import node2vec
from zoo.graph import Graph, undirected_adjacency
from zoo.graph.structure import pagerank

Structure = Literal["degree", "pagerank", "activity", "community", "spectral", "node2vec"]

# Their axes mean nothing in another graph, so their values are kept with the model.
PER_GRAPH = ("community", "spectral", "node2vec")
_WIDTH = 128
# Beyond so many nodes the features would outweigh the graph, and get half the width.
_LARGE = 250_000
_COMMUNITIES = 32
# As shares of the edges, so that the unit and the pace of time make no difference.
_HALF_LIVES = (0.005, 0.02, 0.08, 0.3)


def structure_features(graph: Graph, name: Structure, state: Fitted) -> tuple[Tensor, Fitted]:
    """One kind of feature for every node, and its state: the given one, unless that is empty."""
    if name in PER_GRAPH:
        make = {"community": communities, "spectral": spectral, "node2vec": node2vec}[name]
        state = state or {"values": make(graph)}
        values = state["values"]
        if name == "community":
            return torch.nn.functional.one_hot(values).float(), state
        return torch.nn.functional.normalize(values) * math.sqrt(values.size(1)) / 2, state
    if name == "pagerank":
        values = pagerank(graph)[:, None].log()
    else:
        values = (degrees if name == "degree" else activity)(graph).log1p()
    if not state:
        spread, shift = torch.std_mean(values, dim=0, correction=0)
        state = {"shift": shift, "spread": spread.masked_fill(spread < 1e-6, 1)}
    return (values - state["shift"]) / state["spread"], state


def degrees(graph: Graph) -> Tensor:
    """In and out."""
    source, target = graph.edge_index
    counts = [ends.bincount(minlength=graph.num_nodes) for ends in (target, source)]
    return torch.stack(counts, 1).float()


def activity(graph: Graph) -> Tensor:
    """Each node's edges, each counting less the more edges have come since, at several paces."""
    counts = torch.zeros(graph.num_nodes, len(_HALF_LIVES))
    if "edge_time" in graph:
        later = graph.num_edges - torch.searchsorted(
            graph.edge_time.sort().values, graph.edge_time, right=True
        )
        weights = 0.5 ** (later[:, None] / graph.num_edges / torch.tensor(_HALF_LIVES))
        for ends in graph.edge_index:
            counts.index_add_(0, ends, weights)
    return counts


def spectral(graph: Graph) -> Tensor:
    """Leading eigenvectors of the normalised adjacency, by subspace iteration.

    Adding the mean degree to every degree keeps small components from taking them all.
    """
    matrix = graph.derived(undirected_adjacency)
    degree = matrix.row_sums()
    scale = (degree + degree.mean()).clamp(min=1e-12).rsqrt()
    matrix = matrix.scale_both(scale)
    width = min(_WIDTH, graph.num_nodes) if graph.num_nodes <= _LARGE else _WIDTH // 2
    basis = torch.randn(graph.num_nodes, width, generator=torch.Generator().manual_seed(0))
    for step in range(23):
        # The shift favours the smooth end of the spectrum over the oscillating one.
        basis = ops.spmm(matrix, basis).add_(basis, alpha=0.3)
        # The last three steps are left unbalanced, which weighs each vector by its eigenvalue.
        if step % 4 == 3:
            basis = _orthonormal(basis)
    return basis


def _orthonormal(basis: Tensor) -> Tensor:
    """By the Gram matrix, which is several times faster than QR on a tall one."""
    values, vectors = torch.linalg.eigh((basis.T @ basis).double())
    whitening: Tensor = vectors * values.clamp(min=values[-1] * 1e-7).rsqrt()
    return basis @ whitening.float()


def communities(graph: Graph) -> Tensor:
    """The cluster of each node, by k-means on the spectral features."""
    from sklearn.cluster import MiniBatchKMeans

    points = torch.nn.functional.normalize(graph.derived(spectral)).numpy()
    clusters = MiniBatchKMeans(min(_COMMUNITIES, 1 + len(points) // 20), n_init=3, random_state=0)
    return torch.from_numpy(clusters.fit_predict(points)).long()
