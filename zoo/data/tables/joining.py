"""Numbers the nodes, and reads the edge tables into rows of those numbers."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.ids import TEXT, Ids, pack_text
from zoo.data.tables.cells import folded
from zoo.data.tables.layout import Layout
from zoo.data.tables.nodes import NodeFiles
from zoo.data.tables.reading import read_table
from zoo.data.tables.table import Column, Table
from zoo.errors import UserError, some, unknown
from zoo.notices import tell


def join(layout: Layout, nodes: dict[str, NodeFiles]) -> dict[str, Any]:
    """The ids, the order in which the files first give them, and a record for each edge table."""
    listed = {kind: _listed(files) for kind, files in nodes.items()}
    tables, columns = {}, {}
    # For each table and end: the distinct ids, and which of them each row has.
    ends: dict[tuple[str, int], pa.DictionaryArray] = {}
    for name, file in layout.edges.items():
        key, known = f"edges {name}", [listed[kind] for kind in layout.ends(name)]
        is_id = partial(_is_among, known) if all(map(len, known)) else None
        table = tables[name] = read_table(
            file, "edges", layout.dialect, layout.names_in(key), is_id
        )
        columns[key] = layout.id_columns(table, key)
        texts = (table.filled(column, "both its ends") for column in columns[key])
        with ThreadPoolExecutor() as threads:
            ends[name, 0], ends[name, 1] = threads.map(pc.dictionary_encode, texts)
        # The ids' text is most of the memory, and is not needed again.
        table.columns.update({column: ends[name, end] for end, column in enumerate(columns[key])})
    named = [layout.weight, layout.relation, *layout.edge_features]
    for wanted in (option for option in named if option is not None):
        need_in_any(tables.values(), wanted)

    ends_of = {kind: [end for end in ends if layout.ends(end[0])[end[1]] == kind] for kind in nodes}
    in_order = {}
    for kind, files in nodes.items():
        keyed = [] if layout.key_table is None else [read_key_table(layout)[1]]
        linked = _distinct([*(ends[end].dictionary for end in ends_of[kind]), *keyed])
        if len(linked) and len(isolated := _outside(listed[kind], linked)):
            tell(
                f"{len(isolated):,} nodes are in no row of edges: {some(isolated[:6].to_pylist())}."
            )
        in_order[kind] = _with_unlisted(listed[kind], linked, files)
    ids = Ids({kind: found.sort() for kind, found in in_order.items()})
    for kind, files in nodes.items():
        for file, present in files.listed().items():
            if (absent := len(in_order[kind]) - len(present)) and files.has_features:
                lacking = _outside(in_order[kind], present)[:6].to_pylist()
                tell(
                    f"{file} has no row for {absent:,} nodes, so theirs are blank: {some(lacking)}."
                )

    # In one search, which builds each type's hash table once.
    numbers, order = {}, []
    for kind, found in in_order.items():
        asked = [found, *(ends[end].dictionary for end in ends_of[kind])]
        first, *others = ids.numbers(kind, pa.chunked_array(asked)).split([*map(len, asked)])
        order.append(first)
        for end, distinct in zip(ends_of[kind], others, strict=True):
            numbers[end] = distinct.int().numpy()[ends[end].indices.to_numpy()]
    records = []
    for name, table in tables.items():
        rows = np.stack([numbers.pop((name, end)) for end in (0, 1)], 1)
        used = [*columns[f"edges {name}"]]
        records.append(_record(layout, name, table, used, torch.from_numpy(rows)))
    pa.default_memory_pool().release_unused()
    return {"ids": ids.pack(), "order": torch.cat(order), "edges": records, "id_columns": columns}


def read_key_table(layout: Layout) -> tuple[Table, pa.Array]:
    """The table of keys, and the id in each of its rows."""
    assert layout.key_table is not None
    if len(layout.node_types) > 1:
        raise UserError("key_table serves one type of node. Give it as an edge table instead.")
    key = f"keys {layout.node_types[0]}"
    table = read_table(layout.key_table, "keys", layout.dialect, layout.names_in(key))
    (column,) = layout.id_columns(table, key)
    if column in map(table.find, layout.shared_keys):
        raise UserError(f"{table.name}: {column} is a key. Name the ids with --data.node_id.")
    return table, table.filled(column, "an id")


def need_in_any(tables: Iterable[Table], column: Column) -> None:
    tables = list(tables)
    if not any(table.find(column) for table in tables):
        names = " or ".join(table.name for table in tables) or "any table"
        choices = [name for table in tables for name in table.columns]
        raise unknown(f"column of {names} called", str(column), choices)


def _is_among(known: list[pa.Array], text: str) -> bool:
    return any(pc.index(ids, text).as_py() >= 0 for ids in known)


def _distinct(arrays: Iterable[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array(list(arrays), TEXT))


def _outside(ids: pa.Array, others: pa.Array) -> pa.Array:
    return ids.filter(pc.invert(pc.is_in(ids, others)))


def _listed(files: NodeFiles) -> pa.Array:
    """The ids in a type's node table and its feature file, which must spell them alike."""
    by_file = files.listed()
    if len(by_file) == 2:
        first, second = by_file.values()
        extra = _outside(second, first)
        if len(extra) == len(second) or len(_respelt(extra, _outside(first, second))):
            own = [f"{name} has {some(ids[:4].to_pylist(), 3)}" for name, ids in by_file.items()]
            raise UserError(f"The ids are not spelt alike: {'; '.join(own)}. Mend one of them.")
    return _distinct(by_file.values())


def _with_unlisted(listed: pa.Array, linked: pa.Array, files: NodeFiles) -> pa.Array:
    """The nodes of a type, given those that its files list and those that edges name."""
    if not len(listed) or not len(unlisted := _outside(linked, listed)):
        return listed if len(listed) else linked
    policy = files.layout.unknown_nodes
    problem = (
        f"{len(unlisted):,} of the {len(linked):,} ids in the edges are not in "
        f"{' or '.join(files.listed())}: {some(unlisted[:6].to_pylist())}."
    )
    if len(unlisted) == len(linked):
        own = some(listed[:4].to_pylist(), 3)
        raise UserError(f"{problem} Its ids are {own}. See --data.node_id, source and target.")
    if policy is None:
        # A table with only labels is expected to leave nodes out, but not to respell them.
        respelt = _respelt(unlisted, _outside(listed, linked))
        if len(respelt):
            problem += f" Some are there in another spelling, such as {respelt[0].as_py()!r}."
        policy = "refuse" if files.has_features or len(respelt) else "add"
    if policy == "refuse":
        raise UserError(f"{problem} Mend them, or give --data.unknown_nodes add or drop.")
    tell(f"{problem} {'They are added.' if policy == 'add' else 'Their edges are dropped.'}")
    return pa.concat_arrays([listed, unlisted]) if policy == "add" else listed


def _respelt(ids: pa.Array, others: pa.Array) -> pa.Array:
    """The ids that differ from one of the others only in case, leading zeros or a final .0."""
    loose = (
        pc.replace_substring_regex(pc.utf8_lower(each), r"^0+\B|\.0+$", "")
        for each in (ids, others)
    )
    return ids.filter(pc.is_in(*loose))


def _record(
    layout: Layout, name: str, table: Table, used: list[str], ends: Tensor
) -> dict[str, Any]:
    def column(option: Column | None) -> str | None:
        found = None if option is None else table.find(option)
        used.append(found or "")
        return found

    record: dict[str, Any] = {"ends": ends}
    relations = spelt = [name]
    if found := column(layout.relation):
        written = table.filled(found, "a relation")
        kinds = pc.dictionary_encode(folded(written))
        distinct = pc.unique(written).sort()
        spellings = distinct.take(pc.index_in(kinds.dictionary, folded(distinct)))
        relations, spelt = (
            [f"{name} {kind}".strip() for kind in each.to_pylist()]
            for each in (kinds.dictionary, spellings)
        )
        record["relation"] = kinds.indices.to_numpy()
    if found := column(layout.weight):
        record["weight"] = table.weights(found)
    if found := column(layout.time):
        times = record["time"] = table.times(found)
        if (bad := np.isnan(np.asarray(times))).any():
            raise table.fault(found, bad, "blank", "Every row needs a time.")
    if layout.edge_features:
        blank, features = np.full(len(table), np.nan), map(column, layout.edge_features)
        record["features"] = np.array([table.numbers(f) if f else blank for f in features]).T
    inputs = [
        table.find(name) for name in (layout.relation, *layout.edge_features) if name is not None
    ]
    # Whether these are labels or a split is the task's to say, so they stay text.
    answers = {
        str(option): {"text": pack_text(table.text(found)), "is_input": found in inputs}
        for option in [*layout.label, layout.split_column]
        if option is not None and table.find(option) not in (None, *used[:2])
        if (found := column(option))
    }
    if answers:
        record["place"], record["number"] = np.arange(len(table)), table.rows
    if unused := [title for title in table.columns if title not in used]:
        tell(f"{table.name}: {some(unused, 8)}: not used. See --data.weight and edge_features.")
    kept = (ends >= 0).all(1)
    record = {key: v if isinstance(v, Tensor) else torch.tensor(v) for key, v in record.items()}
    if not kept.all():
        tell(f"{table.name}: dropped {int((~kept).sum()):,} of {len(kept):,} rows.")
        record = {key: values[kept] for key, values in record.items()}
    # Between types, a message up an edge means something other than one down it.
    directed = layout.directed or len(set(layout.ends(name))) > 1
    origins = {key: record.pop(key, None) for key in ("place", "number")}
    return {
        "name": table.name,
        "key": name,
        "relations": relations,
        "spelt": spelt,
        "rows": record,
        "directed": directed,
        "answers": answers,
        "origins": origins,
    }
