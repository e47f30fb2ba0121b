"""Runs the commands and the Python in the docs."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import zoo
from tests.combinations import ENCODERS
from tests.graph_sets import Shapes, molecule_frame, signal_frames
from tests.links import link_frame
from tests.pairs import pair_frames
from tests.support import ROOT, results
from zoo import registry
from zoo.cli.catalogue import reference


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


@pytest.fixture
def follow(zoo_command):
    shutil.copytree(ROOT / "examples" / "accounts", ".", dirs_exist_ok=True)

    def run(page, extra=""):
        for line in "".join(blocks(page, "sh")).splitlines():
            trains = re.match("zoo (fit|benchmark|tune)", line)
            zoo_command(line.removeprefix("zoo ") + (extra if trains else ""))

    return run


def test_the_guide_ends_with_predictions_for_new_nodes(follow):
    follow("guide.md")
    assert results("run")["val"]["accuracy"] > results("without-edges")["val"]["accuracy"]
    new = pd.read_csv("new.csv", dtype=str)
    assert new.id.tolist() == ["0451", "0454", "0457", "0460", "0463", "0466"]
    assert set(new.prediction) <= {"household", "shop", "charity"}
    for shown, name in zip(blocks("guide.md", "csv"), ("accounts", "payments"), strict=True):
        assert Path(f"{name}.csv").read_text().startswith(shown)


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("training.md", "runs"),
        ("python.md", "runs/b"),
        ("leaderboards.md", "tuned"),
        ("graph-bert.md", "clusters"),
        ("large-graphs.md", "sampled"),
        ("diagnosis.md", "run"),
    ],
)
def test_the_commands_run(follow, page, made, monkeypatch):
    monkeypatch.setattr(registry, "_PARTS", registry.parts())
    follow(page, " --trainer.max_epochs 3")
    for code in blocks(page, "python"):
        exec(code, {})
    assert list(Path(made).rglob("results.json"))


@pytest.mark.parametrize(
    ("page", "made", "rows"),
    [
        ("links.md", "expected.csv", 4),
        ("graphs.md", "predictions.csv", 4),
        ("signals.md", "next.csv", 15),
        ("alignment.md", "matches.csv", 120),
    ],
)
def test_a_tasks_guide_ends_with_predictions(follow, page, made, rows):
    tables = {"ratings": link_frame(), "wanted": link_frame()[:4], "molecules": molecule_frame()}
    tables |= {
        "new": molecule_frame(4),
        **dict(zip(("speeds", "roads"), signal_frames(), strict=True)),
    }
    for name, frame in (tables | pair_frames(60, 300)).items():
        frame.to_csv(f"{name}.csv", index=False)
    follow(page, " --trainer.max_epochs 2")
    assert pd.read_csv(made).prediction.notna().sum() == rows


def test_tables_from_python(follow):
    exec(blocks("tables.md", "python")[0], names := {})
    assert len(names["predictions"]) == names["nodes"].segment.isna().sum()


def test_the_small_parts(follow):
    Path("my_parts.py").write_text(*blocks("small-parts.md", "python"))
    follow("small-parts.md", " --trainer.max_epochs 2")
    assert results("runs/digits-gcn-1")["monitor"] == "val/brier"
    task, data = zoo.GraphClassification(readout="root_sum"), Shapes()
    assert zoo.fit(model=task, data=data, trainer={"max_epochs": 1}).task.pool.name == "root_sum"


def test_the_plugin_is_the_example_package(follow):
    (code,) = blocks("extending.md", "python")
    assert code == (ROOT / "examples" / "tag" / "zoo_tag.py").read_text()
    Path("my_model.py").write_text(code)
    follow("extending.md", " --trainer.max_epochs 3")
    assert registry.find("TAG").__module__ == "zoo_plugin_my_model"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_that_of_the_registry():
    assert (ROOT / "docs" / "reference.md").read_text() == reference()


def test_the_readmes_commands_run(follow, zoo_command):
    for line in blocks("../README.md", "sh")[1].splitlines():
        zoo_command(line.removeprefix("zoo ") + " --trainer.max_epochs 3" * ("--out " in line))
    assert len(pd.read_csv("predictions.csv")) == len(pd.read_csv("accounts.csv"))
    assert f"the {len(ENCODERS)} encoders" in (ROOT / "README.md").read_text()
