"""The table of docs/combinations.md. `python -m tests.combinations` rewrites it."""

import pytest

import zoo
from tests.combinations import CELLS, ENCODERS, SHAPES, documented, outcome
from tests.links import fit


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_it_works_or_is_refused_as_the_docs_say(encoder, cell):
    for precision in ("32-true", "bf16-mixed"):
        assert outcome(encoder, cell, precision) == documented()[encoder, cell]


def is_served(task, source):
    served = {own for name, own, _ in CELLS.values() if name == task}
    served |= {"SignalTables"} if task == "GraphRegression" else set()
    return source in served or (source == "GraphPair" and "GraphTables" in served)


TASKS = dict.fromkeys(task for task, _, _ in CELLS.values())


@pytest.mark.parametrize(
    ("task", "shape"),
    [(t, s) for t in TASKS for s in SHAPES if not is_served(t, CELLS[SHAPES[s]][1])],
)
def test_a_task_on_another_shape_of_data_is_refused_before_training(task, shape, tmp_path):
    _, source, arguments = CELLS[SHAPES[shape]]
    with pytest.raises(zoo.UserError, match="cannot serve"):
        fit(task, getattr(zoo, source)(**arguments), out="a")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("cell", CELLS)
def test_the_defaults_train_and_get_a_report(cell, zoo_command):
    task, source, arguments = CELLS[cell]
    files = {}
    for name, value in arguments.items():
        if hasattr(value, "to_csv"):
            value.to_csv(files.setdefault(name, f"{name}.csv"), index=False)
    run = fit(task, getattr(zoo, source)(**arguments | files), 2)
    found = zoo.report(run.path)
    assert {row["metric"]: row["score"] for row in found["scores"]} == run.results["val"]
    assert "<img" in (run.path / "report.html").read_text()
