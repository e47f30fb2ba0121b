"""Which nodes to write results for."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.ids import Ids
from zoo.data.source import RawGraph
from zoo.data.stages import Target
from zoo.errors import UserError, some, unknown
from zoo.tables.cells import TEXT
from zoo.tables.identifiers import canonical
from zoo.tables.lines import with_first_row_as_header
from zoo.tables.names import plain_name
from zoo.tables.reading import read_table
from zoo.tables.table import Dialect, Table

Selection = str | Path | Iterable[object]

_WORDS = ("all", "new", "unlabelled")
_ID_NAMES = ("id", "ids", "node_id", "node", "graph_id", "graph")


def select_nodes(
    source: RawGraph, select: Selection, trained: Ids | None, target: Target | None
) -> Tensor:
    """The nodes, in the order of the user's tables. `trained` are those that training had."""
    ids = source.node_ids
    order = torch.arange(len(ids)) if source.order is None else source.order
    if not isinstance(select, str) or select not in _WORDS:
        return order[listed_ids(ids.text, select, _WORDS, source.id_names())[order]]
    if select == "new":
        if trained is None:
            raise UserError("--select new needs nodes with ids, as tables have.")
        return order[ids.among(trained)[order] < 0]
    if select == "unlabelled":
        if target is None:
            raise UserError("--select unlabelled needs the run of a task on labelled nodes.")
        return order[~source.read_labels(target).known[order]]
    return order


def listed_ids(ids: pa.Array, select: Selection, words: Iterable[str], names: list[str]) -> Tensor:
    """Which of these ids a list or a file names.

    Args:
        words: What else the user may have meant.
        names: What the user's tables call the ids.
    """
    remedy = ""
    if not isinstance(select, str | Path):
        wanted, origin = pa.array(map(str, select), TEXT), "the selection"
    elif not Path(select).expanduser().is_file():
        raise unknown("file or selection", str(select), words)
    else:
        names = [name for name in [*names, *_ID_NAMES] if not name.isdigit()]
        table = read_table(Path(select), "selection", Dialect(header=False))
        wanted, origin = _id_cells(table, ids, names), table.name
        if pc.index(ids, wanted[0]).as_py() < 0:
            remedy = f" If the file has a header, call its column of ids {names[0]}."
    wanted = pc.if_else(pc.is_in(wanted, ids), wanted, canonical(wanted))
    if len(absent := wanted.filter(pc.invert(pc.is_in(wanted, ids)))):
        examples = some(absent[:6].to_pylist())
        raise UserError(
            f"{len(absent):,} ids of {origin} are not in the graph: {examples}.{remedy}"
        )
    return torch.tensor(pc.is_in(ids, wanted).to_numpy(False))


def _id_cells(table: Table, ids: pa.Array, names: list[str]) -> pa.Array:
    """The column that has an id's name, or else the first. Only such a name makes a header."""
    first = next(iter(table.columns))
    if table.is_headless and pc.index(ids, table.text(first)[0]).as_py() < 0:
        cells = {plain_name(table.text(name)[0].as_py() or "") for name in table.columns}
        if cells & {*map(plain_name, names)}:
            table = with_first_row_as_header(table)
    named = (column for name in names if (column := table.find(name)))
    return table.filled(next(named, next(iter(table.columns))), "an id")
