from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from scipy.sparse.csgraph import shortest_path
from scipy.stats import rankdata

from tests.ops.test_primitives import assert_forms_agree
from tests.support import graphs
from zoo import ops
from zoo.graph import simple_pattern

both_forms = pytest.mark.parametrize("forms", [nullcontext, ops.reference_forms])


def dense(pattern):
    return ops.SparseMatrix(pattern, torch.ones(len(pattern.col))).to_dense()


def every_pair(graph):
    return torch.cartesian_prod(*[torch.arange(graph.num_nodes)] * 2).T.contiguous()


@both_forms
@given(graphs())
def test_common_neighbours_are_the_product_of_two_rows(forms, graph):
    pattern, pairs = simple_pattern(graph), every_pair(graph)
    with forms():
        common = ops.common_neighbours(pattern, pairs)
    assert torch.equal(dense(common), dense(pattern)[pairs].prod(0))


@pytest.mark.parametrize("cap", [1, 2, 3, 6])
@given(graphs())
def test_distances_are_scipys(cap, graph):
    pattern = simple_pattern(graph)
    expected = shortest_path(dense(pattern).numpy()).clip(max=cap).flatten()
    assert ops.distances(pattern, every_pair(graph), cap).tolist() == expected.tolist()


@given(graphs())
def test_kernels_on_pairs_of_vectors_match_the_pytorch_forms(graph):
    pairs = graph.edge_index
    assert_forms_agree(lambda z: torch.column_stack(ops.pair_terms(z, pairs)), graph.x)
    assert_forms_agree(lambda a, b: ops.pair_dots(a, b, pairs), graph.x, torch.randn_like(graph.x))


@both_forms
def test_ties_count_as_halves(forms):
    scores = torch.randint(5, (4, 30)).float()
    row, column = torch.cartesian_prod(torch.arange(4), torch.arange(30)).T
    with forms():
        ranks = 0.5 + ops.count_above(scores, row.contiguous(), scores[row, column])
    assert ranks.tolist() == rankdata(-scores, axis=1).flatten().tolist()
