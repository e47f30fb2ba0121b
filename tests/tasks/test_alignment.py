from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.links import fit
from tests.pairs import pair_frames
from tests.support import DATA, assert_same_weights, needs_data, results, served, weights
from zoo.tasks.alignment.losses import draw_negatives

FRAMES = pair_frames()


def pair(frames=FRAMES, **options):
    return zoo.GraphPair(**frames, **{"test_size": 0.6} | options)


def rgcn(**options):
    shape = {"id_embeddings": True, "activation": "none", "mean": "degree", "dropout": 0.1}
    return zoo.Alignment(
        encoder=zoo.RGCN(identity=0.3, **shape), embedding_lr=0.05, lr=1e-4, **options
    )


def shuffled(frames):
    """Other ids, in another order."""
    random = np.random.default_rng(1)
    names = {f"{m}{n}": f"{m}{new}x" for m in "lr" for n, new in enumerate(random.permutation(200))}
    return {
        role: frame.replace(names).sample(frac=1, random_state=0) for role, frame in frames.items()
    }


def test_soft_matching_aligns_as_well_under_any_ids_and_order_of_rows():
    scores = [fit("Alignment", pair(each)).results["test"] for each in (FRAMES, shuffled(FRAMES))]
    assert min(each["hits@1_all"] for each in scores) > 0.95


def mispair(data, stage):
    rows, pairs = data.problem.examples.parts[stage], data.source.pairs
    pairs[1, rows] = pairs[1, rows].roll(1)


@pytest.mark.parametrize("task", [zoo.Alignment, rgcn])
def test_wrongly_paired_seeds_give_chance(task):
    data = pair()
    served(data, "matches")
    for stage in ("train", "val"):
        mispair(data, stage)
    assert fit(task(), data, 5).results["test"]["hits@1"] < 0.06


@needs_data
def test_dbp15k_keeps_its_quality_when_ids_and_rows_are_shuffled():
    random, folder = np.random.default_rng(0), DATA / "DBP15K" / "zh_en"
    new = random.permutation(38_960)
    for name, ids in (("triples_1", [0, 2]), ("triples_2", [0, 2]), ("ref_ent_ids", [0, 1])):
        rows = random.permutation(np.loadtxt(folder / name, int))
        rows[:, ids] = new[rows[:, ids]]
        np.savetxt(name, rows, "%d", "\t")
    assert fit("Alignment", zoo.GraphPair(".")).results["test"]["hits@1_all"] > 0.83


@pytest.mark.parametrize(
    "task",
    [
        lambda: rgcn(),
        lambda: rgcn(scorer="bilinear", criterion="margin", decoder="sinkhorn"),
        lambda: rgcn(self_training=4, decoder="nearest"),
        lambda: rgcn(decoder="soft_matching"),
        lambda: zoo.Alignment(encoder=zoo.DualAMN(hidden_channels=32), optimizer="rmsprop"),
    ],
)
def test_encoders_learn_to_align(task):
    assert fit(task(), pair(), 10).results["test"]["hits@1"] > 0.6


def test_other_test_pairs_give_the_same_weights_even_with_self_training():
    for name in "ab":
        data = pair()
        served(data, "matches")
        if name == "b":
            data.problem.examples.parts["test"] = data.problem.examples.parts["test"][:50]
            mispair(data, "test")
        fit(rgcn(self_training=2, final_epochs=1), data, 4, out=name)
    assert_same_weights(weights("a/best.ckpt"), weights("b/best.ckpt"))
    assert results("a")["test"]["hits@1"] > results("b")["test"]["hits@1"]


def test_negatives_are_drawn_by_degree_in_the_asked_share():
    data = pair(FRAMES | {"left": pd.concat([FRAMES["left"], FRAMES["left"].assign(head="hub")])})
    served(data, "matches")
    graph = data.problem.graph()
    degree = graph.edge_index[0].bincount()[graph.node_type == 0]
    drawn = draw_negatives(graph, graph.num_nodes, 0, 100_000, 0.7)
    expected = 0.7 * degree.max() / degree.sum() + 0.3 / len(degree)
    assert (drawn == degree.argmax()).float().mean() == pytest.approx(float(expected), rel=0.05)
    assert not graph.node_type[drawn].any()


def saved(frames):
    for role, frame in frames.items():
        frame.to_csv(f"{role}.csv", index=False)
    return {role: f"{role}.csv" for role in frames}


def test_a_final_pass_is_saved_and_its_validation_is_not_scored_again(zoo_command):
    fit(rgcn(final_epochs=2), pair(saved(FRAMES)), out="a")
    assert f"{results('a')['test']['mrr']:.4f}" in zoo_command("test --ckpt_path a").out
    assert "trained on validation" in zoo_command("validate --ckpt_path a", 2).err
    assert "too good" in zoo_command("test --ckpt_path a --data.split_index 1", 2).err


def test_a_final_pass_trains_at_the_runs_precision(monkeypatch):
    seen, loss = [], zoo.Alignment.loss

    def watched(task, batch):
        seen.append((batch.known_index.size(1), torch.is_autocast_enabled("cpu")))
        return loss(task, batch)

    monkeypatch.setattr(zoo.Alignment, "loss", watched)
    trainer = {"max_epochs": 1, "precision": "bf16-mixed"}
    zoo.fit(model=rgcn(final_epochs=2), data=(data := pair()), trainer=trainer)
    train, val = (len(data.problem.examples.parts[stage]) for stage in ("train", "val"))
    assert seen == [(train, True)] * 4 + [(train + val, True)] * 8


def test_pretraining_needs_no_pairs_to_start_an_alignment():
    run = fit(zoo.EdgePretraining(encoder=rgcn().encoder), pair(), 2, out="pre")
    tuned = fit(
        zoo.Alignment(pretrained="pre", trainable_layers=0, scorer="bilinear"), pair(seeds=10), 1
    )
    assert_same_weights(tuned.task.encoder.state_dict(), run.task.encoder.state_dict())


@pytest.mark.parametrize("kind", ["nodes", "vectors"])
def test_attributes_and_vectors_match_entities_that_have_no_edges(kind):
    random = np.random.default_rng(0)
    words, numbers = (
        ["".join(random.choice([*"abcdefgh"], 9)) for _ in range(40)],
        random.normal(size=(40, 16)),
    )
    frames = FRAMES | {"pairs": FRAMES["pairs"][:100]}
    for side, column in (("left", "title"), ("right", "Name")):
        values = pd.DataFrame({column: words}) if kind == "nodes" else pd.DataFrame(numbers)
        values.insert(0, "id", [f"{side[0]}x{n}" for n in range(40)])
        frames[f"{side}_{kind}"] = values
    found = zoo.predict(fit("Alignment", pair(saved(frames))).path).set_index("id").prediction
    assert np.mean([found[f"lx{n}"] == f"rx{n}" for n in range(40)]) > 0.9


def test_the_command_writes_matches_and_can_say_that_there_is_none(zoo_command):
    left = pd.concat(
        [FRAMES["left"], pd.DataFrame([["alone", "l0", "apart"]], columns=list(FRAMES["left"]))]
    )
    fit("Alignment", pair(saved(FRAMES | {"left": left, "pairs": FRAMES["pairs"][:60]})), out="a")
    zoo_command("predict --ckpt_path a --output m.csv --top_k 2")
    found = pd.read_csv("m.csv")
    best = found[found["rank"] == 1].set_index("id")
    assert best.loc["alone", ["prediction", "candidate"]].isna().all()
    assert found[found["rank"] == 2].prediction.isna().all()
    assert best.known.sum() == 120
    assert (best.prediction.str[1:] == best.index.str[1:]).mean() > 0.95
    assert best.confidence.between(0, 1).all()


@pytest.mark.parametrize("task", [zoo.Alignment, rgcn])
def test_new_entities_on_either_side_are_aligned_with_no_training(task):
    late = [f"l{n}" for n in range(180, 190)] + [f"r{n}" for n in range(185, 200)]
    frames = FRAMES | {"pairs": FRAMES["pairs"][:150]}
    before = {role: frame[~frame.isin(late).any(axis=1)] for role, frame in frames.items()}
    run = fit(task(), pair(before, test_size=0.1), 8)
    found = zoo.predict(run.task, "new", **frames)
    assert set(found.id) == set(late)
    assert (found.candidate.str[1:] == found.id.str[1:]).mean() > 0.7


def test_an_openea_folder_gives_its_folds_and_attributes():
    def write(name, frame):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(name, sep="\t", header=False, index=False)

    for number, side in (("1", "left"), ("2", "right")):
        write(f"rel_triples_{number}", FRAMES[side])
        Path(f"attr_triples_{number}").write_text(f'{side[0]}5\tlabel\t"five\tand a tab\n')
    write("ent_links", pairs := FRAMES["pairs"])
    for fold, rows in ((1, pairs), (2, pairs[::-1])):
        for stage, part in (("train", rows[:40]), ("valid", rows[40:60]), ("test", rows[60:])):
            write(f"721_5fold/{fold}/{stage}_links", part)
    data = zoo.GraphPair(".", attributes=True, split_index=1)
    assert served(data, "matches").info.num_node_features > 0
    trained = data.source.node_ids.text.take(
        data.problem.examples.pairs("train")[0].numpy()
    ).to_pylist()
    assert sorted(trained) == sorted(pairs.left[-40:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pairs": FRAMES["pairs"].set_axis(["right", "left"], axis=1)}, "the other way round"),
        (
            {"pairs": pd.concat([FRAMES["pairs"], pd.DataFrame({"left": ["l1"], "right": "r2"})])},
            "another pair",
        ),
        ({"pairs": FRAMES["pairs"][:2]}, "leaves none"),
        ({"left_vectors": pd.DataFrame({"id": ["l1"], "z": 1.0})}, "Both graphs need vectors"),
        ({"right": None}, "--data.right"),
    ],
)
def test_a_broken_pair_is_refused(changes, message):
    with pytest.raises(zoo.UserError, match=message):
        fit("Alignment", pair(FRAMES | changes))
