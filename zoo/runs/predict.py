"""Predictions and node vectors, under the user's ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor

from zoo.data import OneGraph
from zoo.data.node2vec import node2vec
from zoo.data.selection import Selection, select_nodes
from zoo.data.tables.reading import Readable
from zoo.errors import UserError
from zoo.registry import create
from zoo.runs.fit import quiet_lightning
from zoo.runs.predict_pairs import pair_predictions
from zoo.runs.request import Request
from zoo.tasks import Task, load
from zoo.tasks.links.base import PairTask

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


def predict(
    run: str | Path | Task,
    select: Selection = "all",
    *,
    pairs: str | Readable | None = None,
    top_k: int | None = None,
    of_relation: str | None = None,
    **data: Any,
) -> pd.DataFrame:
    """Do what `zoo predict` does.

    Args:
        run: A run folder, a checkpoint or a trained task.
        select: `all`, `new`, `unlabelled`, a list of ids, or a file of them.
        pairs: For a task on links or edges, a table of pairs to score.
        top_k: For a task on links, how many new ones to give each selected node.
        of_relation: The relation of those links, if they are typed.
        **data: Changes to the run's data options, such as `nodes=frame, edges=frame`.
    """
    request = Request(select, Path(pairs) if isinstance(pairs, str) else pairs, top_k, of_relation)
    with quiet_lightning():
        return pa.concat_tables(predictions(*_revived(run, data), request)).to_pandas()


def embed(run: str | Path | Task, select: Selection = "all", **data: Any) -> pd.DataFrame:
    """Do what `zoo embed` does. The arguments are those of `predict`."""
    with quiet_lightning():
        return vector_table(*node_vectors(*_revived(run, data), select)).to_pandas()


def predictions(
    task: Task, data: OneGraph, trainer: Trainer, request: Request
) -> Iterator[pa.Table]:
    """One table, in as many pieces as keep memory bounded."""
    if isinstance(task, PairTask):
        yield from pair_predictions(task, data, trainer, request)
        return
    request.refuse("pairs", "top_k", "of_relation", reason="this is the run of a task on nodes")
    nodes, predicted = _run(task, data, trainer, request.select, labelled_types=True)
    assert task.info is not None
    names = data.ids.columns(nodes)
    columns = task.objective.columns(predicted, task.info.label_names)
    yield pa.table({"id": names.pop("id"), **columns, **names})


def node_vectors(
    task: Task, data: OneGraph, trainer: Trainer, select: Selection
) -> tuple[dict[str, pa.Array], Tensor]:
    task.predicts_vectors = True
    try:
        nodes, vectors = _run(task, data, trainer, select, labelled_types=False)
    finally:
        task.predicts_vectors = False
    return data.ids.columns(nodes), vectors


def node2vec_vectors(
    data: OneGraph, select: Selection, **settings: Any
) -> tuple[dict[str, pa.Array], Tensor]:
    if isinstance(select, str) and select in ("new", "unlabelled"):
        raise UserError(f"--select {select} needs a trained run. Give --ckpt_path.")
    data.bind("nodes", None)
    nodes = select_nodes(data, select, None)
    return data.ids.columns(nodes), node2vec(data.graph, **settings)[nodes]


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
    nodes = select_nodes(data, select, task.target if task.units == "nodes" else None)
    # A model says nothing of use about a type of node for which it saw no labels.
    if labelled_types and task.lineage and len(data.ids.by_type) > 1:
        nodes = nodes[torch.isin(data.ids.types[nodes], task.lineage[-1]["types"])]
    if not len(nodes):
        raise UserError(f"--select {select} leaves no node to predict for.")
    data.selected = nodes
    batches: Any = trainer.predict(task, data)
    return nodes, torch.cat(batches)
