from pathlib import Path

import pandas as pd
import pytest
import torch

import zoo
from tests.links import link_frame
from tests.support import Toy, assert_same_weights, results, weights
from zoo import ops
from zoo.data import cache
from zoo.data.links import pair_keys
from zoo.graph import keep_edges
from zoo.graph.contexts import Contexts
from zoo.tasks.reconstruction import Reconstruction

PRETRAIN = "fit --model GraphBertPretraining --data Toy"


def first_batch(task, data):
    task.attach(data)
    return next(iter(data.train_dataloader()))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("mask", ["nodes", "attributes"])
@pytest.mark.parametrize("contexts", ["mixed", "intimacy"])
def test_nothing_that_is_masked_reaches_the_model(contexts, mask, sparse):
    encoder = zoo.GraphBert(contexts=contexts, residual="graph_raw", dropout=0, attention_dropout=0)
    task = zoo.GraphBertPretraining(encoder=encoder, mask=mask, edge_mask_rate=0.3)
    batch = first_batch(task, Toy())
    form = ops.SparseMatrix.from_tensor if sparse else torch.clone

    def read(graph):
        masked = task.masked(graph, torch.Generator().manual_seed(1))
        return masked, encoder.tokens(masked.graph, graph.target_index, task.mask_token).vectors[-1]

    masked, expected = read(batch.replace(x=form(batch.x)))
    hidden = ops.dense(masked.features)
    gone = torch.isin(pair_keys(batch.edge_index, 60), masked.edges)
    assert hidden.any() and gone.any()  # noqa: PT018
    changed = keep_edges(batch, ~gone).replace(x=form(batch.x + hidden * torch.rand(60, 24) * 9))
    assert torch.equal(read(changed)[1], expected)
    assert not torch.equal(read(batch.replace(x=form(batch.x * 2)))[1], expected)


def test_the_loss_follows_the_kind_of_column():
    x = torch.cat([(torch.rand(200, 5) < 0.2).float(), 100 + 10 * torch.randn(200, 2)], 1)
    for form in (x, ops.SparseMatrix.from_tensor(x)):
        (loss := Reconstruction(4, 7)).fit(form)
        assert loss.is_word.tolist() == [True] * 5 + [False] * 2
        expected = x[:, :5].any(1).float().mean() * torch.tensor(5).log() + 1
        assert loss(torch.zeros(200, 4), form, None).mean().item() == pytest.approx(
            expected.item(), 0.01
        )


@pytest.mark.parametrize("options", ["", "--model.mask attributes", "--model.objective paper"])
def test_pretraining_learns_and_then_fine_tunes_with_frozen_layers(zoo_command, options):
    zoo_command(f"{PRETRAIN} {options} --trainer.max_epochs 15 --patience null --out pre")
    losses = pd.read_csv("pre/metrics.csv")["train/loss"]
    assert losses[-3:].mean() < 0.9 * losses[0]
    tune = "--model.pretrained pre --model.trainable_layers 1 --model.label_smoothing 0.1"
    zoo_command(f"fit --model NodeClassification --data Toy {tune} --trainer.max_epochs 20 --out a")
    before, after = weights("pre/best.ckpt"), weights("a/best.ckpt")
    changed = {n for n in before if "encoder" in n and not torch.equal(before[n], after[n])}
    assert {name[:16] for name in changed} == {"encoder.blocks.1"}
    assert results("a")["val"]["accuracy"] > 0.6
    assert zoo.embed("pre").shape == (60, 65)
    assert "predicts nothing" in zoo_command("predict --ckpt_path pre --output p.csv", 2).err


def test_pretraining_reads_no_label(zoo_command):
    for out, wrong in (("a", False), ("b", True)):
        zoo_command(
            f"{PRETRAIN} --data.wrong_test_labels {wrong} --trainer.max_epochs 2 --out {out}"
        )
    assert_same_weights(weights("a/best.ckpt"), weights("b/best.ckpt"))


def test_only_the_supervised_nodes_are_encoded():
    task, seen = zoo.NodeClassification(encoder=zoo.GraphBert()), []
    batch = first_batch(task, Toy(batch_size=10))
    task.encoder.blocks[0].register_forward_pre_hook(lambda _, args: seen.append(args[0].shape))
    task.loss(batch)
    assert seen == [(10, 16, 64)]


def test_padding_is_masked():
    graph, encoder = Toy().source.graph, zoo.GraphBert(contexts="intimacy", encodings=["distance"])
    encoder.build(zoo.GraphInfo(24))
    graph = graph.replace(**encoder.eval().prepare(graph))
    short = graph.replace(context=graph.context[:, :3], distances=graph.distances[:, :4, :4])
    padded = graph.replace(context=graph.context * (torch.arange(15) < 3))
    torch.testing.assert_close(encoder(padded), encoder(short))


def test_contexts_are_cached_by_content(monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_WORTH_SECONDS", 0)
    made, prepare = [], Contexts.prepare
    monkeypatch.setattr(Contexts, "prepare", lambda *args: made.append(1) or prepare(*args))
    for size, features, count in ((5, 24, 1), (5, 24, 1), (6, 24, 2), (5, 21, 3)):
        task = zoo.NodeClassification(encoder=zoo.GraphBert(context_size=size))
        first_batch(task, Toy(features=features))
        assert len(made) == count


def test_a_steps_links_do_not_shape_its_contexts():
    task = zoo.LinkPrediction(encoder=zoo.GraphBert(contexts="intimacy"))
    first_batch(task, data := zoo.GraphTables(edges=link_frame()[["a", "b"]]))
    held_out = next(iter(data.test_dataloader()))
    for batch in [*data.train_dataloader(), held_out]:
        own, context = torch.arange(batch.num_nodes)[:, None], batch.context
        beside = pair_keys(torch.stack([own + context, own.expand_as(context)]), len(own))
        beside = beside[batch.distances[:, 0, 1:] == 1]
        asked = [each.pair_index[:, each.y > 0] for each in (batch, held_out)]
        assert len(beside)
        assert not torch.isin(pair_keys(torch.cat(asked, 1), len(own)), beside).any()


def test_a_link_run_starts_only_from_pretraining_that_held_its_links_out(zoo_command):
    links = "fit --model LinkPrediction --data Toy --trainer.max_epochs 1 --model.pretrained"
    zoo_command(f"{PRETRAIN} --trainer.max_epochs 1 --out all")
    assert "links were in the" in zoo_command(f"{links} all", 2).err
    zoo_command(f"{PRETRAIN} --trainer.max_epochs 1 --model.hold_out_links true --out some")
    zoo_command(f"{links} some")


def test_new_nodes_get_predictions():
    edges = link_frame()[["a", "b"]]
    nodes = pd.DataFrame({"id": edges.stack().unique()})
    nodes = nodes.assign(size=nodes.index % 7 * 1.5, kind=nodes.index % 2)
    data = zoo.GraphTables(edges, nodes, label="kind")
    run = zoo.fit(
        model=zoo.NodeClassification(encoder=zoo.GraphBert()), data=data, trainer={"max_epochs": 2}
    )
    grown = {
        "nodes": pd.concat([nodes, pd.DataFrame({"id": ["new"], "size": [3.0]})]),
        "edges": pd.concat([edges, pd.DataFrame({"a": ["new"], "b": [nodes.id[0]]})]),
    }
    assert zoo.predict(run.path, "new", **grown).id.tolist() == ["new"]


def test_a_benchmark_pretrains_once_for_each_seed(zoo_command):
    Path("pre.yaml").write_text("{model: GraphBertPretraining, data: Toy}")
    Path("suite.yaml").write_text(
        "{model: NodeClassification, model.encoder: GraphBert, data: Toy, trainer.max_epochs: 1,"
        " seeds: 2, pretraining: pre.yaml, pretraining.trainer.max_epochs: 1, models: [bert],"
        " datasets: {all: {}, few: {data.labels_per_class: 2}}}"
    )
    zoo_command("benchmark --suite suite.yaml")
    starts = [zoo.load(run).pretrained for run in Path("board/runs").iterdir()]
    assert (starts.count(None), len(starts), len(set(starts))) == (2, 6, 3)
    assert "0 of 4" in zoo_command("benchmark --suite suite.yaml").err
    broken = zoo_command("benchmark --suite suite.yaml --pretraining.model.mask all", 1)
    assert "Its pretraining failed" in broken.out


def test_clustering_finds_the_communities_and_reads_no_label(zoo_command):
    for out, wrong in (("a", False), ("b", True)):
        zoo_command(
            f"fit --model NodeClustering --data Toy --data.wrong_test_labels {wrong} --out {out}"
        )
    assert_same_weights(weights("a/best.ckpt"), weights("b/best.ckpt"))
    assert min(results("a")["val"]["nmi"], results("a")["val"]["ari"]) > 0.5
    assert set(zoo.predict("a").prediction) == {0, 1, 2}


def test_clustering_with_no_labels_needs_a_count(zoo_command):
    link_frame()[["a", "b"]].to_csv("edges.csv", index=False)
    line = "fit --model NodeClustering --data GraphTables --data.edges edges.csv --out a"
    assert "num_clusters" in zoo_command(line, 2).err
    zoo_command(f"{line} --model.num_clusters 4")
    assert list(results("a")["test"]) == ["loss"]
    assert zoo.predict("a").prediction.nunique() == 4


@pytest.mark.parametrize("name", ["loss", "feature_loss", "structure_loss"])
def test_any_loss_is_selected_by_its_minimum(zoo_command, name):
    zoo_command(f"{PRETRAIN} --model.monitor {name} --trainer.max_epochs 6 --out a")
    curve = pd.read_csv("a/metrics.csv")[f"val/{name}"]
    assert results("a")["best_epoch"] == curve.idxmin() != curve.idxmax()
