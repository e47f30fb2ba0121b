"""What releases wrote. Never write it again: add a folder for a new format.

Those of 0.1.0 come from Python 3.11, with its own constraints and these tables in /data/tables.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import zoo
from tests.support import results
from zoo.registry import parts

HERE = Path(__file__).parent
TABLES = HERE / "tables"
EDGES = f"--data.edges {TABLES}/payments.csv"
ACCOUNTS = f"--data.nodes {TABLES}/accounts.csv {EDGES}"
SMALL = (
    "--config node/digits/gcn --model.encoder.hidden_channels 4 --data.neighbours 1 "
    "--trainer.max_epochs 6"
)


def given(arguments):
    """With the names of tables as their paths."""
    return {k: TABLES / v if str(v).endswith(".csv") else v for k, v in arguments.items()}


def copied(name):
    return Path(shutil.copytree(HERE / "0.1.0" / name, name))


def if_finished(name):
    return json.loads((HERE / "0.1.0" / f"{name}_if_finished.json").read_text())


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("*/*.ckpt")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_released_checkpoint_gives_the_same_output(file):
    asked = json.loads(file.with_suffix(".json").read_text())
    found = getattr(zoo, asked["command"])(file, **given(asked["arguments"]))
    expected = pd.DataFrame(asked["output"])
    found = json.loads(found[: len(expected)].to_json(orient="records", date_format="iso"))
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected, atol=1e-4, rtol=1e-4)


def test_every_task_and_method_has_one():
    built_in = {n for n, cls in parts("task", "method").items() if cls.__module__[:4] == "zoo."}
    assert built_in <= {file.stem for file in HERE.glob("*/*.ckpt")}


def test_a_stopped_run_ends_as_it_would_have(zoo_command):
    before = pd.read_csv(copied("stopped") / "metrics.csv")
    zoo_command(f"fit --ckpt_path stopped {ACCOUNTS}")
    after = pd.read_csv("stopped/metrics.csv")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert (len(before), len(after)) == (5, 12)
    assert results("stopped")["test"] == pytest.approx(if_finished("stopped")["test"], abs=1e-4)


def test_a_run_that_selects_by_ap_keeps_its_class_and_can_be_asked_for_the_other(zoo_command):
    run, data = copied("stopped_two_classes"), f"--data.nodes {TABLES}/accounts2.csv {EDGES}"
    assert "for the class other" in zoo_command(f"fit --ckpt_path {run} {data}").out
    assert results(run)["test"] == pytest.approx(if_finished(run)["test"], abs=1e-4)
    asked = zoo_command(f"test --ckpt_path {run} {data} --model.positive charity").out
    assert "for the class charity" in asked


def test_any_other_run_of_two_classes_is_now_scored_for_the_rarer(zoo_command):
    checkpoint = torch.load(HERE / "0.1.0/stopped_two_classes/best.ckpt", weights_only=True)
    checkpoint["zoo"]["task"]["init_args"]["monitor"] = None
    torch.save(checkpoint, "a.ckpt")
    line = f"test --ckpt_path a.ckpt --data.nodes {TABLES}/accounts2.csv {EDGES}"
    assert "for the class charity" in zoo_command(line).out


def test_a_fine_tuned_run_is_scored_reported_and_tuned_again_without_its_parent(zoo_command):
    run = copied("fine_tuned")
    score = f"{results(run)['test']['loss']:.4f}"
    assert score in zoo_command(f"test --ckpt_path {run} {ACCOUNTS}").out
    zoo_command(f"report {run} {ACCOUNTS}")
    zoo_command(f"fit --ckpt_path {run} {ACCOUNTS} --trainer.max_epochs 7 --out further")
    assert results("further")["epochs"] == 7
    line = f"fit --model NodeClassification --model.pretrained {run} --trainer.max_epochs 1 "
    line += f"--data GraphTables {ACCOUNTS} --data.label segment"
    zoo_command(line)
    assert "were in the" in zoo_command(f"{line} --data.split_index 1", status=2).err


def test_a_forecast_with_numeric_times_goes_on_and_is_saved_in_builtins(zoo_command):
    data = f"--data.values {TABLES}/values2.csv --data.edges {TABLES}/edges4.csv"
    zoo_command(f"fit --ckpt_path {copied('numeric_times')} {data} --trainer.max_epochs 3 --out a")
    assert results("a")["epochs"] == 3
    assert torch.load("a/best.ckpt", weights_only=True)["zoo"]["fitted"]["dated"] is False


def test_a_half_finished_benchmark_keeps_and_marks_its_run_and_resumes_the_next(zoo_command):
    done, cut = sorted(copied("board").glob("runs/*"))
    kept, curve = (done / "results.json").read_bytes(), pd.read_csv(cut / "metrics.csv")
    outcome = zoo_command(f"benchmark {SMALL} --seeds 3 --out board")
    assert "2 of 3 runs" in outcome.err
    assert (done / "results.json").read_bytes() == kept
    assert pd.read_csv(cut / "metrics.csv")[curve.columns][:3].equals(curve)
    assert results(cut)["epochs"] == 6
    assert pd.read_csv("board/runs.csv").zoo.eq("0.1.0").tolist() == [True, False, False]
    for text in (outcome.out, *(p.read_text() for p in Path("board").glob("leaderboard.*"))):
        assert "gcn ★ †" in text
        assert "† marks runs kept from zoo 0.1.0" in text


def test_a_killed_study_goes_on_and_still_refuses_other_settings(zoo_command):
    before = pd.read_csv(copied("study") / "trials.csv")
    assert "other settings" in zoo_command(f"tune {SMALL} --data.svd 3", status=2).err
    zoo_command(f"tune {SMALL} --trials 4")
    after = pd.read_csv("study/trials.csv")
    pd.testing.assert_frame_equal(after[before.columns][:2], before, check_dtype=False)
    assert after["val/accuracy"].notna().tolist() == [True, True, False, True, True]
    zoo_command("fit --config study/best.yaml")
