import sys
from functools import partial

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.links import link_tables
from tests.models.test_contract import assert_close, built
from tests.pairs import pair_frames
from tests.support import Toy, assert_same_weights, graphs, results, weights
from zoo import ops
from zoo.data import cache
from zoo.data.links import pair_keys
from zoo.data.samplers import choice
from zoo.data.samplers.base import make_sampler
from zoo.data.samplers.batches import seeded
from zoo.data.samplers.neighbour import Neighbour
from zoo.data.samplers.plan import Plan, Sampling
from zoo.data.samplers.storage import map_structure
from zoo.graph import Needs, normalized_adjacency, simple_pattern
from zoo.graph.structure import incoming
from zoo.ops.sampling import sample_neighbours

every_sampler = pytest.mark.parametrize("sampler", ["neighbour", "saint", "cluster"])


def original_keys(batch, nodes, ends):
    return pair_keys(batch.n_id[ends], nodes)


def planned(task, data):
    task.attach(data)
    return data


@given(graphs(), st.lists(st.integers(1, 3), min_size=1, max_size=3), st.booleans())
def test_a_sample_has_real_edges_with_no_repeats_up_to_the_fanout(graph, fanouts, weighted):
    pattern, seeds = graph.derived(incoming)[0], torch.randperm(graph.num_nodes)[:2]
    found = sample_neighbours(
        pattern, seeds, fanouts, 5, torch.rand(graph.num_edges) if weighted else None
    )
    assert torch.equal(found.nodes[: len(seeds)], seeds)
    assert len(found.nodes.unique()) == len(found.nodes) == sum(found.node_counts)
    assert len(found.entries.unique()) == len(found.entries)
    ends = torch.stack([pattern.col[found.entries], pattern.row[found.entries]])
    assert torch.equal(found.nodes[found.edge_index], ends.long())
    limits = torch.tensor([*fanouts, 0]).repeat_interleave(torch.tensor(found.node_counts))
    drawn = found.edge_index[1].bincount(minlength=len(limits))
    assert torch.equal(drawn, pattern.rowptr.diff()[found.nodes].minimum(limits))


@pytest.mark.parametrize(("fanout", "weighted"), [(10, False), (60, False), (1, True)])
def test_draws_are_uniform_or_follow_the_weights(fanout, weighted):
    rows = 20_000
    pattern = ops.Pattern.of_counts(torch.full((rows,), 100), torch.zeros(100 * rows).int(), rows)
    weight = torch.arange(1.0, 101) if weighted else torch.ones(100)
    found = sample_neighbours(
        pattern, torch.arange(rows), [fanout], 0, weight.repeat(rows) if weighted else None
    )
    expected = rows * fanout * weight / weight.sum()
    assert ((found.entries % 100).bincount(minlength=100) - expected).div(
        expected.sqrt()
    ).abs().max() < 4.5


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GAT", "GIN", "APPNP", "RGCN"])
@given(graphs())
def test_full_fanout_gives_the_whole_graphs_outputs(name, graph):
    encoder, graph = built({"class_path": name}, graph)
    seeds, plan = (
        torch.randperm(graph.num_nodes)[:3],
        Plan(Needs(encoder.hops), None, Sampling([-1])),
    )
    sample = Neighbour(graph, seeds[None], plan).sample(seeds, seeded(0))
    assert_close(encoder(sample), encoder(graph)[seeds])


@pytest.mark.parametrize("sampler", ["neighbour", "saint"])
def test_sampled_sums_are_right_on_average(sampler):
    graph = zoo.Graph(1 + torch.rand(100, 1), torch.randint(100, (2, 1000)))
    plan, nodes = Plan(Needs(1), 3, Sampling([3]), sampler), torch.arange(100)
    source = make_sampler(graph, nodes[None], plan)
    total, count = torch.zeros(2, 100)
    for seed in range(100 if sampler == "neighbour" else 1500):
        if sampler == "neighbour":
            batch = source.sample(nodes, seeded(seed))
        else:
            batch = source.cut(torch.randint(100, (3,)), seeded(seed))
        total[batch.origin] += ops.spmm(batch.derived(normalized_adjacency), batch.x)[:, 0]
        count[batch.origin] += 1
    exact = ops.spmm(graph.derived(normalized_adjacency), graph.x)[:, 0]
    assert (total / count / exact).mean() == pytest.approx(1, abs=0.05)


def test_clusters_cover_the_training_nodes_once_and_keep_the_edges_among_them():
    data = planned(zoo.NodeClassification(), Toy(sampler="cluster", cluster_size=5, batch_size=20))
    batches, edges = list(data.train_dataloader()), data.problem.graph().edge_index
    targets = torch.cat([batch.n_id[batch.target_index] for batch in batches])
    assert sorted(targets.tolist()) == list(range(30))
    assert len(batches) > 1
    assert all(torch.isin(edges, batch.n_id).all(0).sum() == batch.num_edges for batch in batches)


@every_sampler
def test_nodes_learn_from_samples_and_no_test_label(zoo_command, sampler):
    line = (
        f"fit --model NodeClassification --data Toy --data.sampler {sampler} "
        "--trainer.max_epochs 15"
    )
    zoo_command(f"{line} --out a")
    zoo_command(f"{line} --out b --data.wrong_test_labels true --data.workers 2")
    assert results("a")["val"]["accuracy"] > 0.7
    assert_same_weights(weights("a/best.ckpt"), weights("b/best.ckpt"))
    for output in (zoo.predict, zoo.embed):
        pd.testing.assert_frame_equal(output("a"), output("a", sampler="whole"), atol=1e-4)


def test_sampled_evaluation_is_the_same_each_time(zoo_command):
    line = "--data Toy --data.fanout 1 --data.sampled_evaluation true --trainer.max_epochs 2"
    zoo_command(f"fit --model NodeClassification {line} --out a")
    loss = f"{results('a')['test']['loss']:.4f}"
    assert loss in zoo_command("test --ckpt_path a").out
    assert loss not in zoo_command("test --ckpt_path a --data.sampled_evaluation false").out


@every_sampler
@pytest.mark.parametrize("kind", ["plain", "timed", "bipartite", "typed"])
def test_links_learn_from_samples(sampler, kind):
    encoder = {
        "encoder": zoo.RGCN(id_embeddings=True, rare_below=0, dropout=0),
        "optimizer": "adam",
        "lr": 0.01,
    }
    task = zoo.LinkPrediction(**encoder if kind == "typed" else {})
    run = zoo.fit(model=task, data=link_tables(kind, sampler=sampler), trainer={"max_epochs": 6})
    losses = pd.read_csv(run.path / "metrics.csv")["train/loss"]
    assert losses.iloc[-1] < losses[0]
    assert run.results["val"].get("auroc", 1) > 0.55


@every_sampler
def test_a_sample_holds_no_link_that_is_asked_about_or_lies_in_the_future(sampler):
    for kind in ("plain", "timed"):
        data = planned(zoo.LinkPrediction(), link_tables(kind, sampler=sampler))
        held_out = data.problem.examples.links.pair[data.problem.examples.parts["test"]]
        for batch in data.train_dataloader():
            keys = partial(original_keys, batch, data.source.num_nodes)
            shown = keys(batch.edge_index)
            assert not torch.isin(held_out, shown).any()
            assert not torch.isin(keys(batch.pair_index[:, batch.y > 0]), shown).any()
            assert (
                kind == "plain"
                or (batch.edge_time <= data.problem.examples.split.ends["train"]).all()
            )


def test_a_sample_brings_what_the_scorer_reads_of_the_whole_graph():
    task = zoo.LinkPrediction(remove_targets=False)
    data = planned(task, link_tables("plain", fanout=-1, batch_size=8))
    batch, whole = (
        next(iter(data.train_dataloader())),
        data.problem.graph(data.problem.examples.views["train"]),
    )
    assert len(batch.pair_shared_degree)
    task.eval()
    assert_close(task(batch), task(whole.replace(pair_index=batch.origin[batch.pair_index])))


def test_a_distance_can_leave_out_the_pairs_own_edge():
    ring = zoo.Graph(edge_index=torch.tensor([[0, 1, 2, 3, 0], [1, 2, 3, 0, 4]]), num_nodes=5)
    pairs = torch.tensor([[0, 0, 0], [1, 2, 4]])
    assert ops.distances(simple_pattern(ring), pairs, 6, direct=False).tolist() == [3, 2, 6]


@every_sampler
@pytest.mark.parametrize("options", [{}, {"criterion": "margin", "scorer": "bilinear"}])
def test_alignment_learns_from_samples(sampler, options):
    shape = {"id_embeddings": True, "identity": 0.3, "activation": "none", "mean": "degree"}
    task = zoo.Alignment(
        encoder=zoo.RGCN(**shape, dropout=0), lr=1e-4, embedding_lr=0.03, **options
    )
    data = zoo.GraphPair(**pair_frames(100, 500), sampler=sampler, cluster_size=40, test_size=0.3)
    assert (
        zoo.fit(model=task, data=data, trainer={"max_epochs": 12}).results["test"]["hits@10"] > 0.7
    )


def test_a_large_graph_is_sampled(zoo_command, monkeypatch):
    line = "fit --model NodeClassification --data Toy --trainer.max_epochs 1"
    assert "sampler" not in zoo_command(line).err
    monkeypatch.setattr(choice, "SAMPLED_FROM", 60)
    assert "the neighbour sampler" in zoo_command(f"{line} --out a").err
    assert zoo.load("a").data_spec["init_args"]["sampler"] == "neighbour"
    assert "the cluster sampler" in zoo_command(f"{line} --model.encoder APPNP").err


def test_what_cannot_fit_is_refused_with_a_setting_that_does(zoo_command, monkeypatch, tmp_path):
    monkeypatch.setattr(choice, "memory_of", lambda _: 120_000)
    line = "fit --model NodeClassification --data Toy --trainer.max_epochs 1 --out a"
    assert "Use --data.sampler neighbour" in zoo_command(f"{line} --data.sampler whole", 2).err
    remedy = zoo_command(line, 2).err.partition("Use ")[2].strip().rstrip(".")
    assert not (tmp_path / "a").exists()
    zoo_command(f"{line} {remedy}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model.encoder GraphBert --data.sampler saint", "cannot serve"),
        ("--model.method LabelPropagation --data.sampler neighbour", "cannot serve"),
        ("--data.sample_by_weight true", "needs edge weights"),
        ("--data.fanout 0", "above 0"),
        ("--data.fanout 3 --data.sampler saint", "neighbour sampler's"),
    ],
)
def test_a_sampler_that_cannot_work_is_refused(zoo_command, options, message):
    assert message in zoo_command(f"fit --model NodeClassification --data Toy {options}", 2).err


def test_structure_is_read_back_from_the_cache_in_32_bits(monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_WORTH_SECONDS", 0)
    expected = incoming(Toy().source.graph)[0]
    map_structure(Toy().source.graph)
    again = Toy().source.graph
    monkeypatch.setattr(ops.Pattern, "sort", None)
    pattern = map_structure(again).derived(incoming)[0]
    assert pattern.col.dtype == torch.int32
    assert torch.equal(pattern.col, expected.col)


def test_without_pymetis_another_sampler_is_chosen_and_asking_for_it_is_refused(
    zoo_command, monkeypatch
):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    monkeypatch.setattr(choice, "SAMPLED_FROM", 60)
    line = "fit --model NodeClassification --data Toy --model.encoder APPNP --trainer.max_epochs 1"
    refusal = zoo_command(f"{line} --data.sampler cluster --out a", status=2).err
    assert "pip install pymetis" in refusal
    assert "the saint sampler" in zoo_command(f"{line} --out a").err
