"""Predictions and vectors for the nodes of one graph."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor

from zoo.data import OneGraph
from zoo.data.node2vec import node2vec
from zoo.data.selection import Selection, select_nodes
from zoo.errors import UserError
from zoo.notices import tell
from zoo.runs.request import Request, outputs, rows_at_once, run_model
from zoo.tasks import Task


def node_predictions(
    task: Task, data: OneGraph, trainer: Trainer, request: Request
) -> Iterator[pa.Table]:
    nodes = _select(task, data, request, labelled_types=True)
    assert task.info is not None
    for batch in outputs(task, data, trainer):
        for predicted in batch.split(rows_at_once(batch)):
            names, nodes = data.ids.columns(nodes[: len(predicted)]), nodes[len(predicted) :]
            columns = task.objective.columns(predicted, task.info.label_names)
            yield pa.table({"id": names.pop("id"), **columns, **names})


def node_vectors(
    task: Task, data: OneGraph, trainer: Trainer, request: Request
) -> tuple[dict[str, pa.Array], Tensor]:
    nodes = _select(task, data, request, labelled_types=False)
    return data.ids.columns(nodes), run_model(task, data, trainer, vectors=True)


def node2vec_vectors(
    data: OneGraph, select: Selection, **settings: Any
) -> tuple[dict[str, pa.Array], Tensor]:
    if isinstance(select, str) and select in ("new", "unlabelled"):
        raise UserError(f"--select {select} needs a trained run. Give --ckpt_path.")
    data.bind("nodes", None)
    for line in data.summary()[:1]:
        tell(line)
    nodes = select_nodes(data, select, None)
    return data.ids.columns(nodes), node2vec(data.graph, **settings)[nodes]


def _select(task: Task, data: OneGraph, request: Request, labelled_types: bool) -> Tensor:
    request.allow("select", reason="the rows are nodes")
    if labelled_types and task.target is None:
        raise UserError("Pretraining predicts nothing. Use zoo embed, or --model.pretrained.")
    task.attach(data, labelled=False)
    nodes = select_nodes(data, request.select, task.target if task.units == "nodes" else None)
    # A model says nothing of use about a type of node for which it saw no labels.
    if labelled_types and task.units == "nodes" and task.lineage and len(data.ids.by_type) > 1:
        nodes = nodes[torch.isin(data.ids.types[nodes], task.lineage[-1]["types"])]
    if not len(nodes):
        raise UserError(f"--select {request.select} leaves no node to predict for.")
    data.selected = nodes
    return nodes
