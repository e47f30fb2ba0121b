"""Structure to ask for through `graph.derived`. Row i of a matrix lists the edges into node i."""

from collections.abc import Sequence
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from zoo.graph.graph import Graph, hosted, structural
from zoo.ops import Pattern, SparseMatrix, distinct, spmm


@hosted
def incoming(graph: Graph) -> tuple[Pattern, Tensor]:
    """The edges grouped by target, and the number of each in `edge_index`."""
    source, target = graph.edge_index
    nodes = graph.num_nodes
    # Kernels trust their indices.
    if len(source) and not 0 <= graph.edge_index.min() <= graph.edge_index.max() < nodes:
        raise IndexError(f"edge_index names a node that is not among the graph's {nodes}.")
    return Pattern.sort(target, source, (nodes, nodes))


@structural
def adjacency(graph: Graph) -> SparseMatrix:
    """A, holding the edge weights."""
    pattern, order = graph.derived(incoming)
    if graph.edge_weight is None:
        return SparseMatrix(pattern, torch.ones(len(order), device=order.device))
    return SparseMatrix(pattern, graph.edge_weight.index_select(0, order))


@structural
def mean_adjacency(graph: Graph) -> SparseMatrix:
    """D⁻¹ A."""
    matrix = graph.derived(adjacency)
    return matrix.scale_rows(degree_power(matrix.row_sums(), -1))


@hosted
def looped_adjacency(graph: Graph) -> SparseMatrix:
    """A with exactly one self-loop a node: its heaviest, or a new one of weight 1."""
    matrix = graph.derived(adjacency)
    row, col = matrix.pattern.row, matrix.pattern.col
    loop, nodes = row == col, torch.arange(graph.num_nodes, dtype=row.dtype, device=row.device)
    loop_weights = matrix.values.new_ones(len(nodes)).scatter_reduce(
        0, row[loop].long(), matrix.values[loop], "amax", include_self=False
    )
    other = ~loop
    return SparseMatrix.from_entries(
        torch.cat([row[other], nodes]),
        torch.cat([col[other], nodes]),
        torch.cat([matrix.values[other], loop_weights]),
        matrix.shape,
    )


@structural
def looped_degree(graph: Graph) -> Tensor:
    """The row sums of `looped_adjacency`: in a batch, those of the graph that it was cut from."""
    if "full_degree" in graph:
        degree: Tensor = graph.full_degree
        return degree
    return graph.derived(_looped_degree)


@hosted
def _looped_degree(graph: Graph) -> Tensor:
    """With no copy of the edges, which may be a hundred million."""
    (source, target), weight = graph.edge_index, graph.edge_weight
    if weight is None:
        total: Tensor = target.bincount(minlength=graph.num_nodes).float()
    else:
        total = torch.zeros(graph.num_nodes, device=target.device)
        total.index_add_(0, target, weight.float())
    loops = (source == target).nonzero()[:, 0]
    own = total.new_ones(len(loops)) if weight is None else weight[loops].float()
    heaviest = torch.ones_like(total).scatter_reduce(
        0, target[loops], own, "amax", include_self=False
    )
    return total.index_add_(0, target[loops], -own) + heaviest


@structural
def normalized_adjacency(graph: Graph) -> SparseMatrix:
    """D^-½ (A + I) D^-½."""
    return graph.derived(looped_adjacency).scale_both(
        degree_power(graph.derived(looped_degree), -0.5)
    )


@structural
def undirected_adjacency(graph: Graph) -> SparseMatrix:
    """A + Aᵀ, with repeated entries summed and each row's columns in order. For the CPU."""
    source, target = graph.edge_index.int().numpy()
    weights = torch.ones(len(source)) if graph.edge_weight is None else graph.edge_weight
    matrix = scipy.sparse.csr_array(
        (weights.detach().numpy(), (target, source)), (graph.num_nodes,) * 2
    )
    return SparseMatrix.from_scipy(matrix + matrix.T)


@hosted
def simple_pattern(graph: Graph) -> Pattern:
    """Each node's distinct other neighbours, in order, whichever way the edges run."""
    edges = graph.edge_index[:, graph.edge_index[0] != graph.edge_index[1]]
    return ordered_pattern(torch.cat([edges, edges.flip(0)], 1), graph.num_nodes)


def ordered_pattern(ends: Tensor, count: int) -> Pattern:
    """The distinct entries of `[2, entries]`, with each row's in order."""
    keys = distinct(ends[0] * count + ends[1])
    row = keys // count
    return Pattern.of_counts(row.bincount(minlength=count), (keys - row * count).int(), count)


@structural
def graph_of_node(graph: Graph) -> Tensor:
    """In a batch of graphs, `batch`. Any other graph is one."""
    own: Tensor = (
        graph.edge_index.new_zeros(graph.num_nodes) if graph.batch is None else graph.batch
    )
    return own


@hosted
def graph_means(graph: Graph) -> SparseMatrix:
    """A row for each graph of a batch, which averages its nodes."""
    owner = graph.derived(graph_of_node)
    nodes = torch.arange(len(owner), device=owner.device)
    return SparseMatrix.of_means(owner, nodes, (int(owner.max()) + 1, len(owner)))


@structural
def pagerank(graph: Graph, damping: float = 0.85) -> Tensor:
    """Scaled to a mean of 1, so that it compares across graphs of different sizes."""
    matrix = graph.derived(adjacency)
    matrix = matrix.with_values(matrix.values.detach())
    outflow = matrix.values.new_zeros(graph.num_nodes).index_add(
        0, matrix.pattern.col, matrix.values
    )
    share = outflow.reciprocal().masked_fill(outflow == 0, 0)[:, None]
    rank = torch.ones(graph.num_nodes, 1)
    for _ in range(50):
        rank = damping * spmm(matrix, rank * share)
        rank += 1 - rank.mean()
    return rank[:, 0]


def join_edges(sets: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Several sets of `edge_` attributes as one. What a set lacks gets a neutral value."""
    if len(sets) == 1:
        return sets[0]
    sizes = [edges["edge_index"].size(1) for edges in sets]
    none = torch.zeros(2, 0, dtype=torch.long)
    joined = {"edge_index": torch.cat([none, *(edges["edge_index"] for edges in sets)], 1)}
    for name, like in {name: value for edges in sets for name, value in edges.items()}.items():
        if name != "edge_index":
            neutral = {"edge_weight": 1, "edge_time": -torch.inf}.get(name, 0)
            joined[name] = torch.cat(
                [
                    edges[name]
                    if name in edges
                    else like.new_full((size, *like.shape[1:]), neutral)
                    for edges, size in zip(sets, sizes, strict=True)
                ]
            )
    return joined


def keep_edges(graph: Graph, mask: Tensor) -> Graph:
    """A new graph with only these edges."""
    kept = graph.replace(**edge_attributes(graph, mask.nonzero()[:, 0]), num_sampled_edges=None)
    if "full_degree" in graph:
        left = (_looped_degree(kept) / _looped_degree(graph)).nan_to_num(1)
        kept.full_degree = graph.full_degree * left
    return kept


def edge_attributes(graph: Graph, edges: Tensor, index: bool = True) -> dict[str, Any]:
    """These edges' part of every attribute whose name starts with `edge_`."""
    return {
        name: value[:, edges] if name == "edge_index" else value[edges]
        for name, value in graph.stored.items()
        if name.startswith("edge_") and (index or name != "edge_index")
    }


def degree_power(degree: Tensor, exponent: float) -> Tensor:
    """0 where the degree is, with a gradient that is finite there too."""
    return degree.masked_fill(degree == 0, 1).pow(exponent).masked_fill(degree == 0, 0)
