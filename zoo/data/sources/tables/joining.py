"""Numbers the nodes, and reads the edge tables into rows of those numbers."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.answers import mask_columns, masked_stages
from zoo.data.ids import Ids, pack_text
from zoo.data.sources.tables.layout import Layout
from zoo.data.sources.tables.nodes import NodeFiles
from zoo.data.stages import STAGES
from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.tables.cells import TEXT, folded
from zoo.tables.edge_lists import only_edges, read_edges
from zoo.tables.identifiers import loosely
from zoo.tables.names import are_two_kinds, stem
from zoo.tables.reading import read_table
from zoo.tables.table import Column, Table, need_in_any

# Where a record keeps the split that its columns of masks give.
MASKS = "the masks"


def join(layout: Layout, nodes: dict[str, NodeFiles]) -> dict[str, Any]:
    """The ids, the order in which the files first give them, and a record for each edge table."""
    listed = {kind: _listed(files) for kind, files in nodes.items()}
    tables, columns = {}, {}
    # For each table and end: the distinct ids, and which of them each row has.
    ends: dict[tuple[str, int], pa.DictionaryArray] = {}
    for name, file in layout.edges.items():
        key, known = f"edges {name}", [listed[kind] for kind in layout.ends(name)]
        is_id = partial(_is_among, known) if all(map(len, known)) else None
        table = read_edges(file, layout.dialect, layout.names_in(key), is_id, layout.edge_format)
        columns[key] = layout.end_columns(table, name, is_id)
        table = tables[name] = only_edges(table, columns[key], is_id)
        with ThreadPoolExecutor() as threads:
            ends[name, 0], ends[name, 1] = threads.map(partial(_encoded, table), columns[key])
        if not name and (
            kinds := _two_kinds(layout, table, columns[key], ends["", 0], ends["", 1])
        ):
            name = f"{kinds[0]}:links:{kinds[1]}"
            if layout.nodes or layout.feature_files or layout.shared_keys or len(layout.edges) > 1:
                raise UserError(
                    f"{table.name}: its two ends are of different kinds, and yet share ids. Give "
                    f"them types, as in --data.edges '{{\"{name}\": FILE}}' --data.nodes "
                    f"'{{{kinds[0]}: FILE}}'. If they are one kind, give '{{links: FILE}}'."
                )
            tell(
                f"{table.name}: its ends are of two kinds, so they are {' and '.join(kinds)} nodes."
            )
            layout, key = replace(layout, edges={name: file}), f"edges {name}"
            tables, columns = {name: table}, {key: columns["edges "]}
            ends = {(name, end): ends["", end] for end in (0, 1)}
            nodes = {kind: NodeFiles(layout, kind) for kind in layout.node_types}
            listed = {kind: _listed(files) for kind, files in nodes.items()}
        source, target = map(table.title, columns[key])
        if isinstance(file, Path) or None in (layout.source, layout.target):
            tell(f"{table.name}: {len(table):,} rows of edges, from {source} to {target}.")
        # The ids' text is most of the memory, and is not needed again.
        table.columns.update({column: ends[name, end] for end, column in enumerate(columns[key])})
    named = [layout.weight, layout.relation, *layout.edge_features]
    for wanted in (option for option in named if option is not None):
        need_in_any(tables.values(), wanted)

    ends_of = {kind: [end for end in ends if layout.ends(end[0])[end[1]] == kind] for kind in nodes}
    in_order = {}
    for kind, files in nodes.items():
        keyed = [] if layout.key_table is None else [read_key_table(layout)[1]]
        lone = [t.as_ids(t.nodes) for name, t in tables.items() if _lone_type(layout, name) == kind]
        linked = _distinct([*(ends[end].dictionary for end in ends_of[kind]), *keyed, *lone])
        if len(linked) and len(isolated := _outside(listed[kind], linked)):
            tell(
                f"{len(isolated):,} nodes are in no row of edges: {some(isolated[:6].to_pylist())}."
            )
        in_order[kind] = _with_unlisted(listed[kind], linked, files)
    ids = Ids({kind: found.sort() for kind, found in in_order.items()})
    if not len(ids):
        files_read = some(table.name for table in tables.values())
        raise UserError(f"{files_read} has a header but no rows of edges, and there are no nodes.")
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
    return {
        "ids": ids.pack(),
        "names": [*layout.edges],
        "order": torch.cat(order),
        "edges": records,
        "id_columns": columns,
    }


def read_key_table(layout: Layout) -> tuple[Table, pa.Array]:
    """The table of keys, and the id in each of its rows."""
    assert layout.key_table is not None
    if len(layout.node_types) > 1:
        raise UserError("key_table serves one type of node. Give it as an edge table instead.")
    key = f"keys {layout.node_types[0]}"
    table = read_table(layout.key_table, "keys", layout.dialect, layout.names_in(key))
    if (column := layout.id_column(table, key)) in map(table.find, layout.shared_keys):
        raise UserError(f"{table.name}: {column} is a key. Name the ids with --data.node_id.")
    return table, table.filled_ids(column, "an id")


def _encoded(table: Table, column: str) -> pa.DictionaryArray:
    return pc.dictionary_encode(table.filled_ids(column, "both its ends"))


def _two_kinds(
    layout: Layout, table: Table, columns: list[str], *ends: pa.DictionaryArray
) -> list[str] | None:
    """Their types, if the two ends are different things that share ids, as users and items may."""
    if "edges " in layout.usual_names or layout.ends("") != ("", ""):
        return None
    is_marked = any(re.match(r"%\s*bip\b", line) for line in table.comments)
    if not (is_marked or are_two_kinds(columns)):
        return None
    if not pc.any(pc.is_in(*(end.dictionary for end in ends))).as_py():
        return None
    return ["left", "right"] if is_marked else [*map(stem, columns)]


def _lone_type(layout: Layout, name: str) -> str | None:
    """Of the nodes that a table names apart from its edges. Between two types, nothing tells."""
    source, target = layout.ends(name)
    return source if source == target else None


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
    """The ids that differ from one of the others only in case or in leading zeros."""
    return ids.filter(pc.is_in(loosely(ids), loosely(others)))


def _record(
    layout: Layout, name: str, table: Table, used: list[str], ends: Tensor
) -> dict[str, Any]:
    def column(option: Column | None) -> str | None:
        found = None if option is None else table.find(option)
        used.append(found or "")
        return found

    record: dict[str, Any] = {"ends": ends}
    is_dated = None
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
        is_dated = table.is_dated(found) if len(table) else None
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
    if layout.split_column is None and (masks := mask_columns(table)):
        stages = pa.array([*STAGES, None], TEXT).take(masked_stages(table).numpy() % 4)
        answers[MASKS] = {"text": pack_text(stages), "is_input": False}
        used += masks
    if answers:
        record["place"], record["number"] = np.arange(len(table)), table.rows
    if unused := [table.title(title) for title in table.columns if title not in used]:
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
        "is_dated": is_dated,
        "answers": answers,
        "origins": origins,
    }
