"""Predictions and node vectors, under the user's ids."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor

from zoo.data import OneGraph
from zoo.data.ids import Ids
from zoo.data.node2vec import node2vec
from zoo.data.selection import Selection, select_nodes
from zoo.errors import UserError
from zoo.registry import create
from zoo.runs.fit import quiet_lightning
from zoo.tasks import Task, load

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


def predict(run: str | Path | Task, select: Selection = "all", **data: Any) -> pd.DataFrame:
    """Do what `zoo predict` does.

    Args:
        run: A run folder, a checkpoint or a trained task.
        select: `all`, `new`, `unlabelled`, a list of ids, or a file of them.
        **data: Changes to the run's data options, such as `nodes=frame, edges=frame`.
    """
    with quiet_lightning():
        return prediction_table(*_revived(run, data), select).to_pandas()


def embed(run: str | Path | Task, select: Selection = "all", **data: Any) -> pd.DataFrame:
    """Do what `zoo embed` does. The arguments are those of `predict`."""
    with quiet_lightning():
        return vector_table(*node_vectors(*_revived(run, data), select)).to_pandas()


def prediction_table(task: Task, data: OneGraph, trainer: Trainer, select: Selection) -> pa.Table:
    nodes, predicted = _run(task, data, trainer, select, labelled_types=True)
    assert task.info is not None
    names = _names(data.ids, nodes)
    columns = task.objective.columns(predicted, task.info.label_names)
    return pa.table({"id": names.pop("id"), **columns, **names})


def node_vectors(
    task: Task, data: OneGraph, trainer: Trainer, select: Selection
) -> tuple[dict[str, pa.Array], Tensor]:
    task.predicts_vectors = True
    try:
        nodes, vectors = _run(task, data, trainer, select, labelled_types=False)
    finally:
        task.predicts_vectors = False
    return _names(data.ids, nodes), vectors


def node2vec_vectors(
    data: OneGraph, select: Selection, **settings: Any
) -> tuple[dict[str, pa.Array], Tensor]:
    data.bind("nodes", None)
    nodes = select_nodes(data, select, None)
    return _names(data.ids, nodes), node2vec(data.graph, **settings)[nodes]


def vector_table(names: dict[str, pa.Array], vectors: Tensor) -> pa.Table:
    columns = {f"z{i}": column for i, column in enumerate(vectors.T.contiguous().numpy())}
    return pa.table(names | columns)


def _revived(run: str | Path | Task, changes: dict[str, Any]) -> tuple[Task, OneGraph, Trainer]:
    task = run if isinstance(run, Task) else load(run)
    if task.data_spec is None:
        raise UserError("This task has not been trained.")
    spec = task.data_spec | {"init_args": task.data_spec["init_args"] | changes}
    data = create(spec, "data")
    data.refuse_partial_change(changes)
    return task, data, Trainer(devices=1, **QUIET)  # type: ignore[arg-type]


def _run(
    task: Task, data: OneGraph, trainer: Trainer, select: Selection, labelled_types: bool
) -> tuple[Tensor, Tensor]:
    task.attach(data, labelled=False)
    nodes = select_nodes(data, select, task.target)
    # A model says nothing of use about a type of node for which it saw no labels.
    if labelled_types and task.lineage and len(data.ids.by_type) > 1:
        nodes = nodes[torch.isin(data.ids.types[nodes], task.lineage[-1]["types"])]
    if not len(nodes):
        raise UserError(f"--select {select} leaves no node to predict for.")
    data.selected = nodes
    batches: Any = trainer.predict(task, data)
    return nodes, torch.cat(batches)


def _names(ids: Ids, nodes: Tensor) -> dict[str, pa.Array]:
    names = {"id": ids.text.take(nodes.numpy())}
    if len(ids.by_type) > 1:
        names["node_type"] = pa.array(list(ids.by_type)).take(ids.types[nodes].numpy())
    return names
