import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_recall_fscore_support

import zoo
from tests.analysis.communities import MARKUP, communities, named, tables
from tests.links import fit
from tests.support import Toy
from zoo.runs.smoothing import similarity


def test_a_healthy_run_raises_no_alarm_and_its_figures_are_right(zoo_command, caplog):
    nodes, edges = communities()
    run = fit("NodeClassification", data := tables(nodes, edges), 60, out="a")
    assert "Over-smoothing" not in caplog.text
    assert pd.read_csv("a/metrics.csv").similarity.count() == 12
    zoo_command("report a")
    found = json.loads(Path("a/report.json").read_text())
    assert found["findings"] == []
    assert found["chosen_epoch"] == run.results["best_epoch"]
    ids = data.source.node_ids.text.take(data.problem.examples.parts["val"].numpy()).to_pylist()
    truth, guess = nodes.set_index("id").kind[ids], zoo.predict("a").set_index("id").prediction[ids]
    classes = pd.DataFrame(found["classes"])
    expected = precision_recall_fscore_support(truth, guess, labels=classes["class"], average=None)
    np.testing.assert_allclose(classes[["precision", "recall", "f1", "count"]].T, expected, 1e-6)
    assert np.trace(found["confusion"]["counts"]) == (truth == guess).sum()
    assert {row["id"] for row in found["mistakes"]} == set(truth.index[truth != guess])
    by_degree = pd.DataFrame(found["by_degree"])
    assert np.average(by_degree.accuracy, weights=by_degree["count"]) == pytest.approx(
        (truth == guess).mean()
    )


def test_a_deep_plain_gcn_is_warned_of_and_named(caplog):
    task = zoo.NodeClassification(encoder=zoo.GCN(num_layers=32))
    run = fit(task, tables(*communities()), 60)
    assert caplog.text.count("Over-smoothing") == 1
    assert "over_smoothing" in named(zoo.report(run.path))


def test_flipped_labels_are_named_and_listed():
    nodes, edges = communities()
    flipped = np.random.default_rng(1).random(len(nodes)) < 0.25
    nodes["kind"] = nodes.kind.where(~flipped, np.roll(nodes.kind, 1))
    found = zoo.report(fit("NodeClassification", tables(nodes, edges), 60).path)
    assert "wrong_labels" in named(found)
    likely = [row["id"] for row in found["mistakes"] if row["likely_wrong_label"]]
    assert np.isin(likely, nodes.id[flipped]).mean() > 0.8


def test_a_constant_predictor_is_named():
    run = fit(zoo.NodeClassification(method=zoo.MeanLabel()), tables(*communities()))
    assert named(zoo.report(run.path)) == {"one_class", "no_better_than_baseline"}


def test_overfitting_is_named():
    nodes, edges = communities()
    task = zoo.NodeClassification(
        encoder=zoo.MLP(num_layers=4, dropout=0), weight_decay=0, monitor="loss"
    )
    run = fit(task, tables(nodes, edges), 100)
    assert "overfitting" not in named(zoo.report(run.path))
    (run.path / "results.json").write_text(json.dumps(run.results | {"best_epoch": 99}))
    assert "overfitting" in named(zoo.report(run.path))


def test_the_test_set_is_read_only_when_asked():
    first, second = (
        fit("NodeClassification", Toy(wrong_test_labels=each), 20).path for each in (False, True)
    )
    assert zoo.report(first) == zoo.report(second)
    assert zoo.report(first, "test")["confusion"] != zoo.report(second, "test")["confusion"]


def test_similarity_is_the_mean_cosine_of_distinct_pairs():
    x = torch.randn(50, 4) + 1
    cosines = torch.cosine_similarity(x[:, None], x, dim=2)
    assert similarity(x) == pytest.approx(float((cosines.sum() - 50) / (50 * 49)), 1e-5)
    assert similarity(torch.zeros(9, 4)) == pytest.approx(1)


def test_the_figures_go_to_wandb(zoo_command):
    fit("NodeClassification", Toy(), out="a")
    zoo_command("report a --wandb offline")
    assert len(list(Path("a/wandb").glob("offline-*/files/media/images/*.png"))) >= 5


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_pages_show_markup_as_text_and_ask_for_nothing():
    fit("NodeClassification", data := tables(*communities()), out="a")
    zoo.report("a")
    zoo.inspect(data.spec, "b")
    with sync_playwright() as playwright:
        page, requests = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        for folder in "ab":
            page.goto(Path(folder, "report.html").absolute().as_uri())
            assert MARKUP in page.locator("td").all_inner_texts()
            assert all(page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)"))
    assert [url[:5] for url in requests if not url.startswith("data:")] == ["file:"] * 2
