"""A PyG dataset's own split is kept, however it is given."""

import pytest
import torch
from torch_geometric.data import Data

import zoo
from tests.support import served

NODE = torch.arange(60)
TRAIN, VAL, TEST = NODE < 30, (NODE >= 30) & (NODE < 40), NODE >= 40


def bound(target="classes", split=None, **attributes):
    ring = torch.stack([NODE, NODE.roll(1)])
    data = zoo.OneGraph(split=split)
    data.source = zoo.Source.from_pyg(Data(torch.eye(60), ring, **{"y": NODE % 2} | attributes))
    served(data, "nodes", target)
    return data


def parts(data):
    return [set(part.tolist()) for part in data.problem.examples.parts.values()]


@pytest.mark.parametrize(
    "given",
    [
        {"train_mask": TRAIN, "valid_mask": VAL, "test_mask": TEST},
        {"train_mask": TRAIN.long(), "val_mask": VAL.byte(), "test_mask": TEST.float()},
        {"train_mask": TRAIN, "val_mask": VAL},
        {"val_mask": VAL, "test_mask": TEST},
        {"train_mask": NODE[TRAIN], "val_mask": NODE[VAL], "test_mask": NODE[TEST]},
        {"train_idx": NODE[TRAIN], "val_idx": NODE[VAL], "test_idx": NODE[TEST]},
        {"train_mask": torch.stack([TRAIN, VAL], 1), "val_mask": VAL, "test_mask": TEST},
    ],
)
def test_three_parts(given):
    assert parts(bound(**given)) == [set(range(30)), set(range(30, 40)), set(range(40, 60))]


@pytest.mark.parametrize(
    "given",
    [
        {"train_mask": ~TEST, "test_mask": TEST},
        {"train_mask": ~TEST},
        {"test_mask": TEST},
        {"y": None, "train_idx": NODE[:40], "test_idx": NODE[40:]}
        | {"train_y": NODE[:40] % 2, "test_y": NODE[40:] % 2},
    ],
)
def test_with_no_validation_set_one_is_drawn_from_training(given):
    train, val, test = parts(bound(**given))
    assert (train | val, len(val), test) == (set(range(40)), 8, set(range(40, 60)))


@pytest.mark.parametrize("split", [None, "random"])
@pytest.mark.parametrize(("unknown", "names"), [(2, ("0", "1")), (0, ("1", "2"))])
def test_a_class_that_the_split_leaves_out_means_no_label(split, unknown, names):
    known = (NODE % 3).ne(unknown)
    masks = {"y": NODE % 3, "train_mask": known & ~TEST, "test_mask": known & TEST}
    data = bound(split=split, **masks)
    assert data.problem.info.label_names == names
    assert set().union(*parts(data)) == set(NODE[known].tolist())
    assert bound("values", **masks).problem.examples.labels.known.all()


def test_a_split_of_the_edges_needs_no_validation_set():
    edges = torch.combinations(NODE[:20]).T
    tested = torch.arange(edges.size(1)) % 4 == 0
    data = zoo.OneGraph()
    given = Data(torch.eye(60), edges, train_mask=~tested, test_mask=tested)
    data.source = zoo.Source.from_pyg(given)
    served(data, "links")
    assert data.problem.examples.parts["test"].tolist() == tested.nonzero()[:, 0].tolist()
