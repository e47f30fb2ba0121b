import re
import shutil
from pathlib import Path

import pytest
import yaml

import zoo
from tests.support import ROOT, TOY, python, results
from zoo import registry


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fti", "Did you mean fit"),
        ("fit", "Give --config RECIPE"),
        ("fit node/cora/gcn", "follows no option"),
        ("fit --config node/cora/gnc", "node/cora/gcn"),
        (f"fit {TOY} --model.encoder GraphSage", "Did you mean GraphSAGE"),
        (f"fit {TOY} --model.encoder LabelPropagation", "of the kind 'method'"),
        (f"fit {TOY} --model.encoder.hiden_channels 3", "Did you mean hidden_channels"),
        (f"fit {TOY} --model.encoder.dropout 2", "--model.encoder.dropout: Input should be less"),
        (f"fit {TOY} --model.encoder.norm bach", "'batch', 'layer', 'pair'"),
        (f"fit {TOY} --model.encoder GAT --model.encoder.heads 3", "multiple of heads"),
        (f"fit {TOY} --model.lr fast", "--model.lr: Input should be a valid number"),
        (f"fit {TOY} --model.monitor acuracy", "Did you mean accuracy"),
        (f"fit {TOY} --model.class_weights [1,2]", "needs 3 positive numbers"),
        (f"fit {TOY} --trainer.max_epoch 3", "Did you mean trainer.max_epochs"),
        (f"fit {TOY} --trainer.accelerator abacus", "abacus"),
        (f"fit {TOY} --trainer.devices 2 --trainer.accelerator cpu", "--trainer.devices 1"),
        (f"fit {TOY} --model.encoder PyGConv --data.batch_size 4", "whole graph at once"),
        (f"fit {TOY} --plugin absent.py", "no such Python file"),
        ("fit --model NodeClassification --data Planetoid", "required: name"),
        ("fit --model NodeClassification --data Planetoid --data.name Kora", "Did you mean Cora"),
        ("describe GTA", "GAT"),
    ],
)
def test_a_mistake_gets_a_few_lines_and_leaves_nothing(zoo_command, line, message):
    err = zoo_command(line, status=2).err
    assert message in err
    assert len(err.splitlines()) <= 3
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: [", "not YAML"),
        ("", "key: value"),
        ("model: {class_path: NodeClasification}", "my.yaml: There is no task"),
        ("model: {class_path: NodeRegression, lr: 1}", "Put it under init_args"),
        ("patiense: 3", "patiense"),
    ],
)
def test_a_mistake_in_a_config(zoo_command, text, message):
    Path("my.yaml").write_text(text)
    assert message in zoo_command(f"fit --config my.yaml {TOY}", status=2).err


def test_overrides_work_in_any_order_and_keep_only_what_the_recipe_set(zoo_command):
    line = "fit --model.encoder.heads=4 --print_config --model.encoder=GAT --config node/cora/gcn"
    printed = zoo_command(line).out
    encoder = yaml.safe_load(printed)["model"]["init_args"]["encoder"]
    assert encoder["class_path"].endswith("GAT")
    assert {"heads": 4, "dropout": 0.8, "activation": "elu"}.items() <= encoder["init_args"].items()
    Path("printed.yaml").write_text(printed)
    zoo_command("fit --config printed.yaml --data Toy --trainer.max_epochs 1 --out a")
    assert zoo.load("a").encoder.heads == 4


def test_values_are_read_once_and_text_stays_text(zoo_command):
    line = "--model.encoder GIN --model.encoder.norm null --data.decimal , --data.label 007"
    printed = zoo_command(f"fit {TOY} --data GraphTables {line} --print_config").out
    config = yaml.safe_load(printed)
    assert config["model"]["init_args"]["encoder"]["init_args"]["norm"] is None
    assert {"decimal": ",", "label": "007"}.items() <= config["data"]["init_args"].items()


def test_a_method_replaces_a_recipes_encoder(zoo_command):
    zoo_command("fit --config node/digits/gcn --model.method=LabelPropagation --out a")
    assert results("a")["parameters"] == 0
    assert results("a")["val"]["accuracy"] > 0.95


def test_arguments_are_checked_in_python_too():
    with pytest.raises(zoo.UserError, match="hidden_channels cannot be 'x'"):
        zoo.GCN(hidden_channels="x")
    with pytest.raises(zoo.UserError, match="Did you mean dropout"):
        zoo.GAT(dropuot=0.1)


def test_a_spec_rebuilds_every_model():
    for cls in registry.parts("encoder", "method", "task").values():
        spec = cls().spec
        assert spec["init_args"].keys() == registry.parameters(cls).keys()
        assert registry.create(spec).spec == spec


def test_list_and_describe(zoo_command):
    listed = zoo_command("list").out
    assert all(name in listed for name in [*registry.parts(), "node/cora/gcn"])
    assert "Planetoid" not in zoo_command("list models").out
    described = zoo_command("describe GAT").out
    assert re.search(r"--model.encoder.heads 8\s+How many attention heads", described)
    assert "[batch, layer, pair]" in described


@pytest.mark.parametrize("command", ["fit", "test"])
def test_each_command_has_help(zoo_command, command):
    assert "--ckpt_path" in zoo_command(f"{command} --help").out


def test_the_top_help_imports_nothing_heavy():
    script = "import sys, zoo.cli.main as m; m.main(['--help']); print('torch' in sys.modules)"
    assert python("-c", script).endswith("False\n")


def test_the_documented_plugin_works_everywhere(zoo_command):
    shutil.copy(ROOT / "examples" / "tag" / "zoo_tag.py", "my_model.py")
    zoo_command(f"fit --plugin my_model.py {TOY} --model.encoder=TAG --out a")
    zoo_command(
        "fit --config a/config.yaml --model NodeRegression --data.labels value "
        "--data.batch_size 9 --model.encoder.hops 1 --out b"
    )
    assert zoo.load("b").encoder.conv.K == 1
    assert "Topology-adaptive" in zoo_command("list models --plugin my_model.py").out
    del registry._PARTS["TAG"]
    assert "--plugin" in zoo_command("test --ckpt_path a", status=2).err


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(zoo.UserError, match="GCN is taken"):
        zoo.register(type("GCN", (zoo.Encoder,), {}))
