"""What needs a GPU. Where there is one, the other tests train on it too."""

import copy

import pandas as pd
import pytest
import torch

import zoo
from tests.models.test_contract import built, every_encoder, may_idle
from tests.ops.test_primitives import large_matrix, outputs_and_gradients
from tests.support import Toy, trainer
from zoo import ops
from zoo.graph import simple_pattern
from zoo.registry import create

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
half = pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])


def relative_error(first, second):
    return float((first.cpu().double() - second).norm() / second.norm())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (1, 7), (3, 5), (4, 32), (2, 150)])
def test_primitives_match_the_cpu_in_64_bits(dtype, heads, width):
    matrix = large_matrix()
    x, scores = torch.randn(9000, heads * width).to(dtype), torch.randn(150_000, heads)

    def results(matrix, scores, x):
        product, (by_x,) = outputs_and_gradients(lambda x: ops.spmm(matrix, x), x)
        attention = lambda scores, x: ops.attend(matrix.pattern, scores, x)
        attended, gradients = outputs_and_gradients(attention, scores, x)
        return product, by_x, attended, *gradients

    found = results(matrix.apply(torch.Tensor.cuda), scores.cuda(), x.cuda())
    assert found[0].dtype == found[2].dtype == dtype
    for fast, exact in zip(found, results(matrix, scores.double(), x.double()), strict=True):
        assert relative_error(fast, exact) < (1e-4 if dtype == torch.float32 else 1e-2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sums_are_accumulated_in_32_bits(dtype):
    row, col = torch.zeros(2, 8192, dtype=torch.long, device="cuda")
    matrix = ops.SparseMatrix.from_entries(row, col, torch.ones(8192, device="cuda"), (1, 1))
    assert ops.spmm(matrix, torch.ones(1, 1, dtype=dtype, device="cuda")).item() == 8192


def test_pair_primitives_match_the_cpu():
    graph, pairs = Toy().source.graph, torch.randint(60, (2, 500))

    def results(device):
        pattern = simple_pattern(graph.replace().to(device))
        common = ops.common_neighbours(pattern, pairs.to(device))
        return [common.rowptr, common.col, ops.distances(pattern, pairs.to(device), 5)]

    torch.testing.assert_close(results("cuda"), results("cpu"), check_device=False)


@every_encoder
def test_an_encoder_gives_the_outputs_of_the_cpu(spec):
    encoder, graph = built(spec, Toy(weighted=True).source.graph)
    expected = encoder(graph).double()
    assert relative_error(encoder.cuda()(graph.replace().to("cuda")), expected) < 2e-3


@every_encoder
@half
def test_an_encoder_trains_in_half_precision(spec, precision):
    task, data = zoo.NodeClassification(encoder=create(spec), weight_decay=0), Toy()
    task.attach(data)
    before = copy.deepcopy(dict(task.named_parameters()))
    # The gradient scaler skips steps until it has found its scale.
    trainer(12, precision=precision, accelerator="cuda").fit(task, data)
    for name, weight in task.named_parameters():
        assert weight.isfinite().all(), name
        assert may_idle(spec, name) or not torch.equal(weight, before[name]), name


@zoo.register
class Star(zoo.OneGraph):
    """One hub, whose sum of features is beyond the largest number in fp16."""

    def load(self):
        leaves = torch.arange(1, 100_000)
        edges = torch.stack([leaves, torch.zeros_like(leaves)])
        x = 1 + torch.rand(100_000, 4, generator=torch.Generator().manual_seed(0))
        return zoo.Source(
            zoo.Graph(x, torch.cat([edges, edges.flip(0)], 1)), (x[:, 0] > 1.5).long()
        )


@pytest.mark.parametrize("encoder", ["GCN", "GIN", "GAT", "GraphSAGE"])
@half
def test_a_hub_does_not_overflow(encoder, precision):
    run = zoo.fit(
        model=zoo.NodeClassification(encoder=create({"class_path": encoder})),
        data=Star(),
        trainer={"max_epochs": 12, "precision": precision},
    )
    assert 0 < run.results["test"]["loss"] < 10


@half
@pytest.mark.parametrize("sampler", ["neighbour", "saint", "cluster"])
@pytest.mark.parametrize("task", ["NodeClassification", "LinkPrediction"])
def test_samples_train_and_a_sweep_predicts_as_the_whole_graph_does(task, sampler, precision):
    run = zoo.fit(
        model=task, data=Toy(sampler=sampler), trainer={"max_epochs": 6, "precision": precision}
    )
    assert "cpu" not in run.results["device"]
    swept, whole = (zoo.embed(run.path, sampler=each) for each in (sampler, "whole"))
    pd.testing.assert_frame_equal(swept, whole, atol=1e-3)


@half
@pytest.mark.parametrize("objective", ["masked", "paper"])
def test_graph_bert_pretrains_in_half_precision(objective, precision):
    task = zoo.GraphBertPretraining(objective=objective)
    run = zoo.fit(
        model=task, data=Toy(), patience=None, trainer={"max_epochs": 20, "precision": precision}
    )
    losses = pd.read_csv(run.path / "metrics.csv")["train/loss"]
    assert losses[-3:].mean() < losses[0]


@pytest.mark.parametrize("encoder", ["GCN", "GraphSAGE", "GAT", "GIN", "APPNP"])
def test_a_step_on_the_whole_graph_never_waits_for_the_host(encoder):
    task, data = zoo.NodeClassification(encoder=create({"class_path": encoder})), Toy()
    trainer(1, accelerator="cuda").fit(task, data)
    batch = next(iter(data.train_dataloader())).to("cuda")
    task.cuda().train().loss(batch).backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        (loss := task.loss(batch)).backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
