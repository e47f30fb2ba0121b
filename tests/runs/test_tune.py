import csv
from pathlib import Path

import optuna
import pytest

import zoo
from tests.graph_sets import Shapes
from tests.support import TOY, results
from zoo.registry import parts
from zoo.runs.arguments import split
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.many import tune
from zoo.runs.many.search_space import search_space


def trials():
    with Path("study/trials.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_best_trial_is_a_recipe_and_the_test_set_is_never_scored(zoo_command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(zoo.data.DataModule, "test_dataloader")
        zoo_command(f"tune {TOY} --trials 4 --seeds 2 --model.monitor loss")
    for seed in (0, 1):
        zoo_command(f"fit --config study/best.yaml --seed_everything {seed} --out {seed}")
    mean = (results("0")["val"]["loss"] + results("1")["val"]["loss"]) / 2
    assert min(float(trial["val/loss"]) for trial in trials()) == pytest.approx(mean)


def test_the_first_trial_is_the_recipe_and_the_space_can_be_changed(zoo_command):
    space = "{model.encoder.dropout: null, model.warmup: [0, 0.5], data.svd: {low: 2, high: 4}}"
    zoo_command(f"tune --config node/cora/gcn {TOY} --model.lr 0.02 --trials 1 --space '{space}'")
    (trial,) = trials()
    assert not {"model.lr", "model.encoder.dropout"} & trial.keys()
    assert (trial["model.encoder.input_dropout"], trial["model.warmup"]) == ("0.8", "0")
    assert trial["data.svd"] in "234"


def test_an_interrupted_study_goes_on_and_refuses_other_settings(zoo_command, monkeypatch):
    zoo_command(f"tune {TOY} --trials 2")
    before = trials()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tune, "train", interrupt)
        zoo_command(f"tune {TOY} --trials 4", status=130)
    zoo_command(f"tune {TOY} --trials 4")
    after = trials()
    assert after[:2] == before
    assert [trial["outcome"] == "interrupted" for trial in after] == [0, 0, 1, 0, 0]
    assert len({trial["model.lr"] for trial in after}) == 4
    assert "other settings" in zoo_command(f"tune {TOY} --data.svd 3", status=2).err


def test_hopeless_trials_are_pruned(zoo_command, monkeypatch):
    monkeypatch.setattr(tune, "_PRUNE_EVERY", 1)
    space = "'{model.lr: {low: 1e-6, high: 0.1, log: true}}'"
    zoo_command(f"tune {TOY} --trials 11 --model.monitor loss --space {space}")
    assert "pruned" in [trial["outcome"] for trial in trials()]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{model.encoder.widht: [1]}", "no GCN option"),
        ("{model.lr: {low: 1}}", "a search space is"),
        ("{data.split: [random]}", "No trial finished"),
    ],
)
def test_mistakes(zoo_command, space, message):
    assert message in zoo_command(f"tune {TOY} --trials 1 --space '{space}'", status=2).err


@pytest.mark.parametrize(
    ("name", "cls"), [it for it in parts("encoder", "method").items() if it[1].search_space]
)
def test_every_search_space_holds_only_valid_settings(name, cls):
    space, start = search_space(ZooCLI(split(f"{TOY} --model.{cls.kind} {name}".split())), {})
    assert start.keys() == space.keys()
    study, prefix = (
        optuna.create_study(sampler=optuna.samplers.RandomSampler(0)),
        f"model.{cls.kind}.",
    )
    for _ in range(10):
        drawn = study.ask(space).params
        own = {key.removeprefix(prefix): drawn[key] for key in drawn if key.startswith(prefix)}
        assert own.keys() == cls.search_space.keys()
        assert own.items() <= cls(**own).arguments.items()


@pytest.mark.parametrize(
    "model", ["LinkPrediction --data Toy", f"GraphClassification --data {Shapes.__name__}"]
)
def test_an_encoder_that_the_data_chose_is_tuned(zoo_command, model):
    zoo_command(f"tune --model {model} --trainer.max_epochs 1 --trials 2 --out study")
    assert "model.encoder.hidden_channels" in Path("study/trials.csv").read_text()
    zoo_command("fit --config study/best.yaml")


def test_a_study_does_not_write_over_the_recipe_that_it_reads(zoo_command):
    zoo_command(f"tune {TOY} --trials 1")
    assert "write over" in zoo_command("tune --config study/best.yaml --trials 2", status=2).err
