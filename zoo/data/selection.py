"""Which nodes to write results for."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.base import Target
from zoo.data.ids import TEXT, Ids
from zoo.data.one_graph import OneGraph
from zoo.data.tables.reading import read_table
from zoo.data.tables.table import Dialect
from zoo.errors import UserError, some, unknown

Selection = str | Path | Iterable[object]

_WORDS = ("all", "new", "unlabelled")


def select_nodes(data: OneGraph, select: Selection, target: Target | None) -> Tensor:
    """The nodes, in the order of the user's tables."""
    ids, order = data.ids, data.source.order
    order = torch.arange(len(ids)) if order is None else order
    if not isinstance(select, str) or select not in _WORDS:
        return order[listed_ids(ids.text, select, _WORDS)[order]]
    if select == "new":
        if data.fitted["ids"] is None:
            raise UserError("--select new needs nodes with ids, as tables have.")
        return order[ids.among(Ids.unpack(data.fitted["ids"]))[order] < 0]
    if select == "unlabelled":
        if target is None:
            raise UserError("--select unlabelled needs the run of a task on labelled nodes.")
        return order[~data.source.read_labels(target).known[order]]
    return order


def listed_ids(ids: pa.Array, select: Selection, words: Iterable[str]) -> Tensor:
    """Which of these ids a list or a file names. `words` are what else the user may have meant."""
    if not isinstance(select, str | Path):
        wanted, origin = pa.array(map(str, select), TEXT), "the selection"
    elif not Path(select).is_file():
        raise unknown("file or selection", str(select), words)
    else:
        table = read_table(Path(select), "selection", Dialect(header=False))
        wanted, origin = table.filled(next(iter(table.columns)), "an id"), table.name
        has_header = len(wanted) > 1 and pc.index(ids, wanted[0]).as_py() < 0
        if has_header and not any(map(str.isdigit, wanted[0].as_py())):
            wanted = wanted[1:]
    if len(absent := wanted.filter(pc.invert(pc.is_in(wanted, ids)))):
        examples = some(absent[:6].to_pylist())
        raise UserError(f"{len(absent):,} ids of {origin} are not in the graph: {examples}.")
    return torch.tensor(pc.is_in(ids, wanted).to_numpy(False))
