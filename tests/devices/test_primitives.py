"""Each primitive's forms on the device, against a dense formula in 64 bits on the CPU."""

from importlib.util import find_spec

import pytest
import torch
from torch.nn import functional as F

from tests.ops.test_primitives import outputs_and_gradients
from tests.support import ROOT, Toy, python
from zoo import ops
from zoo.graph import simple_pattern
from zoo.ops import transfer

ROWS, COLS, KINDS = 9, 11, 3
FLOATS = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


@pytest.fixture(params=["pytorch", pytest.param("triton", marks=needs_triton)])
def forms(request, monkeypatch):
    monkeypatch.setenv("ZOO_TRITON", str(int(request.param == "triton")))
    if request.param == "triton":
        monkeypatch.setattr("zoo.ops.triton_forms._PIECE", 16)
        monkeypatch.setattr("zoo.ops.triton_forms._PIECES_FROM", 0)
        monkeypatch.setitem(ops.dropout.__globals__, "_TRITON_FROM", 1)
    return request.param


@pytest.fixture
def edges():
    """With repeated entries, empty rows at both ends, and a hub that takes several pieces."""
    row = torch.cat([torch.randint(1, ROWS - 1, (40,)), torch.full((70,), 3)]).sort().values
    others = (torch.randint(COLS, (110,)), torch.randint(KINDS, (110,)), torch.rand(110))
    return ops.TypedEdges(row, *others, (ROWS, COLS))


def check(device, primitive, formula, *inputs):
    out, gradients = outputs_and_gradients(primitive, *(x.to(device) for x in inputs))
    exact, exact_gradients = outputs_and_gradients(formula, *(x.double() for x in inputs))
    for found, right in zip((out, *gradients), (exact, *exact_gradients), strict=True):
        error = (found.cpu().double() - right).norm() / right.norm()
        assert error < (1e-5 if inputs[0].dtype == torch.float32 else 1e-2)
    return out


def summed(edges, messages):
    return F.one_hot(edges.row, ROWS).T.double() @ messages


@FLOATS
@pytest.mark.parametrize("width", [1, 150])
def test_the_sparse_product(device, forms, edges, dtype, width):
    matrix = ops.send(edges.matrix, device)
    out = check(
        device,
        lambda x, values: ops.spmm(matrix.with_values(values), x),
        lambda x, values: summed(edges, values[:, None] * x[edges.col]),
        *(torch.randn(COLS, width).to(dtype), edges.weight),
    )
    assert out.dtype == dtype


@pytest.mark.parametrize(
    ("dtype", "heads", "width", "p"),
    [
        (torch.float32, 1, 150, 0),
        (torch.float32, 3, 50, 0.5),
        (torch.float32, 4, 1, 0),
        (torch.float16, 2, 8, 0),
        (torch.bfloat16, 2, 8, 0.5),
    ],
)
def test_attention(device, forms, edges, dtype, heads, width, p, monkeypatch):
    pattern = ops.send(edges.matrix.pattern, device)
    keep = F.dropout(torch.ones(len(edges.row), heads), p)
    monkeypatch.setattr(ops.attention, "dropout", lambda ones, p: keep.to(device))

    def attention(values, query, key, mix):
        return ops.attend(pattern, ops.pair_scores(pattern, query, key, 0.2, mix), values, p)

    def formula(values, query, key, mix):
        pairs = F.leaky_relu(query[edges.row] + key[edges.col], 0.2)
        weights = (pairs.view(-1, heads, width) * mix).sum(2).exp()
        weights = keep * weights / summed(edges, weights)[edges.row]
        return summed(edges, weights.repeat_interleave(width, 1) * values[edges.col])

    tables = [torch.randn(count, heads * width).to(dtype) for count in (COLS, ROWS, COLS)]
    out = check(device, attention, formula, *tables, torch.randn(heads, width) / width**0.5)
    assert out.dtype == dtype


def test_attention_survives_huge_scores(device, forms, edges):
    scores, values = 1e4 * torch.randn(len(edges.row), 1), torch.randn(COLS, 2)
    inputs = (edges.matrix.pattern, scores, values)
    torch.testing.assert_close(ops.attend(*ops.send(inputs, device)).cpu(), ops.attend(*inputs))


@pytest.mark.parametrize(("dtype", "widths"), [(torch.float32, (70, 5)), (torch.float16, (3, 70))])
def test_the_relational_product(device, forms, edges, dtype, widths):
    def formula(x, weights):
        messages = (x[edges.col, None] @ weights[edges.relation])[:, 0]
        return summed(edges, edges.weight[:, None] * messages)

    product = lambda x, weights: ops.relational_product(ops.send(edges, device), x, weights, 16)
    check(device, product, formula, torch.randn(COLS, widths[0]).to(dtype), torch.randn(3, *widths))


@FLOATS
def test_modulated_sums_maxima_and_dots(device, forms, edges, dtype):
    sent, x = ops.send(edges, device), torch.randn(COLS, 5).to(dtype)
    check(
        device,
        lambda x, vectors: ops.modulated_sum(sent, x, vectors),
        lambda x, v: summed(edges, edges.weight[:, None] * x[edges.col] * v[edges.relation]),
        *(x, torch.randn(KINDS, 5)),
    )

    def maxima(x):
        rows = [x[edges.col[edges.row == row].unique()] for row in range(ROWS)]
        return torch.stack([each.max(0).values if len(each) else 0 * x[0] for each in rows])

    # With no ties, whose gradient could go to either.
    distinct = torch.randperm(COLS * 5).view(COLS, 5).to(dtype) - 30
    check(device, lambda x: ops.max_aggregate(sent.matrix.pattern, x), maxima, distinct)
    check(
        device,
        lambda x, y: ops.pair_dots(y, x, torch.stack([sent.row, sent.col])),
        lambda x, y: (y[edges.row] * x[edges.col]).sum(1),
        *(x, torch.randn(ROWS, 5)),
    )


@pytest.mark.parametrize("relu", [False, True])
def test_dropout_drops_its_share_and_passes_gradients_through_the_rest(device, forms, relu):
    x = torch.randn(101, 99).to(device).requires_grad_()
    out = ops.dropout(x, 0.25, relu=relu)
    (gradient,) = torch.autograd.grad(out.sum(), x)
    kept, eligible = out != 0, (x > 0) | (not relu)
    torch.testing.assert_close(
        (out.cpu(), gradient.cpu()), ((x * kept / 0.75).cpu(), kept.cpu() / 0.75)
    )
    assert not (kept & ~eligible).any()
    assert float(kept.sum() / eligible.sum()) == pytest.approx(0.75, abs=0.03)
    assert not torch.equal(ops.dropout(x, 0.25, relu=relu), out)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_sums_are_accumulated_in_32_bits(device, forms, dtype):
    matrix = ops.SparseMatrix.from_entries(*torch.zeros(2, 2304).long(), torch.ones(2304), (1, 1))
    assert ops.spmm(*ops.send((matrix, torch.ones(1, 1, dtype=dtype)), device)).item() == 2304


def test_a_matrix_with_no_entries_gives_zeros(device, forms):
    matrix = ops.SparseMatrix.from_entries(*torch.zeros(2, 0).long(), torch.ones(0), (3, 2))
    matrix, x, scores = ops.send((matrix, torch.ones(2, 4), torch.ones(0, 2)), device)
    for function in (
        lambda x: ops.spmm(matrix, x),
        lambda x: ops.attend(matrix.pattern, scores, x),
    ):
        out, (gradient,) = outputs_and_gradients(function, x)
        assert (out.tolist(), gradient.tolist()) == ([[0] * 4] * 3, [[0] * 4] * 2)


def test_common_neighbours_are_those_of_the_cpu(device):
    inputs = (simple_pattern(Toy().source.graph), torch.randint(60, (2, 500)))
    found, right = ops.common_neighbours(*ops.send(inputs, device)), ops.common_neighbours(*inputs)
    assert (found.rowptr.tolist(), found.col.tolist()) == (
        right.rowptr.tolist(),
        right.col.tolist(),
    )


PRIMITIVES = {
    "sum": lambda edges, x: ops.spmm(edges.matrix.with_values(x[edges.col, 0]), x),
    "maximum": lambda edges, x: ops.max_aggregate(edges.matrix.pattern, x),
    "attention": lambda edges, x: ops.attend(
        pattern := edges.matrix.pattern, ops.pair_scores(pattern, x, x, 0.2, x[:2, :64]), x, 0.5
    ),
    "modulated sum": lambda edges, x: ops.modulated_sum(edges, x, x[:KINDS]),
    "relational": lambda edges, x: ops.relational_product(edges, x, x[:384].view(3, 128, -1), 999),
}


@pytest.mark.parametrize("primitive", PRIMITIVES)
def test_no_tensor_has_a_row_of_channels_for_each_edge(device, peak_bytes, primitive):
    nodes, count, width = 500, 200_000, 128
    entries = (*torch.randint(nodes, (2, count)), torch.randint(KINDS, (count,)), torch.rand(count))
    edges = ops.send(ops.TypedEdges(*entries, (nodes, nodes)), device)
    x = torch.randn(nodes, width).to(device).requires_grad_()
    step = lambda: PRIMITIVES[primitive](edges, x).sum().backward()
    step()
    assert peak_bytes(step) < 4 * count * width / 3


def test_sending_makes_no_wait_and_is_done_once(device, counting_waits):
    x = torch.randn(100, 3)
    transfer.pin([x], device)
    with counting_waits() as waits:
        sent = ops.send(x, device)
        assert ops.send(x, device) is sent
        assert ops.on_host(sent) is x
    assert not waits
    with counting_waits() as waits:
        assert torch.equal(sent.cpu(), x)
    assert len(waits) == 1


def test_two_devices_in_one_operation_are_refused(device):
    with pytest.raises(RuntimeError, match="device"):
        torch.ones(2).to(device) + torch.ones(2)


@needs_triton
@pytest.mark.parametrize("capability", ["80", "90"])
def test_every_kernel_compiles(capability, simulated, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET")
    assert python("-m", "tests.devices.compile_kernels", capability, cwd=ROOT) == "all compiled\n"
