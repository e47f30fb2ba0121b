import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from torch_geometric.utils import to_undirected

import zoo
from tests.support import graphs
from zoo import ops
from zoo.graph import simple_pattern
from zoo.graph.structure import pagerank
from zoo.ops import similar


def prepared(graph, **options):
    found = zoo.GraphBert(**options).prepare(graph)
    own = torch.arange(graph.num_nodes)[:, None]
    return torch.cat(
        [own, torch.where(found["context"] == 0, -1, own + found["context"])], 1
    ), found


def random_graph(nodes, edges):
    return zoo.Graph(torch.randn(nodes, 8), to_undirected(torch.randint(nodes, (2, edges))))


def steps_between(graph):
    ends, shape = graph.edge_index.numpy(), (graph.num_nodes,) * 2
    return shortest_path(
        scipy.sparse.csr_array((np.ones(ends.shape[1]), ends), shape), unweighted=True
    )


@given(graphs(), st.sampled_from(["mixed", "intimacy"]), st.integers(1, 13))
def test_a_context_has_no_repeats_and_is_padded_only_for_lack_of_nodes(graph, kind, size):
    lists, _ = prepared(graph, contexts=kind, context_size=size)
    both_ways = graph.replace(edge_index=to_undirected(graph.edge_index), edge_weight=None)
    reachable = np.isfinite(steps_between(both_ways)).sum(1)
    for row, count in zip(lists, reachable, strict=True):
        real = row[row >= 0]
        assert len(real.unique()) == len(real) == (row.cummin(0).values >= 0).sum()
        assert len(real) == min(size + 1, graph.num_nodes if kind == "mixed" else count)


@pytest.mark.parametrize("paths", ["graph", "context"])
def test_distances_are_those_of_scipy_and_run_one_way(paths):
    graph = zoo.Graph(torch.randn(700, 4), torch.randint(700, (2, 1500)))
    lists, found = prepared(graph, paths=paths, max_distance=6)
    whole = steps_between(graph)
    assert (found["distances"] != found["distances"].mT).any()
    for row, distances in zip(lists.numpy(), found["distances"], strict=True):
        steps = whole[row][:, row]
        if paths == "context":
            steps = shortest_path((steps == 1).astype(float).copy(order="C"), unweighted=True)
        assert (steps.clip(max=6) == distances.numpy()).all()


def test_intimacy_is_that_of_the_dense_inverse():
    graph = random_graph(300, 500)
    pattern = graph.derived(simple_pattern)
    matrix = ops.SparseMatrix(pattern, torch.ones(len(pattern.col)))
    matrix = matrix.scale_both(matrix.row_sums().clamp(min=1).rsqrt()).to_dense().double()
    exact = torch.linalg.inv(torch.eye(300) - 0.85 * matrix).fill_diagonal_(0)
    context = prepared(graph, contexts="intimacy")[0][:, 1:]
    is_among_best = exact.gather(1, context.clamp(min=0)) >= exact.topk(15).values[:, -1:] - 1e-9
    assert is_among_best[context >= 0].float().mean() > 0.99


def test_a_mixed_context_takes_its_shares_and_spreads_over_the_hops():
    graph = random_graph(400, 3000)
    lists, found = prepared(graph, context_size=10, shares=(0.6, 0.2, 0.2), context_hops=2)
    busy = graph.derived(simple_pattern).rowptr.diff() >= 3
    assert (found["distances"][busy, 0, 1:7] == torch.tensor([1, 2, 1, 2, 1, 2])).all()
    unit = torch.nn.functional.normalize(graph.x)
    closest = (unit @ unit.T).fill_diagonal_(0).topk(2).indices
    assert (lists[:, :, None] == closest[:, None]).any(1).all()
    assert (lists[:, :, None] == pagerank(graph).topk(2).indices).any(1).all()


def test_contexts_never_cross_graphs_nor_depend_on_the_others():
    first, second = random_graph(9, 12), random_graph(30, 50)
    both = zoo.Graph(
        torch.cat([first.x, second.x]),
        torch.cat([first.edge_index, second.edge_index + 9], 1),
        batch=(torch.arange(39) >= 9).long(),
    )
    together = prepared(both)[1]
    for name in ("context", "distances"):
        assert torch.equal(
            together[name], torch.cat([prepared(g)[1][name] for g in (first, second)])
        )


@pytest.mark.parametrize("sparse", [False, True])
def test_a_search_of_cells_finds_nearly_all_the_most_similar(monkeypatch, sparse):
    topic = torch.randint(100, (6000,))
    x = torch.randn(100, 24)[topic] + 0.5 * torch.randn(6000, 24)
    if sparse:
        words = (torch.rand(100, 900) < 0.03)[topic] * (torch.rand(6000, 900) < 0.7)
        x = ops.SparseMatrix.from_tensor(words * torch.rand(6000, 900))
    exact, sizes, search = similar.most_similar(x, 5), [], similar.nearest
    monkeypatch.setattr(similar, "EXACT_UP_TO", 0)
    monkeypatch.setattr(
        similar, "nearest", lambda *a: sizes.append(a[0].shape[0] * a[1].shape[0]) or search(*a)
    )
    found = similar.most_similar(x, 5)
    assert sum(sizes) < 6000**2 * 0.6
    assert (found[:, :, None] == exact[:, None]).any(1).float().mean() >= 0.95
