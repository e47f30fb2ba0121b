"""The table of docs/combinations.md. `python -m tests.combinations` rewrites it."""

import json

import pandas as pd
import pytest

import zoo
from tests.combinations import CELLS, ENCODERS, LINKS, PAGE, SHAPES, outcome, refusal, table
from tests.links import fit
from zoo.registry import parts


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_it_works_or_is_refused_as_stated(encoder, cell):
    for precision in ("32-true", "bf16-mixed"):
        assert outcome(encoder, cell, precision) == refusal(encoder, cell)


def test_the_docs_show_what_is_stated():
    assert PAGE.read_text().endswith(f"{table()}\n")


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


def saved(cell):
    """The cell's data, with its tables in files."""
    _, source, arguments = CELLS[cell]
    files = {}
    for name, value in arguments.items():
        if hasattr(value, "to_csv"):
            value.to_csv(files.setdefault(name, f"{name}.csv"), index=False)
    return getattr(zoo, source)(**arguments | files)


@pytest.mark.parametrize("cell", CELLS)
def test_the_defaults_train_and_get_a_report(cell):
    run = fit(CELLS[cell][0], saved(cell), 2)
    found = zoo.report(run.path)
    assert {row["metric"]: row["score"] for row in found["scores"]} == run.results["val"]
    assert "<img" in (run.path / "report.html").read_text()


@pytest.mark.parametrize("cell", CELLS)
def test_the_defaults_are_inspected_tuned_and_benchmarked(cell, zoo_command):
    data = f"--data '{json.dumps(saved(cell).spec)}'"
    assert "Saved" in zoo_command(f"inspect {data}").out
    zoo_command(f"tune --model {CELLS[cell][0]} {data} --trainer.max_epochs 1 --trials 2")
    zoo_command("benchmark --config study/best.yaml --seeds 1")
    trials, (run,) = pd.read_csv("study/trials.csv"), pd.read_csv("board/runs.csv").iloc
    assert run[trials.columns[1]] in [pytest.approx(x) for x in trials.iloc[:, 1]]


ON_NODES = {"Node classes", "Node values"}
ON_GRAPHS = {"Graph classes", "Graph values", "Window classes"}
ON_LINKS = {"Links", "Edge pretraining"}
# Stated by hand: the cells that each method must serve. It must refuse the others.
SERVES = {
    **dict.fromkeys(["BoostedTrees", "NeighbourTrees"], ON_NODES | ON_GRAPHS),
    **dict.fromkeys(["CommonNeighbours", "AdamicAdar", "ResourceAllocation"], ON_LINKS),
    **{name: {"Forecasts"} for name in ("LastValue", "SeasonalMean", "Autoregression")},
    "LabelPropagation": ON_NODES,
    "MeanLabel": ON_NODES | ON_GRAPHS | {"Edge classes", "Edge values"},
    "Popularity": ON_LINKS | {"Typed links"},
    "SoftMatching": {"Alignment"},
}
METHODS = [name for name, cls in parts("method").items() if cls.__module__.startswith("zoo.")]


@pytest.mark.parametrize("method", METHODS)
def test_a_method_serves_a_task_or_is_refused_before_training(method):
    served = set()
    for cell, (name, source, arguments) in CELLS.items():
        data = getattr(zoo, source)(
            **arguments | ({"batch_size": None} if "batch_size" in arguments else {})
        )
        try:
            (task := getattr(zoo, name)(method=getattr(zoo, method)())).attach(data)
        except zoo.UserError:
            continue
        pairs = {"pairs": LINKS[:5]} if cell.startswith("Edge ") else {}
        assert len(zoo.predict(fit(task, data).path, **arguments | pairs))
        served.add(cell)
    assert served == SERVES[method]
