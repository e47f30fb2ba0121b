"""The labelled graphs that are most like some others."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import UserError
from zoo.tables.cells import TEXT
from zoo.tasks.predicting import Passes

MAX_NEAREST = 100
_SCORES_AT_ONCE = 1 << 24


def nearest_labelled(passes: Passes, rows: Tensor, count: int | None) -> dict[str, Any]:
    """Columns on so many of the run's own graphs, whose vectors have the highest cosine."""
    if count is None:
        return {}
    if not 1 <= count <= MAX_NEAREST:
        raise UserError(f"--nearest must be from 1 to {MAX_NEAREST}.")
    known = passes.over_training_data()
    source = known.examples.source
    labels = source.read_labels(passes.task.target)
    graphs = (labels.known & (source.sizes > 0)).nonzero()[:, 0]
    others, own = known.joined(graphs, vectors=True), passes.joined(rows, vectors=True)
    others, own = (F.normalize(each - others.mean(0)) for each in (others, own))
    count, size = min(count, len(others)), max(_SCORES_AT_ONCE // len(others), 1)
    found = [(chunk @ others.T).topk(count) for chunk in own.split(size)]
    cosines, places = (torch.cat(column).T for column in zip(*found, strict=True))
    names, columns = source.names()["id"], {}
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
