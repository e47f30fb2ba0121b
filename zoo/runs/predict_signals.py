"""Predictions and vectors for signals: the steps after a series, or a label for each window."""

import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor

from zoo.data.signals.module import SignalTables
from zoo.runs.request import Request, run_model
from zoo.tasks import Task


def signal_predictions(
    task: Task, data: SignalTables, trainer: Trainer, request: Request
) -> pa.Table:
    _start(task, data, request)
    assert task.info is not None
    out, names = run_model(task, data, trainer), task.info.label_names
    if not data.ahead:
        return pa.table(_window_names(data) | task.objective.columns(out, names))
    rows = _node_names(data, out.size(2))
    values = out[:, data.source.series.ids.given_order].flatten(0, 2).T.contiguous().numpy()
    each = {f"prediction_{name}": column for name, column in zip(names, values, strict=True)}
    return pa.table(
        {"id": rows.pop("id"), "prediction": values[0], **rows, **(each if len(names) > 1 else {})}
    )


def signal_vectors(
    task: Task, data: SignalTables, trainer: Trainer, request: Request
) -> tuple[dict[str, pa.Array], Tensor]:
    """For a forecast, each node's vector at the end of each recording; otherwise each window's."""
    _start(task, data, request)
    vectors = run_model(task, data, trainer, vectors=True)
    if not data.ahead:
        return _window_names(data), vectors
    return _node_names(data, 0), vectors[:, data.source.series.ids.given_order].flatten(0, 1)


def _start(task: Task, data: SignalTables, request: Request) -> None:
    request.allow(reason="this is the run of a task on signals")
    task.attach(data, labelled=False)


def _window_names(data: SignalTables) -> dict[str, pa.Array]:
    last = data.to_predict() - 1
    return {
        "time": data.source.series.times(last, torch.zeros_like(last)),
        **_recording(data, last),
    }


def _node_names(data: SignalTables, horizon: int) -> dict[str, pa.Array]:
    series, last = data.source.series, data.to_predict() - 1
    ahead = torch.arange(1, horizon + 1) if horizon else torch.zeros(1, dtype=torch.long)
    which, node, step = torch.cartesian_prod(
        torch.arange(len(last)), series.ids.given_order, torch.arange(len(ahead))
    ).T
    times = series.times(last.repeat_interleave(len(ahead)), ahead.repeat(len(last)))
    names = {
        "id": series.ids.text.take(node.numpy()),
        "time": times.take((which * len(ahead) + step).numpy()),
    }
    steps = {"step": pa.array(ahead[step].numpy())} if horizon else {}
    return names | steps | _recording(data, last[which])


def _recording(data: SignalTables, steps: Tensor) -> dict[str, pa.Array]:
    """From each recording's last row, since a step in a gap has none."""
    series = data.source.series
    rows = (series.ends - 1)[series.recording[steps]].numpy()
    return {
        name: series.table.text(series.table.need(key, "")).take(rows)
        for name, key in data.keys.items()
    }
