"""Every registered encoder on the device. A new one is tested here with no change."""

import copy

import pytest
import torch

import zoo
from tests.models.test_contract import built, every_encoder
from tests.support import Toy, trainer
from zoo import ops
from zoo.data.samplers.choice import step_bytes

DTYPES = {"32-true": None, "16-mixed": torch.float16, "bf16-mixed": torch.bfloat16}
# Of outputs, and of gradients: a rounded input can fall on the other side of a ReLU's kink.
TOLERANCES = {"32-true": (2e-3, 1e-2), "16-mixed": (1e-2, 0.1), "bf16-mixed": (5e-2, 0.25)}


def pass_through(encoder, graph, dtype=None):
    """The vectors, and the gradients of a function of them."""
    with torch.autocast(graph.edge_index.device.type, dtype, enabled=dtype is not None):
        out = encoder(graph).float()
    if out.requires_grad:
        out.backward(torch.arange(out.numel(), device=out.device).view_as(out).sin())
    weights = encoder.named_parameters()
    return out.detach().cpu(), {name: x.grad.cpu() for name, x in weights if x.grad is not None}


def relative_error(found, right):
    return float((found - right).norm() / right.norm())


@every_encoder
def test_outputs_and_gradients_are_those_of_the_cpu(spec, device, precision):
    encoder, graph = built(spec, Toy(weighted=True).source.graph)
    twin, sent = copy.deepcopy(encoder).to(device), ops.send(graph, device)
    for module in twin.modules():
        # cuDNN gives a recurrent layer's gradient only in training.
        module.training = isinstance(module, torch.nn.RNNBase)
    found, gradients = pass_through(twin, sent, DTYPES[precision])
    right, right_gradients = pass_through(encoder, graph)
    assert relative_error(found, right) < TOLERANCES[precision][0]
    assert gradients.keys() == right_gradients.keys()
    if gradients:
        flat = [
            torch.cat([*map(torch.flatten, each.values())]) for each in (gradients, right_gradients)
        ]
        assert relative_error(*flat) < TOLERANCES[precision][1]
    twin.zero_grad()
    for name, gradient in pass_through(twin.train(), sent, DTYPES[precision])[1].items():
        assert gradient.isfinite().all(), name


@every_encoder
@pytest.mark.parametrize(("nodes", "edges"), [(1000, 2000), (500, 15_000)])
def test_the_memory_estimate_is_within_a_factor_of_two(
    spec, device, peak_bytes, monkeypatch, nodes, edges
):
    # A few megabytes, which only graphs as small as these would notice.
    monkeypatch.setattr(ops.dispatch, "_SPAN_VALUES", 1)
    scale = 1 if device.type == "sim" else 10
    nodes, edges = scale * nodes, scale * edges
    graph = zoo.Graph(torch.randn(nodes, 32), torch.randint(nodes, (2, edges)))
    encoder, graph = built(spec, graph)
    encoder.train().to(device)
    head = zoo.models.Linear(encoder.out_channels, 8).to(device)

    def two_steps():
        sent = ops.send(graph.clone(), device)
        for _ in range(2):
            encoder.project(sent, head).square().sum().backward()

    # The first pass makes the gradients, and whatever else the device keeps for good.
    two_steps()
    estimate = step_bytes(graph, zoo.NodeClassification(encoder=encoder).needs(), nodes, edges)
    assert 0.5 < estimate / peak_bytes(two_steps) < 2


def star(nodes, x):
    edges = torch.stack([torch.arange(1, nodes), torch.zeros(nodes - 1, dtype=torch.long)])
    return zoo.Graph(x, torch.cat([edges, edges.flip(0)], 1))


@every_encoder
def test_a_hub_does_not_overflow_in_fp16(spec, device):
    encoder, graph = built(spec, star(1000, 100 + torch.randn(1000, 4)))
    with torch.no_grad(), torch.autocast(device.type, torch.float16):
        assert encoder.to(device)(ops.send(graph, device)).isfinite().all()


@zoo.register
class Star(zoo.OneGraph):
    """One hub, whose sum of features is beyond the largest number in fp16."""

    def load(self):
        x = 1 + torch.rand(100_000, 4, generator=torch.Generator().manual_seed(0))
        return zoo.Source(star(len(x), x), (x[:, 0] > 1.5).long())


def test_a_run_in_fp16_survives_a_hub():
    task = zoo.NodeClassification(encoder=zoo.GIN())
    run = zoo.fit(model=task, data=Star(), trainer={"max_epochs": 12, "precision": "16-mixed"})
    assert 0 < run.results["test"]["loss"] < 10


class Steep(zoo.NodeClassification):
    def loss(self, batch):
        return 1e9 * super().loss(batch)


def test_a_run_that_skips_most_steps_says_so(caplog):
    for task in (zoo.NodeClassification(), Steep()):
        assert "skipped" not in caplog.text
        trainer(8, precision="16-mixed").fit(task, Toy())
    assert "8 of 8 steps were skipped" in caplog.text
