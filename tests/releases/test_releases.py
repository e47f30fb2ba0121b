"""Checkpoints that releases wrote. Never write them again: add a folder for a new format."""

import json
from pathlib import Path

import pandas as pd
import pytest

import zoo
from zoo.registry import parts

HERE = Path(__file__).parent


def given(arguments):
    """With the names of tables as their paths."""
    return {k: HERE / "tables" / v if str(v).endswith(".csv") else v for k, v in arguments.items()}


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("*/*.ckpt")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_released_checkpoint_gives_the_same_output(file):
    asked = json.loads(file.with_suffix(".json").read_text())
    found = getattr(zoo, asked["command"])(file, **given(asked["arguments"]))
    expected = pd.DataFrame(asked["output"])
    found = json.loads(found[: len(expected)].to_json(orient="records", date_format="iso"))
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected, atol=1e-4, rtol=1e-4)


def test_every_task_has_one():
    built_in = {name for name, cls in parts("task").items() if cls.__module__.startswith("zoo.")}
    assert built_in <= {file.stem for file in HERE.glob("*/*.ckpt")}
