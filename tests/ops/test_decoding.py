import pytest
import torch

from zoo import ops
from zoo.ops import Matches, decoding
from zoo.tasks.alignment.similarity import Vectors, ranks


def every_pair(scores):
    return Matches(*torch.ones_like(scores).nonzero().T, scores.flatten())


@pytest.mark.parametrize("sparse", [False, True])
def test_nearest_in_small_pieces_is_the_whole_top_k(sparse, monkeypatch):
    monkeypatch.setattr(decoding, "_QUERIES_AT_ONCE", 7)
    monkeypatch.setattr(decoding, "_KEYS_AT_ONCE", 9)
    queries, keys = torch.randn(30, 5), torch.randn(40, 5)
    given = map(ops.SparseMatrix.from_tensor, (queries, keys)) if sparse else (queries, keys)
    torch.testing.assert_close(ops.nearest(*given, 12), tuple((queries @ keys.T).topk(12)))


def test_sinkhorn_is_one_to_one_where_the_best_of_each_row_is_not():
    scores = torch.tensor([[0.9, 0.8], [0.9, 0.1]])
    for shift in (0, 1000):
        beliefs = ops.sinkhorn(every_pair(scores + shift), 0.05, None).score
        assert beliefs.tolist() == pytest.approx([0, 1, 1, 0], abs=0.02)


def test_with_slack_a_poor_pair_stays_unmatched_and_no_node_has_more_than_one_match():
    scores = torch.rand(20, 15)
    scores[3] = 0
    beliefs = ops.sinkhorn(every_pair(scores), 0.02, 0.3).score.view(20, 15)
    assert beliefs[3].sum() < 0.01
    assert max(beliefs.sum(0).max(), beliefs.sum(1).max()) <= 1 + 1e-9
    assert (beliefs > 0.5).sum() >= 10


def test_csls():
    z, left, right = torch.randn(50, 4), torch.arange(20), torch.arange(20, 50)
    products, found = z[left] @ z[right].T, Vectors(z, "csls", 0).between(left, right, True)
    expected = (
        2 * products - products.topk(10)[0].mean(1)[:, None] - products.topk(10, 0)[0].mean(0)
    )
    torch.testing.assert_close(found.score, expected[found.left, found.right - 20])


def test_ties_and_unlisted_nodes_get_the_mean_rank():
    pairs = torch.tensor([[0, 1, 2], [10, 11, 12]])
    listed = Matches(
        torch.tensor([0, 0, 0, 1]), torch.tensor([11, 10, 12, 10]), torch.tensor([2.0, 1, 1, 5])
    )
    assert ranks(listed, pairs, 9).tolist() == [2.5, 5.5, 5]
    nodes = torch.arange(600).view(2, 300)
    constant = Vectors(torch.ones(600, 2), "nearest", 0).between(*nodes, True)
    assert set(ranks(constant, nodes, 300).tolist()) == {150.5}
