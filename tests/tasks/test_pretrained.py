import shutil

import pandas as pd
import pytest
import torch

import zoo
from tests.links import link_frame
from tests.models.test_contract import BUILT_IN
from tests.support import TOY, assert_same_weights, weights


def encoder_weights(run):
    return {k: v for k, v in weights(f"{run}/best.ckpt").items() if k.startswith("encoder.")}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_encoder_can_be_the_start_of_another_task(zoo_command, name):
    zoo_command(f"fit {TOY} --model.encoder {name} --out a")
    zoo_command(
        f"fit {TOY} --model NodeRegression --data.labels value --out b "
        "--model.pretrained a --model.trainable_layers 0"
    )
    assert_same_weights(encoder_weights("a"), encoder_weights("b"))
    shutil.rmtree("a")
    assert type(zoo.load("b").encoder).__name__ == name


def test_only_the_last_layers_train_and_frozen_statistics_stay(zoo_command):
    shape = "--model.encoder GIN --model.encoder.norm batch --model.encoder.num_layers 3"
    zoo_command(f"fit {TOY} {shape} --out a")
    zoo_command(f"fit {TOY} --model.pretrained a --model.trainable_layers 1 --out b")
    before, after = encoder_weights("a"), encoder_weights("b")
    changed = {name.split(".")[2] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"2"}


def test_dropout_can_be_changed_without_naming_the_encoder(zoo_command):
    zoo_command(f"fit {TOY} --model.encoder GAT --out a")
    zoo_command(f"fit {TOY} --model.encoder.dropout 0.1 --model.pretrained a --out b")
    assert (zoo.load("b").encoder.dropout, zoo.load("b").encoder.heads) == (0.1, 8)


def test_the_runs_architecture_and_transforms_replace_the_recipes(zoo_command):
    zoo_command(f"fit {TOY} --model.encoder.hidden_channels 5 --data.svd 4 --out a")
    zoo_command(f"fit --config node/digits/gcn {TOY} --model.pretrained a --out b")
    first, second = zoo.load("a"), zoo.load("b")
    assert (second.encoder.out_channels, second.info.num_node_features) == (5, 4)
    assert torch.equal(*(task.fitted["scaling"]["components"] for task in (first, second)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--model.encoder GAT", "encoder: a has 'GCN', but 'GAT'"),
        ("--model.encoder.hidden_channels 9", "hidden_channels: a has 64, but 9"),
        ("--data.features 9", "num_node_features: the model was trained on 24"),
        ("--data.split random", "nodes were in the train set"),
    ],
)
def test_a_mismatch_is_refused_by_name(zoo_command, change, message):
    zoo_command(f"fit {TOY} --out a")
    assert message in zoo_command(f"fit {TOY} --model.pretrained a {change}", status=2).err


def test_fine_tuning_fits_the_columns_that_pretraining_lacked():
    limit, edges = {"max_epochs": 1}, link_frame()
    first = zoo.fit(model="EdgePretraining", data=zoo.GraphTables(edges), trainer=limit)
    data = zoo.GraphTables(edges, label="rating", edge_features="amount")
    run = zoo.fit(model=zoo.EdgeRegression(pretrained=first.path), data=data, trainer=limit)
    assert run.task.info.num_pair_features > 0
    asked = pd.concat([edges[:1].assign(amount=amount) for amount in (1, 99)])
    assert zoo.predict(run.path, pairs=asked, edges=edges).prediction.nunique() == 2
