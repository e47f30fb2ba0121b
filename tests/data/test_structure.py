import networkx as nx
import pytest
import torch
from hypothesis import given
from torch_geometric.utils import from_networkx

import zoo
from tests.support import graphs
from zoo import ops
from zoo.data.transforms import rewiring
from zoo.data.transforms.structure import pagerank, structure_features
from zoo.graph import undirected_adjacency


def from_nx(graph):
    return zoo.Graph(edge_index=from_networkx(graph).edge_index, num_nodes=len(graph))


@given(graphs(weighted=False))
def test_pagerank_matches_networkx(graph):
    theirs = nx.empty_graph(graph.num_nodes, nx.MultiDiGraph)
    theirs.add_edges_from(graph.edge_index.T.tolist())
    expected = [rank * graph.num_nodes for rank in nx.pagerank(theirs, max_iter=500).values()]
    assert pagerank(graph).tolist() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", ["degree", "pagerank", "community", "spectral", "node2vec"])
@given(graphs())
def test_structural_features_are_finite_on_any_graph(name, graph):
    values = structure_features(graph, name, {})[0]
    assert len(values) == graph.num_nodes
    assert values.isfinite().all()


@pytest.mark.parametrize("name", ["community", "spectral", "node2vec"])
def test_positional_features_find_the_communities(name):
    values = structure_features(from_nx(nx.connected_caveman_graph(30, 10)), name, {})[0]
    group = torch.arange(300) // 10
    similarity, together = values @ values.T, group[:, None] == group
    gap = similarity[together].mean() - similarity[~together].mean()
    assert gap > 0.3 * similarity.diagonal().mean()


def test_walks_follow_the_weights_and_node2vecs_biases():
    edges = torch.tensor([[0, 0, 1, 1], [1, 2, 2, 3]])
    graph = zoo.Graph(edge_index=edges, edge_weight=torch.tensor([1.0, 1, 2, 3]), num_nodes=4)
    walker = ops.Walker(undirected_adjacency(graph), torch.Generator().manual_seed(0), p=0.5, q=3)
    walks = walker.walks(torch.zeros(40_000, dtype=torch.long), 3)
    after = walks[walks[:, 1] == 1, 2].bincount()
    # Back to 0: 1 / p. To 2, a neighbour of 0: its weight. Outward to 3: its weight / q.
    assert (after / after.sum()).tolist() == pytest.approx([2 / 5, 0, 2 / 5, 1 / 5], abs=0.015)


@pytest.mark.parametrize("store", [lambda x: x, ops.SparseMatrix.from_tensor])
def test_nearest_neighbours(store):
    x = torch.tensor([[1, 0, 0], [9, 1, 0], [0, 1, 1], [0, 2, 3], [0, 0, 0.0]])
    assert rewiring.nearest_neighbours(store(x), 1).T.tolist() == [[0, 1], [1, 0], [2, 3], [3, 2]]


def test_shortcuts_bring_far_nodes_near_within_their_component():
    paths = nx.disjoint_union(nx.path_graph(200), nx.path_graph(5))
    paths.add_edges_from(rewiring.rewired(from_nx(paths), "shortcuts", 2).T.tolist())
    assert nx.number_connected_components(paths) == 2
    assert nx.diameter(paths.subgraph(range(200))) < 8


def test_diffusion_adds_the_nearest_nodes_that_are_not_adjacent():
    graph = from_nx(nx.cycle_graph(20))
    graph = rewiring.with_relation(graph, rewiring.rewired(graph, "diffusion", 2))
    added = graph.edge_index[:, graph.edge_type == 1]
    assert sorted(added[0, added[1] == 5].tolist()) == [3, 7]
    assert (graph.num_relations, graph.num_edges) == (2, 80)
