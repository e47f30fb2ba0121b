import copy
import math
import pickle

import pytest
import torch
import torch_geometric.transforms as T
from hypothesis import given
from torch_geometric.data import Batch

from tests.support import graphs
from zoo import Graph, ops
from zoo.graph import adjacency, keep_edges, neighbourhood, normalized_adjacency

PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


def sparse_path():
    return Graph(ops.SparseMatrix.from_tensor(2 * torch.eye(3)), PATH)


def test_gcn_coefficients_on_a_path():
    edge = 1 / math.sqrt(6)
    expected = torch.tensor([[1 / 2, edge, 0], [edge, 1 / 3, edge], [0, edge, 1 / 2]])
    torch.testing.assert_close(normalized_adjacency(sparse_path()).to_dense(), expected)


def test_x_is_made_dense_only_for_whoever_asks(monkeypatch):
    graph = sparse_path()
    with monkeypatch.context() as patch:
        patch.delattr(ops.SparseMatrix, "to_dense")
        copies = [graph.to("cpu"), graph.clone(), copy.deepcopy(graph)]
        copies.append(pickle.loads(pickle.dumps(graph)))
        assert all((each.num_nodes, each.num_node_features) == (3, 3) for each in copies)
    for each in copies:
        assert isinstance(each.features, ops.SparseMatrix)
        assert torch.equal(each.x, 2 * torch.eye(3))


def test_works_where_pyg_data_does():
    graph = sparse_path()
    assert graph.validate()
    assert torch.equal(T.NormalizeFeatures()(graph).x, torch.eye(3))
    assert graph.subgraph(torch.tensor([1, 2])).x.tolist() == [[0, 2, 0], [0, 0, 2]]
    batch = Batch.from_data_list([graph, graph])
    assert (batch.num_nodes, batch.x.shape, int(batch.edge_index.max())) == (6, (6, 3), 5)
    assert batch.derived(adjacency).shape == (6, 6)


def test_derived_structure_is_computed_once_and_never_stale():
    graph = sparse_path()
    matrix = graph.derived(adjacency)
    assert graph.to("cpu").replace(y=torch.zeros(3)).derived(adjacency) is matrix
    assert keep_edges(graph, PATH[0] == 1).derived(adjacency).row_sums().tolist() == [1, 0, 1]
    assert T.AddSelfLoops()(graph).derived(adjacency).row_sums().tolist() == [2, 3, 2]
    assert graph.derived(adjacency) is matrix
    graph.edge_weight = torch.full((4,), 3.0)
    assert graph.derived(adjacency).row_sums().tolist() == [3, 6, 3]


def test_structure_derived_during_evaluation_serves_training():
    graph = sparse_path()
    with torch.inference_mode(), torch.autocast("cpu"):
        product = graph.derived(square := lambda graph: graph.x @ graph.x)
    assert product.dtype == torch.float32
    weight = torch.ones(3, requires_grad=True)
    (graph.derived(square) * weight).sum().backward()
    assert weight.grad.tolist() == [4, 4, 4]


def test_an_edge_to_no_node_is_refused():
    with pytest.raises(IndexError):
        adjacency(Graph(torch.eye(2), PATH))


@given(graphs())
def test_a_neighbourhood_lists_targets_first_and_then_nodes_by_hop(graph):
    targets = torch.randperm(graph.num_nodes)[:2]
    batch = neighbourhood(graph, targets, hops=2)
    assert torch.equal(batch.n_id[: batch.within(0)], targets)
    assert torch.equal(batch.x, graph.x[batch.n_id])
    reached = set(targets.tolist())
    for hops in (1, 2):
        reached |= {source for source, target in graph.edge_index.T.tolist() if target in reached}
        assert sorted(batch.n_id[: batch.within(hops)].tolist()) == sorted(reached)


@given(graphs())
def test_removing_edges_from_a_batch_updates_the_full_degrees(graph):
    batch = neighbourhood(graph, torch.arange(graph.num_nodes), hops=1)
    kept = keep_edges(batch, torch.rand(batch.num_edges) < 0.5)
    expected = normalized_adjacency(kept.replace(full_degree=None))
    torch.testing.assert_close(normalized_adjacency(kept).values, expected.values)
