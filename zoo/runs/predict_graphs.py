"""Predictions and vectors for a set of graphs."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch
from lightning import Trainer
from torch import Tensor
from torch.nn import functional as F

from zoo.data.ids import TEXT
from zoo.data.selection import listed_ids
from zoo.data.sets.module import GraphSet
from zoo.errors import UserError
from zoo.registry import create
from zoo.runs.request import Request, run_model
from zoo.tasks import Task

MAX_NEAREST = 100
_SCORES_AT_ONCE = 1 << 24


def graph_predictions(task: Task, data: GraphSet, trainer: Trainer, request: Request) -> pa.Table:
    """A graph that could not be read keeps its row, with blanks."""
    graphs = _select(task, data, request)
    assert task.info is not None
    columns = task.objective.columns(run_model(task, data, trainer), task.info.label_names)
    columns |= _nearest(task, data, trainer, request) if request.nearest else {}
    readable = data.source.sizes[graphs] > 0
    rows = pa.array((readable.cumsum(0) - 1).numpy(), mask=~readable.numpy())
    names = {name: text.take(graphs.numpy()) for name, text in data.source.names().items()}
    found = pa.table(columns).take(rows)
    return pa.table(
        {"id": names.pop("id"), **dict(zip(columns, found.columns, strict=True)), **names}
    )


def graph_vectors(
    task: Task, data: GraphSet, trainer: Trainer, request: Request
) -> tuple[dict[str, pa.Array], Tensor]:
    """A graph that could not be read has no vector."""
    _select(task, data, request)
    assert data.selected is not None
    names = {name: text.take(data.selected.numpy()) for name, text in data.source.names().items()}
    nearest = _nearest(task, data, trainer, request) if request.nearest else {}
    return names | nearest, run_model(task, data, trainer, vectors=True)


def _select(task: Task, data: GraphSet, request: Request) -> Tensor:
    """The graphs that are asked for. The data is set to give those that could be read."""
    request.allow("select", "nearest", reason="this is the run of a task on graphs")
    task.attach(data, labelled=False)
    source, select = data.source, request.select
    names = source.names()["id"]
    if isinstance(select, str) and select in ("all", "unlabelled"):
        assert task.target is not None
        chosen = (
            torch.ones(len(names), dtype=torch.bool)
            if select == "all"
            else ~source.read_labels(task.target).known
        )
    else:
        chosen = listed_ids(names, select, ("all", "unlabelled"), source.id_names())
    data.selected = (chosen & (source.sizes > 0)).nonzero()[:, 0]
    if not len(data.selected):
        raise UserError(f"--select {select} leaves no graph to predict for.")
    return chosen.nonzero()[:, 0]


def _nearest(task: Task, data: GraphSet, trainer: Trainer, request: Request) -> dict[str, Any]:
    """The labelled graphs of the run's own data whose vectors have the highest cosine."""
    assert request.nearest is not None
    assert task.data_spec is not None
    assert task.target is not None
    if not 1 <= request.nearest <= MAX_NEAREST:
        raise UserError(f"--nearest must be from 1 to {MAX_NEAREST}.")
    known: GraphSet = create(task.data_spec, "data")
    task.attach(known, labelled=False)
    labels = known.source.read_labels(task.target)
    known.selected = graphs = (labels.known & (known.source.sizes > 0)).nonzero()[:, 0]
    others, own = (run_model(task, each, trainer, vectors=True) for each in (known, data))
    others, own = (F.normalize(each - others.mean(0)) for each in (others, own))
    count, size = min(request.nearest, len(others)), max(_SCORES_AT_ONCE // len(others), 1)
    found = [(chunk @ others.T).topk(count) for chunk in own.split(size)]
    cosines, places = (torch.cat(column).T for column in zip(*found, strict=True))
    names, columns = known.source.names()["id"], {}
    for rank, (cosine, place) in enumerate(zip(cosines, graphs[places], strict=True), 1):
        columns[f"nearest_{rank}"] = names.take(place.numpy())
        columns[f"nearest_{rank}_similarity"] = pa.array(cosine.contiguous().numpy())
        if labels.kind == "class":
            columns[f"nearest_{rank}_label"] = pc.take(
                pa.array(labels.names, TEXT), labels.values[place].numpy()
            )
        elif len(labels.names) == 1:
            columns[f"nearest_{rank}_label"] = pa.array(labels.values[place, 0].numpy())
    return columns
