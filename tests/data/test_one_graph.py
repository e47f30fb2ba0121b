import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.support import Toy, served
from zoo import ops
from zoo.data.examples import splits
from zoo.data.transforms.scaling import apply_scaling, fit_scaling
from zoo.graph import Needs

classes = st.lists(st.integers(0, 4), min_size=10, max_size=200).map(torch.tensor)


@given(classes, st.integers(0, 5))
def test_a_random_split_divides_every_class_in_its_shares(labels, seed):
    units = torch.arange(len(labels))
    parts = splits.random_split(units, labels, 0.2, 0.3, seed)
    assert torch.equal(torch.cat(list(parts.values())).sort().values, units)
    for stage, share in (("train", 0.5), ("val", 0.2), ("test", 0.3)):
        counts = labels[parts[stage]].bincount(minlength=5)
        assert (counts - share * labels.bincount(minlength=5)).abs().max() <= 1
    assert set(labels[parts["train"]].tolist()) == set(labels.tolist())


@given(classes)
def test_each_unit_is_tested_in_exactly_one_fold(labels):
    units = torch.arange(len(labels))
    folds = [splits.fold_split(units, labels, 4, index, 0.1) for index in range(4)]
    assert torch.equal(torch.cat([fold["test"] for fold in folds]).sort().values, units)
    for fold in folds:
        assert torch.equal(torch.cat(list(fold.values())).sort().values, units)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("l1", [[3 / 7, -4 / 7], [0, 0]]),
        ("l2", [[0.6, -0.8], [0, 0]]),
        ("standard", [[1, -1], [-1, 1]]),
        ("minmax", [[1, 0], [0, 1]]),
    ],
)
def test_scaling(scaling, expected, sparse):
    x = torch.nn.functional.pad(torch.tensor([[3.0, -4.0], [0.0, 0.0]]), (0, 20 * sparse))
    out = ops.dense(apply_scaling(x, fit_scaling(x, scaling, None)))
    torch.testing.assert_close(out[:, :2], torch.tensor(expected, dtype=torch.float))
    assert not out[:, 2:].any()


def test_svd_keeps_what_a_low_rank_matrix_holds():
    x = torch.randn(30, 2) @ torch.randn(2, 9)
    reduced = apply_scaling(x, fit_scaling(x, None, 2))
    assert reduced.shape == (30, 2)
    torch.testing.assert_close(reduced @ reduced.T, x @ x.T, rtol=1e-3, atol=1e-3)


def bound(**arguments):
    data = Toy(**arguments)
    served(data, "nodes", "classes")
    data.problem.training_labels()
    return data


def test_the_fingerprint_follows_the_data_and_the_split_but_not_the_scaling():
    assert bound().problem.examples.fingerprint == bound(scaling="l2").problem.examples.fingerprint
    others = [{}, {"weighted": True}, {"labels": "binary"}, {"split": "random"}]
    others.append({"split": "random", "split_index": 1})
    assert len({bound(**arguments).problem.examples.fingerprint for arguments in others}) == len(
        others
    )


def test_a_batch_carries_only_its_own_labels():
    data = bound()
    (batch,) = data.train_dataloader()
    assert torch.equal(batch.y, torch.arange(30) % 3)
    assert isinstance(batch.features, ops.SparseMatrix)


def test_mini_batches_cover_the_targets_and_carry_what_was_prepared():
    needs = Needs(hops=1, prepare=lambda graph: {"tenfold": 10 * graph.n_id})
    served(data := Toy(batch_size=7), "nodes", "classes", needs)
    batches = list(data.train_dataloader())
    targets = torch.cat([batch.n_id[batch.target_index] for batch in batches])
    assert sorted(targets.tolist()) == list(range(30))
    assert torch.equal(torch.cat([batch.y for batch in batches]), targets % 3)
    assert all(torch.equal(batch.tenfold, 10 * batch.n_id) for batch in batches)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "randm"}, "Did you mean random"),
        ({"split_index": 1}, "splits are 0 to 0"),
        ({"split": "random", "val_size": 0.6, "test_size": 0.5}, "nothing to train on"),
        ({"split": "random", "val_size": 0}, "none of the 60 nodes for val"),
        ({"labels": "values"}, "not classes"),
    ],
)
def test_impossible_settings_are_refused(arguments, message):
    with pytest.raises(zoo.UserError, match=message):
        bound(**arguments)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"edge_weight": torch.tensor([-1.0])}, "1 edge weights are negative"),
        ({"x": torch.full((2, 1), torch.nan)}, "x holds 2 NaN"),
        ({"edge_index": torch.tensor([[0], [2]])}, "outside 0 to 1"),
    ],
)
def test_a_broken_graph_is_refused(attributes, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.Source(zoo.Graph(torch.eye(2), torch.tensor([[0], [1]])).replace(**attributes))
