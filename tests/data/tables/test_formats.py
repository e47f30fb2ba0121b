import json
import pickle
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch

import zoo
from tests.support import named_edges

NODES = pd.DataFrame({"id": [*"abcdef"], "size": [1.5, 2, 7, 4, 0, 3], "kind": [*"xyxyxy"]})
EDGES = pd.DataFrame({"source": [*"abcde"], "target": [*"bcdea"], "w": [1.0, 2, 3, 4, 5]})
FRAMES = {"nodes": NODES, "edges": EDGES}


def each(suffix, write):
    def make():
        for name, frame in FRAMES.items():
            write(frame, name + suffix)
        return [name + suffix for name in FRAMES]

    return make


def parts(frame, name):
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    Path(name, ".part-0.csv.crc").write_bytes(b"\0\1")
    for number, rows in enumerate([frame[:2], frame[:0], frame[2:]]):
        rows.to_csv(f"{name}/part-{number}.csv", index=False)


def zstandard(frame, name):
    with pa.output_stream(name) as stream:
        stream.write(frame.to_csv(index=False).encode())


def workbook():
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in FRAMES.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            book.sheets[name]["A1"] = "Export of 3 May"
    return "book.xlsx#nodes", "book.xlsx#edges"


def sqlite():
    with closing(sqlite3.connect("shop.db")) as connection:
        NODES.to_sql('my "nodes"', connection, index=False)
        EDGES.to_sql("edges", connection, index=False)
    return 'shop.db#my "nodes"', "shop.db#edges"


def duck():
    with duckdb.connect("shop.duckdb") as connection:
        for name, frame in FRAMES.items():
            connection.from_df(frame).create(name)
    return "shop.duckdb#nodes", "shop.duckdb#edges"


def network(name, write):
    def make():
        graph = nx.from_pandas_edgelist(EDGES, edge_attr=True)
        graph.add_nodes_from(NODES.set_index("id").to_dict("index").items())
        write(graph, name)
        return name, name

    return make


FORMATS = {
    "xlsx": each(".xlsx", lambda frame, name: frame.to_excel(name)),
    "sheets": workbook,
    "jsonl": each(".jsonl", lambda frame, name: frame.to_json(name, orient="records", lines=True)),
    "json": each(".json", lambda frame, name: frame.to_json(name, orient="records")),
    "zst": each(".csv.zst", zstandard),
    "feather": each(".feather", pd.DataFrame.to_feather),
    "a folder": each("", parts),
    "a pattern": lambda: [f"{name}/part-*.csv" for name in each("", parts)()],
    "partitions": lambda: NODES.to_parquet("n", partition_cols=["kind"]) or ("n", EDGES),
    "sqlite": sqlite,
    "duckdb": duck,
    "arrow": lambda: map(pa.Table.from_pandas, FRAMES.values()),
    "polars": lambda: map(pl.from_pandas, FRAMES.values()),
    "graphml": network("g.graphml", nx.write_graphml),
    "gml": network("g.gml", nx.write_gml),
    "node-link": network(
        "g.json", lambda graph, name: Path(name).write_text(json.dumps(nx.node_link_data(graph)))
    ),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_graph(tables, form):
    nodes, edges = FORMATS[form]()
    data, clean = (
        tables(**given, label="kind", weight="w")
        for given in ({"nodes": nodes, "edges": edges}, FRAMES)
    )
    assert named_edges(data, "edge_weight") == named_edges(clean, "edge_weight")
    torch.testing.assert_close(data.problem.graph().x, clean.problem.graph().x)
    assert data.source.read_labels("classes").values.tolist() == [0, 1] * 3


def test_a_run_on_a_polars_frame_predicts_for_another():
    data = zoo.GraphTables(*map(pl.from_pandas, (EDGES, NODES)), label="size")
    run = zoo.fit(model="NodeRegression", data=data, trainer={"max_epochs": 1})
    found = zoo.predict(run.path, edges=pl.from_pandas(EDGES), nodes=pl.from_pandas(NODES))
    assert sorted(found["id"]) == [*"abcdef"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: np.save("a.npy", [[0, 1, 1], [1, 2, 3]]),
        lambda: np.save("a.npy", [[0, 1], [1, 2], [1, 3]]),
        lambda: scipy.sparse.save_npz(
            "a.npz", scipy.sparse.csr_array(([1] * 3, ([0, 1, 1], [1, 2, 3])), (4, 4))
        ),
    ],
)
def test_arrays_of_edges(tables, write):
    write()
    data = tables(edges=next(Path().glob("a.*")), directed=True, reverse_edges=False)
    assert named_edges(data) == [("0", "1"), ("1", "2"), ("1", "3")]


def test_a_changed_part_or_table_is_read_anew(tables, monkeypatch):
    monkeypatch.setattr("zoo.data.cache._WORTH_SECONDS", 0)
    parts(EDGES, "e")
    with closing(sqlite3.connect("e.db")) as connection:
        EDGES.to_sql("all", connection, index=False)
        EDGES[:2].to_sql("few", connection, index=False)
    counts = [
        tables(edges=file).problem.graph().num_edges for file in ("e", "e.db#all", "e.db#few")
    ]
    Path("e/part-2.csv").unlink()
    assert [*counts, tables(edges="e").problem.graph().num_edges] == [10, 10, 4, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", pickle.dumps([1]), "a Python pickle"),
        ("e.csv", b"%PDF-1.7\n\xe2\xe3", "a PDF document"),
        ("e.csv", "起点,终点\n".encode("gbk"), "gb18030 for Chinese"),
        ("e.jsonl", b'{"source": 1, "target": 2}\n[1\n', "line 2, is no JSON object"),
        *[
            (f"e.{suffix}", b"source,target\n1,2\n", f"cannot be read as a .{suffix} file")
            for suffix in ("xlsx", "parquet", "graphml", "gml", "nt", "duckdb", "zst", "npy")
        ],
    ],
)
def test_a_file_of_another_kind_is_called_what_it_is(tables, name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(zoo.UserError, match=message):
        tables(edges=name)


@pytest.mark.parametrize("make", [workbook, sqlite, duck])
def test_one_of_several_tables_must_be_named(tables, make):
    with pytest.raises(zoo.UserError, match=r"edges.*Say which: .*#"):
        tables(edges=make()[0].partition("#")[0])


def test_parts_with_other_columns_are_refused(tables):
    parts(EDGES, "e")
    NODES.to_csv("e/part-3.csv", index=False)
    with pytest.raises(zoo.UserError, match="not parts of one table"):
        tables(edges="e")


def test_a_missing_extra_gives_its_install_command(tables, monkeypatch):
    EDGES.to_excel("e.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(zoo.UserError, match=r"pip install .*excel"):
        tables(edges="e.xlsx")
