import itertools

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from tests.links import KINDS, bound, link_frame, link_tables, pair_set
from tests.support import Toy

seeds = st.integers(0, 1000)
few = settings(max_examples=6)


def targets(data, stage):
    ends = data.problem.examples.links.ends[:, data.problem.examples.parts[stage]]
    return {tuple(sorted(pair)) for pair in ends.T.tolist()}


def messy(seed):
    """Self-loops, repeats and reverses all occur."""
    frame = link_frame(nodes=30, rows=150, groups=1, seed=seed)
    flipped = frame.sample(40, random_state=seed).rename(columns={"a": "b", "b": "a"})
    return pd.concat([frame, flipped, frame.sample(40, random_state=seed + 1)]).assign(
        day=lambda rows: rows.sample(frac=1, random_state=seed).day.to_numpy()
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"edge_features": "amount"}, {"split": "kfold"}], ids=str)
@few
@given(seeds)
def test_no_stage_sees_a_held_out_link_its_reverse_or_its_repeat(kind, options, seed):
    data = bound(link_tables(kind, messy(seed), split_index=seed % 5, **options))
    parts = [targets(data, stage) for stage in ("train", "val", "test")]
    assert all(not first & second for first, second in itertools.combinations(parts, 2))
    if kind != "timed":
        every = {
            pair
            for pair in pair_set(data.problem.graph(), data.problem.graph().edge_index)
            if len({*pair}) > 1
        }
        assert every <= set().union(*parts)
    for batch in [*data.train_dataloader(), *data.val_dataloader(), *data.test_dataloader()]:
        assert not pair_set(batch, batch.edge_index) & (parts[1] | parts[2])


@pytest.mark.parametrize("kind", KINDS[:4])
@few
@given(seeds)
def test_evaluation_negatives_are_never_links_and_have_the_right_types(kind, seed):
    data = bound(link_tables(kind, messy(seed)))
    every = pair_set(data.problem.graph(), data.problem.graph().edge_index)
    for stage, (batch,) in (("val", data.val_dataloader()), ("test", data.test_dataloader())):
        links, uniform = batch.pair_index.chunk(2, 1)
        assert pair_set(batch, links) == targets(data, stage)
        for negatives in (uniform, batch.pair_hard_index.flatten(1)):
            assert not pair_set(batch, negatives) & every
            assert (negatives[0] != negatives[1]).all()
            if kind == "bipartite":
                assert (batch.node_type[negatives] == batch.node_type[links[:, :1]]).all()


def test_evaluation_does_not_depend_on_the_model_the_seed_or_the_order_of_rows():
    batches = []
    for seed, frame in enumerate((link_frame(), link_frame().sample(frac=1, random_state=0))):
        torch.manual_seed(seed)
        data = link_tables("plain", frame, structure=["degree", "spectral"][: seed + 1])
        (batch,) = bound(data, negatives=["hard", "degree"][seed]).test_dataloader()
        batches.append([batch.pair_index, batch.pair_hard_index])
    torch.testing.assert_close(*batches)


@pytest.mark.parametrize("kind", ["plain", "timed", "bipartite"])
@pytest.mark.parametrize("negatives", ["uniform", "degree", "mixed", "hard"])
def test_training_negatives_are_redrawn_and_a_batchs_links_are_not_in_its_graph(kind, negatives):
    data = bound(link_tables(kind), negatives=negatives, num_negatives=2)

    def epoch(seed):
        torch.manual_seed(seed)
        return list(data.train_dataloader())

    for batch in epoch(0):
        links, drawn = batch.pair_index[:, batch.y == 1], batch.pair_index[:, batch.y == 0]
        assert drawn.size(1) == 2 * links.size(1)
        assert not pair_set(batch, batch.pair_index) & pair_set(batch, batch.edge_index)
        assert not pair_set(batch, drawn) & pair_set(batch, links)
        if kind == "bipartite":
            assert (batch.node_type[drawn] == batch.node_type[links[:, :1]]).all()
    first, again, other = (epoch(seed)[0].pair_index.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_training_negatives_know_nothing_of_held_out_links():
    data = bound(link_tables("plain"), num_negatives=50)
    drawn = [pair_set(each, each.pair_index[:, each.y == 0]) for each in data.train_dataloader()]
    assert targets(data, "test") <= set().union(*drawn)


def test_each_kind_of_negative_is_what_it_says():
    frame = pd.concat([link_frame(300, 1500), pd.DataFrame({"a": "n0", "b": link_frame(300).b})])

    def drawn(kind):
        data = bound(link_tables("plain", frame[["a", "b"]]), negatives=kind, num_negatives=10)
        batch = next(iter(data.train_dataloader()))
        ends = batch.pair_index[:, batch.y == 0]
        number = torch.tensor([int(name[1:]) for name in data.source.node_ids.text.to_pylist()])[
            ends
        ]
        return (number == 0).float().mean(), ((number[0] - number[1]) % 3 == 0).float().mean()

    (uniform, apart), (mixed, _), (degree, _) = map(drawn, ["uniform", "mixed", "degree"])
    assert 1.5 * uniform < mixed < degree / 1.3
    assert drawn("hard")[1] > 2 * apart


def test_training_by_time_predicts_later_links_from_earlier_ones():
    data = bound(link_tables("timed"))
    links, end = data.problem.examples.links, data.problem.examples.split.ends["train"]
    first = {}
    for pair, day in zip(links.ends.T.tolist(), links.time.tolist(), strict=True):
        first.setdefault(tuple(pair), day)
    assert min(first[pair] for pair in targets(data, "val")) > end
    for batch in data.train_dataloader():
        days = [first[pair] for pair in pair_set(batch, batch.pair_index[:, batch.y == 1])]
        assert batch.edge_time.max() < min(days) <= max(days) <= end


def test_a_given_split_is_kept_and_its_repeats_are_not_scored(caplog):
    rows = [("a", "b", "train"), ("b", "c", "train"), ("c", "d", "Val"), ("b", "a", "test")]
    rows += [("d", "e", "test"), ("e", "d", None), ("a", "e", None)]
    data = bound(zoo.GraphTables(pd.DataFrame(rows, columns=["x", "y", "part"]), split="part"))
    parts = [targets(data, stage) for stage in ("train", "val", "test")]
    assert parts == [{(0, 1), (1, 2)}, {(2, 3)}, {(3, 4)}]
    (batch,) = data.test_dataloader()
    assert pair_set(batch, batch.edge_index) == {(0, 1), (1, 2), (0, 4)}
    assert "1 held-out rows repeat" in caplog.text


def test_other_edges_stay_whether_or_not_their_pair_is_a_link():
    frame = link_frame()[["a", "b"]]
    data = bound(zoo.GraphTables({"buys": frame, "views": frame}, links="buys"))
    assert data.problem.info.link_types == ("buys",)
    for batch in [*data.train_dataloader(), *data.test_dataloader()]:
        views = pair_set(batch, batch.edge_index[:, ~batch.edge_link])
        assert views == pair_set(data.problem.graph(), data.problem.graph().edge_index)


def test_structural_features_come_from_the_training_links():
    (batch,) = bound(link_tables("plain", structure="degree")).test_dataloader()
    degree = batch.edge_index[0].bincount(minlength=batch.num_nodes).float().log1p()
    assert torch.corrcoef(torch.stack([batch.x[:, 0], degree]))[0, 1] > 0.99999


def test_a_source_of_tensors_tells_its_direction():
    assert bound(Toy()).problem.info.directed
    assert not bound(zoo.Digits()).problem.info.directed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: link_tables("plain", split="time"), "needs times"),
        (lambda: link_tables("plain", split="public"), "no split of their own"),
        (lambda: link_tables("plain", link_frame(rows=3)), "leaves none"),
        (lambda: link_tables("timed", link_frame().assign(day=1)), "1 distinct times"),
        (lambda: link_tables("typed", links="loves"), "likes"),
        (lambda: link_tables("timed", structure="spectral"), "the future"),
    ],
)
def test_a_split_that_cannot_work_is_refused(make, message):
    with pytest.raises(zoo.UserError, match=message):
        bound(make())


def test_a_complete_graph_is_refused():
    frame = pd.DataFrame(itertools.combinations(range(10), 2), columns=["a", "b"])
    with pytest.raises(zoo.UserError, match="Every pair of nodes is linked"):
        list(bound(link_tables("plain", frame)).test_dataloader())


@pytest.mark.parametrize("kind", ["plain", "directed", "timed", "bipartite"])
def test_validation_and_the_test_share_no_negative(kind):
    frame = link_frame(40, 250)
    # A node that comes last shifts the others' numbers in the test's graph.
    frame.loc[245:, "b"] = "a newcomer"
    data = bound(link_tables(kind, frame, val_size=0.2, test_size=0.2))
    val, test = (
        pair_set(batch, torch.cat([batch.pair_index, batch.pair_hard_index.flatten(1)], 1))
        for (batch,) in (data.val_dataloader(), data.test_dataloader())
    )
    assert min(len(val), len(test)) > 100
    assert not val & test
