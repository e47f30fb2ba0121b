import csv
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

from tests.support import Toy, results
from zoo.runs.many.benchmark import Job
from zoo.runs.many.leaderboard import boards
from zoo.runs.many.pages import write_leaderboard
from zoo.runs.many.suite import Entry
from zoo.version import __version__

RECIPE = """
model: {class_path: NodeClassification, init_args: {lr: 0.01}}
data: {class_path: Toy}
trainer: {max_epochs: 3}
published: {accuracy: 0.123, source: A paper, protocol: another split}
"""
SUITE = """
config: toy.yaml
seeds: 2
datasets:
  public:
  folded: {folds: 3, seeds: 1, models: [gcn]}
models:
  gcn:
  spread: {model.method: LabelPropagation}
"""


@pytest.fixture(autouse=True)
def _recipe(_sandbox):
    Path("toy.yaml").write_text(RECIPE)


def rows(board="board"):
    with (Path(board) / "runs.csv").open() as file:
        return list(csv.DictReader(file))


def finish_times():
    return {path: path.stat().st_mtime_ns for path in Path("board").glob("runs/*/results.json")}


def test_a_suite_crosses_datasets_models_and_repeats_and_loads_once(zoo_command, monkeypatch):
    loads, load = [], Toy.load
    monkeypatch.setattr(Toy, "load", lambda data: loads.append(data) or load(data))
    Path("suite.yaml").write_text(SUITE)
    zoo_command("benchmark --suite suite.yaml")
    assert [(row["config"], row["split"], row["seed"]) for row in rows()] == [
        *((f"public/{model}", "", seed) for model in ("gcn", "spread") for seed in "01"),
        *(("folded/gcn", fold, "0") for fold in "012"),
    ]
    assert len(loads) == 1
    page = Path("board/leaderboard.md").read_text()
    assert page.count("\n## ") == 2
    assert page.count("0.123 (A paper; another split)") == 1


def test_a_run_equals_zoo_fit_and_the_shown_command_repeats_it(zoo_command):
    zoo_command("benchmark --config toy.yaml --seeds 2 --model.encoder GAT")
    zoo_command("fit --config toy.yaml --seed_everything 1 --model.encoder GAT --out a")
    assert float(rows()[1]["test/loss"]) == results("a")["test"]["loss"]
    command = Path("board/leaderboard.md").read_text().split("` zoo ")[1].split(" `")[0]
    zoo_command(f"{command} --out again")
    assert [row["test/loss"] for row in rows("again")] == [row["test/loss"] for row in rows()]


def test_finished_runs_are_kept_and_a_changed_config_is_a_new_run(zoo_command):
    zoo_command("benchmark --config toy.yaml --seeds 1")
    before = finish_times()
    assert "1 of 2 runs" in zoo_command("benchmark --config toy.yaml --seeds 2").err
    Path("toy.yaml").write_text(RECIPE.replace("0.01", "0.02"))
    assert "2 of 2 runs" in zoo_command("benchmark --config toy.yaml --seeds 2").err
    assert before.items() < finish_times().items()
    assert (len(rows()), len(finish_times())) == (2, 4)


def test_a_failing_run_is_shown_and_the_rest_go_on(zoo_command):
    Path("steep.yaml").write_text(RECIPE.replace("0.01", "1e30"))
    Path("typo.yaml").write_text(RECIPE.replace("Toy", "Toj"))
    configs = "--config steep.yaml --config typo.yaml --config toy.yaml"
    zoo_command(f"benchmark {configs} --seeds 1", status=1)
    assert [row["status"] for row in rows()] == ["failed", "failed", "ok"]
    for file in ("runs.csv", "leaderboard.md", "leaderboard.html"):
        text = Path("board", file).read_text()
        assert "not finite" in text
        assert "Did you mean Toy" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --config"),
        ("--config absent", "no recipe or file"),
        ("--suite nod", "Did you mean node"),
        ("--suite toy.yaml", "`datasets` must list names"),
        ("--config toy.yaml --seeds 0", "from 1 up"),
        ("--config toy.yaml --seeds 9999 --splits 9", "can have 10,000"),
        ("--config toy.yaml --seed_everything 3", "sets seed_everything"),
    ],
)
def test_mistakes(zoo_command, options, message):
    assert message in zoo_command(f"benchmark {options}", status=2).err


def test_killed_and_started_again_it_repeats_no_finished_run(zoo_command):
    line = "benchmark --config node/digits/gcn --seeds 6 --trainer.max_epochs 40"
    with subprocess.Popen([sys.executable, "-m", "zoo", *line.split(), "--jobs", "2"]) as process:
        while not finish_times() and process.poll() is None:
            time.sleep(0.02)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
    assert len(workers) >= 2
    while any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers):
        time.sleep(0.05)
    before = finish_times()
    assert 0 < len(before) < 6
    zoo_command(line)
    assert before.items() < finish_times().items()
    assert [row["epochs"] for row in rows()] == ["40"] * 6


def test_a_run_that_takes_its_process_down_fails_alone(zoo_command):
    Path("fatal_encoder.py").write_text(
        "import os, zoo\n"
        "@zoo.register\n"
        "class Fatal(zoo.MLP):\n"
        "    def build(self, info): os._exit(1)\n"
    )
    Path("suite.yaml").write_text(
        "{config: 'node/{dataset}/gcn', datasets: [digits], seeds: 1, trainer.max_epochs: 2,"
        " models: {fatal: {plugin: fatal_encoder.py, model.encoder: Fatal}, gcn: {}}}"
    )
    assert "process died" in zoo_command("benchmark --suite suite.yaml --jobs 2", status=1).out
    assert [row["status"] for row in rows()] == ["failed", "ok"]


def test_wandb_gets_a_group_of_runs_and_the_table(zoo_command):
    zoo_command("benchmark --config toy.yaml --seeds 2 --wandb project --out the-group")
    logs = list(Path("the-group").rglob("*.wandb"))
    assert len(logs) == 3
    assert all(b"the-group" in log.read_bytes() for log in logs)
    (table,) = Path("the-group/wandb").glob("offline-run-*/files/media/table/*.json")
    assert '"toy' in table.read_text()


def finished(name, val, tests, splits=None, planned=None, metric="accuracy"):
    entry = Entry(name, (), planned or len(tests), None)
    facts = {"fit_seconds": len(name), "parameters": 5, "device": "cpu"}
    facts["versions"] = {"gnn-zoo": __version__}
    return [
        Job(
            entry,
            seed,
            None,
            dataset="Data",
            results={
                "val": {metric: val, "loss": len(name)},
                "test": {metric: test},
                "data_fingerprint": splits[seed] if splits else "same",
                **facts,
            },
        )
        for seed, test in enumerate(tests)
    ]


def marks(jobs):
    (board,) = boards(jobs)
    return [(row.label, row.best, row.tied) for row in board.rows]


def test_validation_picks_the_best_and_a_test_marks_the_ties():
    jobs = finished("far", 0.7, [0.60, 0.61, 0.62]) + finished("near", 0.8, [0.81, 0.82, 0.83])
    jobs += finished("best", 0.9, [0.80, 0.81, 0.82]) + finished("part", 1, [0.81], planned=3)
    assert marks(jobs) == [
        ("best", True, False),
        ("near", False, True),
        ("far", False, False),
        ("part", False, False),
    ]


@pytest.mark.parametrize(
    ("best", "other", "tied"),
    [
        ([0.9, 0.91, 0.92], [0.1], False),
        ([0.9], [0.1, 0.11], False),
        ([0.9], [0.1], False),
        ([0.9, 0.9], [0.1, 0.1], False),
        ([0.9, 0.9], [0.9, 0.9], True),
    ],
)
def test_a_tie_needs_evidence(best, other, tied):
    assert marks(finished("best", 0.9, best) + finished("other", 0.1, other))[1][2] == tied


def test_a_table_ranks_by_a_metric_that_all_its_rows_have():
    own, plain = finished("own", 0.5, [0.5]), finished("plain", 0.9, [0.9])
    own[0].results["val"] = {"brier": 0.1} | own[0].results["val"]
    own[0].results["directions"] = {"brier": "min"}
    assert marks(own + plain)[0][0] == "plain"


def test_average_precisions_of_different_classes_share_no_table():
    jobs = finished("a", 0.9, [0.9, 0.1], metric="ap")
    for job, name in zip(jobs, ("legit", "fraud"), strict=True):
        job.entry, job.results["positive"] = replace(job.entry, metric="ap"), name
    assert [board.title for board in boards(jobs)] == ["Data, finding legit", "Data, finding fraud"]


def test_a_users_own_runs_csv_is_not_written_over(zoo_command):
    Path("runs.csv").write_text("runner,seconds\n")
    assert "not a benchmark's" in zoo_command("benchmark --config toy.yaml --out .", status=2).err
    assert Path("runs.csv").read_text() == "runner,seconds\n"


def test_a_tie_goes_to_the_lower_validation_loss_in_any_order():
    lower, higher = finished("a", 0.9, [0.1]), finished("bb", 0.9, [0.9])
    assert marks(lower + higher) == marks(higher + lower)
    assert marks(higher + lower)[0][0] == "a"


def test_the_smallest_error_is_best():
    jobs = finished("large", 9, [9], metric="rmse") + finished("small", 1, [1], metric="rmse")
    assert marks(jobs)[0] == ("small", True, False)


def test_splits_are_compared_in_pairs_and_never_mixed():
    jobs = finished("a", 0.9, [0.5, 0.7, 0.9], "xyz") + finished(
        "b", 0.8, [0.88, 0.48, 0.679], "zxy"
    )
    assert marks(jobs) == [("a", True, False), ("b", False, False)]
    assert len(boards(jobs + finished("c", 0.9, [0.5, 0.7], "xy"))) == 2


def test_names_stay_text():
    write_leaderboard(finished("=1+1|<b>*x*", 0.9, [0.9]), Path("board"))
    assert rows()[0]["config"] == "'=1+1|<b>*x*"
    assert r"| =1+1\|\<b\>\*x\* ★ |" in Path("board/leaderboard.md").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_page_sorts_in_a_browser_and_asks_for_nothing():
    jobs = finished("<i>long name", 0.9, [0.5]) + finished("two", 0.8, [0.7])
    write_leaderboard(jobs + finished("third", 0.7, [0.6]), Path("board"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("board/leaderboard.html").absolute().as_uri())

        def sorted_by(heading):
            page.get_by_role("button", name=heading).click()
            return [text.split()[0] for text in page.locator("td:first-child").all_inner_texts()]

        assert sorted_by("Test") == ["two", "third", "<i>long"]
        assert sorted_by("Test") == ["<i>long", "third", "two"]
        assert sorted_by("Time (s)") == ["<i>long", "third", "two"]
        assert page.locator("circle").count() == 3
    assert requests == [address]
