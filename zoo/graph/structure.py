"""Structure to ask for through `graph.derived`. Row i of a matrix lists the edges into node i."""

from collections.abc import Sequence
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from zoo.graph.graph import Graph, structural
from zoo.ops import Pattern, SparseMatrix


@structural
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
    return matrix.scale_rows(_power(matrix.row_sums(), -1))


@structural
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
    return graph.derived(looped_adjacency).row_sums()


@structural
def normalized_adjacency(graph: Graph) -> SparseMatrix:
    """D^-½ (A + I) D^-½."""
    return graph.derived(looped_adjacency).scale_both(_power(graph.derived(looped_degree), -0.5))


@structural
def undirected_adjacency(graph: Graph) -> SparseMatrix:
    """A + Aᵀ, with repeated entries summed and each row's columns in order. For the CPU."""
    source, target = graph.edge_index.int().numpy()
    weights = torch.ones(len(source)) if graph.edge_weight is None else graph.edge_weight
    matrix = scipy.sparse.csr_array((weights.numpy(), (target, source)), (graph.num_nodes,) * 2)
    return SparseMatrix.from_scipy(matrix + matrix.T)


@structural
def simple_pattern(graph: Graph) -> Pattern:
    """Each node's distinct other neighbours, in order, whichever way the edges run."""
    nodes, (source, target) = graph.num_nodes, graph.edge_index
    keys = torch.cat([source * nodes + target, target * nodes + source])
    keys = keys[(source != target).repeat(2)].unique()
    return Pattern.of_counts((keys // nodes).bincount(minlength=nodes), (keys % nodes).int(), nodes)


@structural
def graph_of_node(graph: Graph) -> Tensor:
    """In a batch of graphs, `batch`. Any other graph is one."""
    own: Tensor = (
        graph.edge_index.new_zeros(graph.num_nodes) if graph.batch is None else graph.batch
    )
    return own


@structural
def graph_means(graph: Graph) -> SparseMatrix:
    """A row for each graph of a batch, which averages its nodes."""
    owner = graph.derived(graph_of_node)
    nodes = torch.arange(len(owner), device=owner.device)
    return SparseMatrix.of_means(owner, nodes, (int(owner.max()) + 1, len(owner)))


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
        before, after = (looped_adjacency(each).row_sums() for each in (graph, kept))
        kept.full_degree = graph.full_degree - before + after
    return kept


def edge_attributes(graph: Graph, edges: Tensor) -> dict[str, Any]:
    """These edges' part of every attribute whose name starts with `edge_`."""
    return {
        name: value[:, edges] if name == "edge_index" else value[edges]
        for name, value in graph.stored.items()
        if name.startswith("edge_")
    }


def _power(degree: Tensor, exponent: float) -> Tensor:
    return degree.pow(exponent).masked_fill(degree == 0, 0)
