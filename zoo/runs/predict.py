"""Predictions and vectors, under the user's ids."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from lightning import Trainer
from torch import Tensor

from zoo.data import DataModule, GraphSet, SignalTables
from zoo.data.selection import Selection
from zoo.data.tables.reading import Readable
from zoo.errors import UserError
from zoo.registry import create
from zoo.runs.fit import quiet_lightning
from zoo.runs.lightning_cli import QUIET
from zoo.runs.predict_graphs import graph_predictions, graph_vectors
from zoo.runs.predict_matches import match_predictions
from zoo.runs.predict_nodes import node_predictions, node_vectors
from zoo.runs.predict_pairs import pair_predictions
from zoo.runs.predict_signals import signal_predictions, signal_vectors
from zoo.runs.request import Request
from zoo.tasks import Alignment, Task, load
from zoo.tasks.links.base import PairTask


def predict(
    run: str | Path | Task,
    select: Selection = "all",
    *,
    pairs: str | Readable | None = None,
    top_k: int | None = None,
    of_relation: str | None = None,
    nearest: int | None = None,
    min_confidence: float | None = None,
    **data: Any,
) -> pd.DataFrame:
    """Do what `zoo predict` does.

    Args:
        run: A run folder, a checkpoint or a trained task.
        select: `all`, `new`, `unlabelled`, a list of ids, or a file of them.
        pairs: For a task on links or edges, a table of pairs to score. For alignment, the known
            pairs, in place of the run's.
        top_k: How many new links, or candidate matches, to give each selected node.
        of_relation: The relation of those links, if they are typed.
        nearest: For a task on graphs, how many of the run's labelled ones to name beside each.
        min_confidence: For alignment, the confidence at or below which an entity has no match.
        **data: Changes to the run's data options, such as `nodes=frame, edges=frame`.
    """
    run = run if isinstance(run, Task) else load(run)
    if isinstance(run, Alignment) and pairs is not None:
        data, pairs = data | {"pairs": pairs}, None
    table = Path(pairs) if isinstance(pairs, str) else pairs
    request = Request(select, table, top_k, of_relation, nearest, min_confidence)
    with quiet_lightning():
        return pa.concat_tables(predictions(*_revived(run, data), request)).to_pandas()


def embed(
    run: str | Path | Task, select: Selection = "all", *, nearest: int | None = None, **data: Any
) -> pd.DataFrame:
    """Do what `zoo embed` does. The arguments are those of `predict`."""
    with quiet_lightning():
        request = Request(select, nearest=nearest)
        return vector_table(*vectors(*_revived(run, data), request)).to_pandas()


def predictions(task: Task, data: Any, trainer: Trainer, request: Request) -> Iterator[pa.Table]:
    """One table, in as many pieces as keep memory bounded."""
    if isinstance(task, PairTask):
        yield from pair_predictions(task, data, trainer, request)
    else:
        found = _writers(task, data)[0](task, data, trainer, request)
        yield from [found] if isinstance(found, pa.Table) else found


def vectors(
    task: Task, data: DataModule, trainer: Trainer, request: Request
) -> tuple[dict[str, pa.Array], Tensor]:
    """The columns that name the rows, and the rows."""
    found: tuple[dict[str, pa.Array], Tensor] = _writers(task, data)[1](
        task, data, trainer, request
    )
    return found


def _writers(task: Task, data: DataModule) -> tuple[Callable[..., Any], Callable[..., Any]]:
    if isinstance(data, GraphSet):
        return graph_predictions, graph_vectors
    if isinstance(data, SignalTables):
        return signal_predictions, signal_vectors
    return match_predictions if isinstance(task, Alignment) else node_predictions, node_vectors


def vector_table(names: dict[str, pa.Array], vectors: Tensor) -> pa.Table:
    columns = {f"z{i}": column for i, column in enumerate(vectors.T.contiguous().numpy())}
    return pa.table(names | columns)


def _revived(run: str | Path | Task, changes: dict[str, Any]) -> tuple[Task, DataModule, Trainer]:
    task = run if isinstance(run, Task) else load(run)
    if task.data_spec is None:
        raise UserError("This task has not been trained.")
    spec = task.data_spec | {"init_args": task.data_spec["init_args"] | changes}
    data = create(spec, "data")
    data.refuse_partial_change(changes)
    return task, data, Trainer(devices=1, **QUIET)  # type: ignore[arg-type]
