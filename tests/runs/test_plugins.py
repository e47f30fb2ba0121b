"""What a user's own metrics, modules and search spaces do to runs, benchmarks and studies."""

import os
import shutil
import sys
import typing
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import zoo
from tests.graph_sets import molecule_frame
from tests.support import ROOT, TOY, forget_plugins, python, results

BRIER = """
import torch.nn.functional as F
import zoo
from zoo.tasks.node import NodeTask
from zoo.tasks.objectives import Classes

class Brier(Classes):
    DECLARED
    def metrics(self):
        brier = lambda out, y: (out.softmax(1) - F.one_hot(y, self.width)).square().sum(1).mean()
        return {"brier": brier, **super().metrics()}

@zoo.register
class Calibrated(NodeTask):
    target = "classes"
    def make_objective(self, info):
        return Brier(info.num_classes, 0.0, None)
"""
CALIBRATED = "--plugin brier.py --model Calibrated --data Toy --trainer.max_epochs 20"
USES_HELPER = """
import zoo
from shapes import WIDTH

@zoo.register
class Mine(zoo.MLP):
    def build(self, info):
        from parts.depth import LAYERS
        self.hidden_channels, self.num_layers = WIDTH, LAYERS
        super().build(info)
"""
MINE = f"{TOY} --plugin mine/mine.py --model.encoder Mine"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Writes a plug-in and its helpers. Calling it edits some, as between two commands."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(**files):
        forget_plugins(tmp_path)
        write({f"mine/{name.replace('__', '/')}.py": text for name, text in files.items()})

    edit(mine=USES_HELPER, shapes="from sizes import WIDTH", sizes="WIDTH = 8", notes="")
    edit(parts__depth="LAYERS = 2")
    Path("mine/parts/__init__.py").touch()
    return edit


def test_a_declared_metric_selects_and_ranks_in_its_direction(zoo_command):
    write({"brier.py": BRIER.replace("DECLARED", 'directions = {"brier": "min"}')})
    zoo_command(f"fit {CALIBRATED} --out a")
    curve = pd.read_csv("a/metrics.csv")["val/brier"]
    assert results("a")["best_epoch"] == curve.argmin() > 0
    models = "{slow: {model.lr: 0.00001}, fast: {}}"
    write({"suite.yaml": f"{{datasets: [toy], seeds: 1, models: {models}}}"})
    assert "fast ★" in zoo_command(f"benchmark --suite suite.yaml {CALIBRATED}").out


def test_a_metric_with_no_direction_is_reported_but_selects_nothing(zoo_command):
    write({"brier.py": BRIER.replace("DECLARED", "")})
    refusal = zoo_command(f"fit {CALIBRATED} --out a", status=2).err
    assert 'directions = {"brier": "min"}' in refusal
    assert not Path("a").exists()
    assert "brier" in zoo_command(f"fit {CALIBRATED} --model.monitor accuracy --out a").out
    zoo_command("report a --plugin brier.py")


@pytest.mark.parametrize("helper", [{"sizes": "WIDTH = 9"}, {"parts__depth": "LAYERS = 3"}])
def test_a_benchmark_runs_again_when_a_helper_has_changed(zoo_command, mine, helper):
    line = f"benchmark {MINE} --seeds 1"
    zoo_command(line)
    before = pd.read_csv("board/runs.csv").parameters[0]
    mine(notes="UNUSED = 1")
    assert "0 of 1 runs" in zoo_command(line).err
    mine(**helper)
    assert "1 of 1 runs" in zoo_command(line).err
    assert pd.read_csv("board/runs.csv").parameters[0] > before


def test_a_study_refuses_a_changed_helper(zoo_command, mine):
    zoo_command(f"tune {MINE} --trials 1")
    mine(sizes="WIDTH = 9")
    assert "or code" in zoo_command(f"tune {MINE} --trials 2", status=2).err


def test_an_installed_plugin_is_ranked_and_runs_again_when_it_has_changed():
    package, site = shutil.copytree(ROOT / "examples" / "tag", "tag"), "site-packages"
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    python("-m", "pip", "install", *offline, "--target", site, f"./{package}")
    line = "benchmark --config node/digits/gcn --model.encoder TAG --seeds 1 --trainer.max_epochs 2"
    module = Path(site, "zoo_tag.py")
    for code in (module.read_text(), module.read_text().replace("relu", "tanh")):
        module.write_text(code)
        python("-m", "zoo", *line.split(), env=os.environ | {"PYTHONPATH": site})
        assert "| gcn (TAG) ★ |" in Path("board/leaderboard.md").read_text()
    assert len({results(run)["test"]["loss"] for run in Path("board/runs").iterdir()}) == 2


def test_a_benchmark_runs_again_when_molecules_get_other_labels(zoo_command):
    line = "benchmark --model GraphRegression --model.method MeanLabel --seeds 1 "
    line += "--data Smiles --data.path m.csv --data.label oxygens"
    for factor in (1, 2):
        molecule_frame().eval(f"oxygens = oxygens * {factor}").to_csv("m.csv", index=False)
        assert "1 of 1 runs" in zoo_command(line).err


@pytest.mark.parametrize("order", [("mine", "wider"), ("wider", "mine")])
def test_a_plugin_can_extend_one_that_is_given_too(zoo_command, mine, order):
    mine(wider="import zoo, mine\n@zoo.register\nclass Wider(mine.Mine): ...")
    plugins = " ".join(f"--plugin mine/{name}.py" for name in order)
    zoo_command(f"fit {TOY} {plugins} --model.encoder Wider --out a")
    assert zoo.load("a").encoder.out_channels == 8


def test_a_plugin_is_not_given_anothers_helper_of_the_same_name(zoo_command, mine):
    write({"other/other.py": "import shapes", "other/shapes.py": ""})
    assert "Rename" in zoo_command(f"fit {MINE} --plugin other/other.py", status=2).err


SEARCHES = """
import zoo

@zoo.register
class Gated(zoo.GCN):
    search_space = {"gate": [1, 2], "norm": None, "num_layers": [2, 3]}
    def __init__(self, gate: int = 1, **kwargs):
        super().__init__(**kwargs)
"""


def test_a_search_space_adds_to_its_parents(zoo_command):
    write({"gated.py": SEARCHES})
    zoo_command(f"tune {TOY} --plugin gated.py --model.encoder Gated --trials 1")
    searched = {name.removeprefix("model.encoder.") for name in pd.read_csv("study/trials.csv")}
    assert {"gate", "num_layers", "dropout", "hidden_channels", "model.lr"} <= searched
    assert "norm" not in searched
    assert zoo.Gated.search_space["num_layers"] == [2, 3]


def test_a_study_goes_on_when_its_space_has_grown_but_not_when_it_has_changed(zoo_command):
    zoo_command(f"tune {TOY} --trials 1 --space '{{model.encoder.dropout: null}}'")
    zoo_command(f"tune {TOY} --trials 2")
    assert pd.read_csv("study/trials.csv")["model.encoder.dropout"].notna().tolist() == [0, 1]
    zoo_command(f"tune {TOY} --trials 3 --space '{{model.lr: [0.1]}}'", status=2)


def test_a_pyg_layer_that_this_python_cannot_build_names_the_remedy(zoo_command, monkeypatch):
    def _eval_type(value, globalns, localns, type_params):
        """As in Python 3.15."""

    changed = SimpleNamespace(**vars(typing) | {"_eval_type": _eval_type})
    monkeypatch.setattr("torch_geometric.inspector.typing", changed)
    shutil.copy(ROOT / "examples" / "tag" / "zoo_tag.py", ".")
    for option in ("--plugin zoo_tag.py --model.encoder TAG", "--model.encoder PyGConv"):
        assert "Use Python 3.14" in zoo_command(f"fit {TOY} {option}", status=2).err
