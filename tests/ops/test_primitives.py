import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import graphs
from zoo import ops
from zoo.graph import adjacency
from zoo.ops import products, ranking


def outputs_and_gradients(function, *inputs):
    inputs = [x.clone().requires_grad_() for x in inputs]
    out = function(*inputs)
    upstream = torch.arange(out.numel()).view(out.shape).double().sin().to(out)
    return out, torch.autograd.grad(out, inputs, upstream)


def assert_forms_agree(function, *inputs):
    fast = outputs_and_gradients(function, *inputs)
    with ops.reference_forms():
        reference = outputs_and_gradients(function, *inputs)
    torch.testing.assert_close(fast, reference, rtol=1e-3, atol=1e-3)


def large_matrix():
    """Large enough for the parallel builds, with one hub."""
    row, col = torch.randint(9000, (2, 150_000))
    row[:5000] = 0
    return ops.SparseMatrix.from_entries(row, col, torch.rand(150_000), (9000, 9000))


@given(graphs(weighted=True))
def test_spmm_is_the_dense_product(graph):
    matrix = adjacency(graph)
    torch.testing.assert_close(
        outputs_and_gradients(lambda x: ops.spmm(matrix, x), graph.x),
        outputs_and_gradients(lambda x: matrix.to_dense() @ x, graph.x),
    )


@given(graphs(weighted=True))
def test_spmm_gives_the_gradient_of_the_values(graph):
    matrix = adjacency(graph)
    inputs = (matrix.values, graph.x)
    torch.testing.assert_close(
        outputs_and_gradients(lambda v, x: ops.spmm(matrix.with_values(v), x), *inputs),
        outputs_and_gradients(lambda v, x: matrix.with_values(v).to_dense() @ x, *inputs),
    )


@given(graphs())
def test_spmm_serves_a_batch_of_signals(graph):
    matrix, signals = adjacency(graph), graph.x.view(-1, 2, 3)
    expected = torch.einsum("ij,jsf->isf", matrix.to_dense(), signals)
    torch.testing.assert_close(ops.spmm(matrix, signals), expected)


def test_sums_in_bf16_are_accumulated_in_32_bits():
    row, col = torch.zeros(2, 4096, dtype=torch.long)
    matrix = ops.SparseMatrix.from_entries(row, col, torch.ones(4096), (1, 1))
    assert ops.spmm(matrix, torch.ones(1, 1, dtype=torch.bfloat16)).item() == 4096


@given(graphs())
def test_transposing_and_selecting_rows(graph):
    matrix, rows = adjacency(graph), torch.randint(graph.num_nodes, (5,))
    torch.testing.assert_close(matrix.T.to_dense(), matrix.to_dense().T)
    torch.testing.assert_close(matrix[rows].to_dense(), matrix.to_dense()[rows])


def check_kernels(pattern, x):
    def attention(query, key, mix, values):
        return ops.attend(pattern, ops.pair_scores(pattern, query, key, 0.2, mix), values)

    assert_forms_agree(lambda x: ops.max_aggregate(pattern, x), x)
    assert_forms_agree(attention, x, torch.randn_like(x), torch.randn(2, x.size(1) // 2), x)


@given(graphs())
def test_kernels_match_the_pytorch_forms(graph):
    check_kernels(adjacency(graph).pattern, graph.x)


def test_parallel_kernels_match_the_pytorch_forms():
    check_kernels(large_matrix().pattern, torch.randn(9000, 16))


@given(graphs())
def test_attention_dropout_has_the_right_gradient(graph):
    pattern = adjacency(graph).pattern
    keep = torch.randint(2, (graph.num_edges, 2)) * 2.0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ops.attention, "dropout", lambda ones, p: keep)
        scores = torch.randn(keep.shape)
        assert_forms_agree(lambda s, x: ops.attend(pattern, s, x, 0.5), scores, graph.x)


@pytest.mark.parametrize("forms", [nullcontext, ops.reference_forms])
def test_attention_survives_huge_scores(forms):
    pattern = ops.Pattern.sort(torch.tensor([0, 0]), torch.tensor([0, 1]), (1, 2))[0]
    with forms():
        out = ops.attend(pattern, torch.tensor([[1e4], [-1e4]]), torch.tensor([[3.0], [5.0]]))
    assert out.item() == 3


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("p", [0.1, 0.8])
def test_dropout_drops_its_share_and_passes_gradients_through_the_rest(p, relu):
    x = torch.randn(3001, 301, requires_grad=True)
    out = ops.dropout(x, p, relu=relu)
    out.sum().backward()
    kept, eligible = out != 0, x > 0 if relu else x != 0
    assert kept[eligible].float().mean() == pytest.approx(1 - p, abs=0.003)
    torch.testing.assert_close(out, x * (kept & eligible) / (1 - p))
    torch.testing.assert_close(x.grad, kept / (1 - p))


def test_dropout_masks_are_independent():
    first, second = (ops.dropout(torch.ones(512, 1024), 0.5) - 1 for _ in range(2))
    for other in (second, first.roll(1, 0), first.roll(1, 1), first.roll(64, 1)):
        assert abs((first * other).mean()) < 0.006


def test_dropout_follows_the_seed_and_not_the_threads():
    threads, masks = torch.get_num_threads(), []
    for count in (1, 2):
        torch.set_num_threads(count)
        torch.manual_seed(1)
        masks.append(ops.dropout(torch.ones(1 << 20), 0.5))
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    assert torch.equal(*masks)


def test_dropout_does_not_hide_nan():
    assert ops.dropout(torch.full((100,), torch.nan), 0.5, relu=True).isnan().all()


@pytest.mark.parametrize("rows", [2, 300, 70_000])
def test_fused_batch_norm_is_torchs(rows):
    x, found = torch.randn(rows, 64) * 3 + 1000 * torch.arange(64).eq(5), []
    for forms, dtype in ((nullcontext, torch.float32), (ops.reference_forms, torch.float64)):
        norm = torch.nn.BatchNorm1d(64, dtype=dtype)
        norm.weight.data, norm.bias.data = torch.arange(128.0, dtype=dtype).cos().chunk(2)
        with forms():
            out = ops.batch_norm_relu(own := x.to(dtype, copy=True).requires_grad_(), norm)
        out.square().mean(0).sum().backward()
        gradients = [own.grad * rows, norm.weight.grad, norm.bias.grad]
        found.append([out, *gradients, norm.running_mean, norm.running_var])
    torch.testing.assert_close(*found, rtol=2e-3, atol=2e-3, check_dtype=False)


@given(graphs())
def test_the_rectified_sum_matches_its_pytorch_form(graph):
    pattern, terms = adjacency(graph).pattern, torch.randn(graph.num_edges, 6)
    assert_forms_agree(lambda x, terms: ops.rectified_sum(pattern, x, terms), graph.x, terms)


@pytest.mark.parametrize("shape", [(700, 130), (7, 100, 130)])
@pytest.mark.parametrize("width", [120, 600])
def test_a_large_dense_product_is_torchs(monkeypatch, shape, width):
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", torch.backends.mkldnn.is_available())
    monkeypatch.setattr(products, "_LEAST_WORK", 1)
    x, weight, bias = torch.randn(shape), torch.randn(130, width), torch.randn(width)
    for function in (
        ops.affine,
        lambda x, w, b: ops.affine(x, w.T.contiguous().T) + b,
        lambda x, w, b: ops.affine(x[..., 1:], w[1:, 1:], b[1:]).relu_(),
        lambda x, w, b: ops.add_product(b.expand(*shape[:-1], -1).clone(), x, w),
    ):
        assert_forms_agree(function, x, weight, bias)


@given(graphs(weighted=True))
def test_a_product_of_two_sparse_matrices_is_the_dense_one(graph):
    matrix = adjacency(graph)
    for forms in (nullcontext, ops.reference_forms):
        with forms():
            found = ops.sparse_product(matrix, matrix.T)
        torch.testing.assert_close(found, matrix.to_dense() @ matrix.to_dense().T)


@given(st.integers(1, 200), st.integers(1, 220), st.floats(0, 1), st.randoms())
def test_top_k_is_torchs_with_ties_and_minus_infinity(width, k, share, random):
    torch.manual_seed(random.getrandbits(30))
    scores = torch.randn(40, width).round(decimals=1)
    scores[torch.rand(40, width) < share] = -torch.inf
    with patch.object(ranking, "_LEAST_SCORES", 0):
        best, found = ops.top_k(scores, k)
    assert torch.equal(best, scores.topk(min(k, width)).values)
    assert torch.equal(best, scores.gather(1, found))
    assert (found.sort().values.diff() > 0).all()


def test_products_of_ever_new_shapes_keep_little_memory():
    code = """
import psutil, torch
from zoo import ops
x, weight, process = torch.randn(4000, 64), torch.randn(64, 192), psutil.Process()
before = process.memory_info().rss
for rows in range(3000, 4000):
    ops.affine(x[:rows], weight)
assert process.memory_info().rss - before < 500e6
"""
    subprocess.run([sys.executable, "-c", code], check=True)
