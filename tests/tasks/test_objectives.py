import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from zoo.tasks.objectives import Classes, MultiLabel, Values
from zoo.tasks.optimization import rate_factor

seeds = st.integers(0, 1000).map(torch.manual_seed)


def scores(objective, out, labels):
    return {name: float(metric(out, labels)) for name, metric in objective.metrics().items()}


@given(seeds)
def test_class_metrics_match_scikit_learn(_):
    out, y = torch.randn(30, 9), torch.randint(7, (30,))
    expected = {
        "accuracy": sk.accuracy_score(y, out.argmax(1)),
        "macro_f1": sk.f1_score(y, out.argmax(1), average="macro"),
    }
    assert scores(Classes(9, 0, None), out, y) == pytest.approx(expected)


@given(seeds, st.sampled_from([0.01, 1.0, 500.0]))
def test_binary_metrics_handle_ties_and_any_scale(_, scale):
    out, y = torch.randint(4, (40, 2)) * scale, torch.arange(40) % 2
    found, margin = scores(Classes(2, 0, None), out, y), out[:, 1] - out[:, 0]
    assert found["auroc"] == pytest.approx(sk.roc_auc_score(y, margin))
    assert found["ap"] == pytest.approx(sk.average_precision_score(y, margin))


def test_a_constant_scorer_gets_chance():
    assert (
        scores(Classes(2, 0, None), torch.ones(9, 2), (torch.arange(9) > 5).long())["auroc"] == 0.5
    )


def test_unknown_and_one_sided_labels_are_left_out():
    y = torch.tensor([[1, 1], [0, 1], [math.nan, 1]])
    out = torch.tensor([[2.0, 1.0], [-1.0, 2.0], [-9.0, 3.0]], requires_grad=True)
    objective = MultiLabel(2, 0, None)
    assert scores(objective, out.detach(), y)["auroc"] == 1
    objective.loss(out, y).backward()
    assert torch.equal(out.grad == 0, y.isnan())


@given(seeds, st.booleans())
def test_errors_are_in_the_users_units(_, log):
    y, guess = 1e9 + 100 * torch.randn(2, 20, 1, dtype=torch.float64)
    objective = Values(1, "mse", log)
    objective.fit(y)
    expected = {
        "rmse": sk.root_mean_squared_error(y, guess),
        "mae": sk.mean_absolute_error(y, guess),
        "r2": sk.r2_score(y.numpy(), guess.numpy()),
    }
    assert scores(objective, objective.answers(guess), y) == pytest.approx(expected, rel=1e-4)


def test_balanced_weights_make_the_classes_count_equally():
    y, out = torch.tensor([0, 0, 0, 1]), torch.tensor([[1.0, 0.0]] * 4)
    objective = Classes(2, 0, "balanced")
    objective.fit(y)
    assert float(objective.loss(out, y)) == pytest.approx(-out[0].log_softmax(0).mean())


def test_label_smoothing_spreads_the_label():
    out = torch.tensor([[2.0, 0.0]])
    expected = -(out.log_softmax(1) * torch.tensor([0.9, 0.1])).sum()
    assert float(Classes(2, 0.2, None).loss(out, torch.tensor([0]))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("constant", [0.5, 1, 1, 1, 1, 1]),
        ("linear", [0.5, 1, 1, 0.75, 0.5, 0.25]),
        ("cosine", [0.5, 1, 1, 0.853553, 0.5, 0.146447]),
    ],
)
def test_schedules(schedule, expected):
    assert [rate_factor(i, 6, schedule, 1 / 3) for i in range(6)] == pytest.approx(expected, 1e-5)
