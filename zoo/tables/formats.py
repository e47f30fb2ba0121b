"""Files that are more than lines of cells, each through its own library.

A reader takes a file, the name after its `#` if it has one, and whether nodes are wanted.
"""

import datetime
import io
import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from zoo.errors import UserError, some, unknown
from zoo.notices import tell
from zoo.tables.cells import TEXT
from zoo.tables.places import unpacked


class Found(NamedTuple):
    """Rows, whose header has yet to be found unless `is_named`; and nodes that no row may have."""

    rows: pa.Table
    is_named: bool = True
    nodes: Sequence[str] = ()


Reader = Callable[[Path, str | None, bool], Found]


def from_frame(frame: Any) -> pa.Table:
    """A frame of pandas, or anything that gives Arrow's stream, as Polars does."""
    if not isinstance(frame, pd.DataFrame):
        return pa.table(frame)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            columns.append(pa.array(column.astype("string")))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _from_records(records: Iterable[Any], names: Sequence[str] | None = None) -> pa.Table:
    # As objects, or a blank would turn long ids into floats.
    return from_frame(pd.DataFrame([*records], columns=names, dtype=object))


def _library(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UserError(f"{path.name} needs a package: pip install 'gnn-zoo[{extra}]'") from None


def choose(path: Path, inner: str | None, names: Collection[str], what: str) -> str:
    """The one of a file's tables, sheets or arrays that is named, or that is there."""
    if inner is None and len(names) != 1:
        if not names:
            raise UserError(f"{path.name} is empty.")
        first = next(iter(names))
        raise UserError(f"{path.name} has the {what}s {some(names, 12)}. Say which: {path}#{first}")
    alike = [name for name in names if inner is None or name.lower() == inner.lower()]
    if not alike:
        raise unknown(f"{what} of {path.name} called", str(inner), names)
    return alike[0]


def _parquet(path: Path, inner: str | None, of_nodes: bool) -> Found:
    with unpacked(path) as stream:
        table = pyarrow.parquet.read_table(stream)
    # pandas stores an index after the columns. A named one is the id, which comes first.
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if isinstance(name, str) and name in table.column_names]
    counters = [
        name for name in index if name.startswith("__") and pa.types.is_integer(table[name].type)
    ]
    order = [*index, *(name for name in table.column_names if name not in index)]
    return Found(table.select([name for name in order if name not in counters]) if index else table)


def _arrow(path: Path, inner: str | None, of_nodes: bool) -> Found:
    with unpacked(path) as stream:
        return Found(pa.ipc.open_file(stream).read_all())


def _workbook(path: Path, inner: str | None, of_nodes: bool) -> Found:
    calamine = _library("python_calamine", "excel", path)
    with unpacked(path) as stream:
        book = calamine.CalamineWorkbook.from_filelike(stream)
    names = book.sheet_names if inner is None else [choose(path, inner, book.sheet_names, "sheet")]
    opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    sheets = {name: sheet.to_python(skip_empty_area=False) for name, sheet in opened.items()}
    rows = sheets[choose(path, None, [name for name in sheets if sheets[name]], "sheet")]
    columns = [pa.array(map(_written, cells), TEXT) for cells in zip(*rows, strict=True)]
    return Found(pa.table(columns, names=[*map(str, range(len(columns)))]), is_named=False)


def _written(cell: Any) -> str:
    """As the sheet would be saved as text, where a number of over 15 digits shows its rounding."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _json_lines(path: Path, inner: str | None, of_nodes: bool) -> Found:
    with suppress(pa.ArrowInvalid), unpacked(path) as stream:
        return Found(pyarrow.json.read_json(stream).flatten())
    # Arrow takes no key that has numbers in some lines and text in others.
    records = []
    with unpacked(path) as stream:
        for number, line in enumerate(io.TextIOWrapper(stream, "utf-8-sig"), 1):
            try:
                records += [{**json.loads(line)}] if line.strip() else []
            except (TypeError, ValueError):
                raise UserError(f"{path.name}, line {number}, is no JSON object.") from None
    return Found(_from_records(records).flatten())


def _json(path: Path, inner: str | None, of_nodes: bool) -> Found:
    """A list of records; those of a graph, as D3 and NetworkX write them; or Spark's lines."""
    try:
        with unpacked(path) as stream:
            content = json.load(stream)
    except json.JSONDecodeError:
        return _json_lines(path, inner, of_nodes)
    nodes = []
    if isinstance(content, dict) and "nodes" in content and {"links", "edges"} & content.keys():
        nodes = [str(node["id"]) for node in content["nodes"] if "id" in node]
        content = content["nodes"] if of_nodes else content.get("links", content.get("edges"))
    if isinstance(content, dict) and not any(isinstance(x, dict | list) for x in content.values()):
        content = [content]
    if not isinstance(content, list) or not all(isinstance(row, dict) for row in content):
        raise UserError(f"{path.name} is no list of records, and no graph of nodes and links.")
    return Found(_from_records(content).flatten(), nodes=nodes)


def _database(path: Path, inner: str | None, of_nodes: bool) -> Found:
    with path.open("rb") as file:
        is_sqlite = file.read(6) == b"SQLite"
    if is_sqlite:
        connection: Any = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    else:
        import duckdb

        settings: Any = {"enable_external_access": False, "autoinstall_known_extensions": False}
        connection = duckdb.connect(path, read_only=True, config=settings)
    with closing(connection):
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        names = [name for (name,) in connection.execute(listing).fetchall()]
        name = choose(path, inner, [n for n in names if not n.startswith("sqlite_")], "table")
        rows = connection.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
        if is_sqlite:
            return Found(_from_records(rows, [column[0] for column in rows.description]))
        return Found(rows.to_arrow_table())


def _network(path: Path, inner: str | None, of_nodes: bool) -> Found:
    import networkx as nx

    with unpacked(path) as stream:
        if ".gml" in map(str.lower, path.suffixes):
            # Without the mark, NetworkX refuses an edge that is listed twice.
            text = stream.read().decode("utf-8-sig")
            graph = nx.parse_gml(text[: text.rindex("]")] + "\nmultigraph 1 ]", label=None)
            labels = nx.get_node_attributes(graph, "label")
            if len({*labels.values()}) == len(graph):
                graph = nx.relabel_nodes(graph, labels)
                for own in graph.nodes.values():
                    del own["label"]
        else:
            graph = nx.read_graphml(stream)
    if of_nodes:
        usual = graph.graph.get("node_default", {})
        rows = ({"id": None} | usual | own | {"id": node} for node, own in graph.nodes(data=True))
        return Found(_from_records(rows).flatten())
    if graph.is_directed():
        tell(f"{path.name} is a directed graph. To keep that, give --data.directed true.")
    usual, ends = graph.graph.get("edge_default", {}), {"source": None, "target": None}
    rows = (ends | usual | own | {"source": a, "target": b} for a, b, own in graph.edges(data=True))
    table = _from_records(rows, None if graph.number_of_edges() else [*ends])
    return Found(table.flatten(), nodes=[*map(str, graph)])


def _rdf(path: Path, inner: str | None, of_nodes: bool) -> Found:
    rdf = _library("pyoxigraph", "rdf", path)
    is_turtle = ".ttl" in map(str.lower, path.suffixes)
    with unpacked(path) as stream:
        quads = rdf.parse(stream, rdf.RdfFormat.TURTLE if is_turtle else rdf.RdfFormat.N_TRIPLES)
        rows = [(str(each.subject), str(each.predicate), str(each.object)) for each in quads]
    table = _from_records(rows, ["head", "relation", "tail"])
    is_value = pc.starts_with(table["tail"].cast(TEXT), '"')
    if count := pc.sum(is_value).as_py():
        tell(f"{path.name}: {count:,} triples end in a value, not an entity, and are left out.")
    return Found(table.filter(pc.invert(is_value)))


def _molecules(path: Path, inner: str | None, of_nodes: bool) -> Found:
    chem = _library("rdkit.Chem", "chem", path)
    rows: list[dict[str, Any]] = []
    with unpacked(path) as stream, import_module("rdkit.rdBase").BlockLogs():
        for molecule in chem.ForwardSDMolSupplier(stream):
            # One that cannot be read keeps its row, as in a table.
            rows.append({"smiles": "?" if molecule is None else chem.MolToSmiles(molecule)})
            if molecule is not None:
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                own = {name: x for name, x in fields.items() if name.lower() != "smiles"}
                rows[-1] |= {"name": molecule.GetProp("_Name")} | own
    return Found(_from_records(rows))


READERS: dict[str, Reader] = {
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".arrow", ".feather"], _arrow),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    ".json": _json,
    **dict.fromkeys([".db", ".sqlite", ".sqlite3", ".duckdb"], _database),
    **dict.fromkeys([".graphml", ".gml"], _network),
    **dict.fromkeys([".nt", ".ttl"], _rdf),
    ".sdf": _molecules,
}
