import bz2
import csv
import gzip
import io
import lzma
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.support import named_edges
from zoo.tables.reading import read_table
from zoo.tables.table import Dialect

NODES = """\
id,size,joined,colour,kind
007,1.5,2024-01-31,red,a
NA,-1234.25,2024-02-01,blue,b
12345678901234567890,,2024-03-15,red,a
张伟,3,2024-04-02,,b
7,0.5,2024-05-06,blue,a
"""
EDGES = "from,to\n007,NA\nNA,张伟\n7,12345678901234567890\n"
IDS = ["007", "12345678901234567890", "7", "NA", "张伟"]


def replaced(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        text = text.replace(old, new)
    return text


def respelt_dates(spelling):
    frame = pd.read_csv(io.StringIO(NODES), dtype=str, keep_default_na=False)
    return frame.assign(joined=pd.to_datetime(frame.joined).dt.strftime(spelling)).to_csv(
        index=False
    )


SAVED = {
    "semicolons": lambda text: replaced(text, ",", ";", ".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "mixed line endings": lambda text: text.replace("\n", "\r\n", 2),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,\n"),
    "title": lambda text: "Export of 3 May\n\n" + text,
    "title with a comma": lambda text: "Export, final\n" + text,
    "stray spaces": lambda text: replaced(text, ",", " , ", "\n", "\u00a0\n"),
    "upper-case header": lambda text: replaced(text, (head := text.split("\n")[0]), head.upper()),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "reversed rows": lambda text: "\n".join([(rows := text.split())[0], *rows[:0:-1]]) + "\n",
    "grouped digits": lambda text: text.replace("-1234.25", '"(1,234.25)"'),
    "missing as a word": lambda text: replaced(text, "890,,", "890,N/A,", "02,,", "02,NULL,"),
    "mixed-case categories": lambda text: text.replace("red", "Ｒed", 1),
    "pandas' counter": lambda text: "".join(
        f"{number - 1 if number else ''},{row}\n" for number, row in enumerate(text.split())
    ),
}


def assert_same_graph(data, clean):
    assert data.source.node_ids.text.to_pylist() == IDS
    assert named_edges(data) == named_edges(clean)
    torch.testing.assert_close(data.problem.graph().x, clean.problem.graph().x)
    assert data.source.read_labels("classes").values.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_graph(tables, form):
    clean = tables(nodes=NODES, edges=EDGES, label="kind")
    data = tables(nodes=SAVED[form](NODES), edges=SAVED[form](EDGES), label="kind")
    assert_same_graph(data, clean)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d 00:00"]
)
def test_dates_in_any_spelling(tables, spelling):
    clean = tables(nodes=NODES, edges=EDGES, label="kind")
    assert_same_graph(tables(nodes=respelt_dates(spelling), edges=EDGES, label="kind"), clean)


def test_every_container(tables):
    clean = tables(nodes=NODES, edges=EDGES, label="kind")
    frame = pd.read_csv("nodes.csv", dtype={"id": str}, keep_default_na=False, na_values=[""])
    frame = frame.assign(
        joined=pd.to_datetime(frame.joined), colour=frame.colour.astype("category")
    )
    frame.set_index("id").to_parquet("n.parquet")
    frame.to_csv("n.csv.zip", index=False)
    packers = {"n[1].csv.gz": gzip, "n.tsv.xz": lzma, "n.csv.bz2": bz2}
    for name, packer in packers.items():
        Path(name).write_bytes(packer.compress(NODES.encode()))
    for nodes in (frame, frame.set_index("id"), "n.parquet", "n.csv.zip", *packers):
        assert_same_graph(tables(nodes=nodes, edges=EDGES, label="Kind"), clean)
    headless = tables(nodes=NODES.partition("\n")[2], edges=EDGES.partition("\n")[2], label=-1)
    assert_same_graph(headless, clean)
    wide = [text.encode("utf-16") for text in (NODES, EDGES)]
    assert_same_graph(tables(nodes=wide[0], edges=wide[1], label="kind", encoding="utf-16"), clean)


names = st.text("ab07.,;'\"#=| é中\t\n", min_size=1, max_size=5).filter(lambda s: s == s.strip())


@given(st.lists(st.tuples(names, names), min_size=1, max_size=8))
def test_ids_come_back_as_they_went_in(tables, pairs):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("source", "target"), *pairs])
    data = tables(edges=text.getvalue(), directed=True, reverse_edges=False, structure=[])
    assert named_edges(data) == sorted(set(pairs))


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1,2\n2,3\n", 2),
        ("0,1\n1,2\n", 2),
        ("a,b\n1,2\n", 1),
        ("ann,bob\nbob,cy\n", 2),
        ("user_1,user_2\nuser_3,user_4\n", 2),
        ("left,right\nu1,u2\nu3,u4\n", 2),
        ("source,target\nann,bob\n", 1),
        ("# A graph\n# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", 2),
    ],
)
def test_a_header_is_told_from_an_edge(tables, text, edges):
    assert tables(edges=text, structure=[]).problem.graph().num_edges == 2 * edges


@given(st.lists(st.integers(2, 6), min_size=1, max_size=12))
def test_no_row_of_a_ragged_file_is_lost(tables, widths):
    rows = "".join(f"{i}{',99' * (width - 1)}\n" for i, width in enumerate(widths))
    assert tables(edges=rows, structure=[]).problem.graph().num_edges == 2 * len(widths)


def column(*cells):
    rows = "".join(f"n{number},{cell}\n" for number, cell in enumerate(cells))
    return {"nodes": f"id,x\n{rows}", "edges": "from,to\nn0,n1\n"}


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (['"1,234"', '"2,5"'], {}, [1.234, 2.5]),
        (['"1,234"', '"2,000.5"'], {}, [1234, 2000.5]),
        (['"1,234"', "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {}, [1.234, 5]),
        (["1.234", "5"], {"decimal": ","}, [1234, 5]),
        (["1 234 567", "−5"], {}, [1234567, -5]),
        (["$12", "50%"], {}, [12, 0.5]),
    ],
)
def test_numbers_in_any_spelling(tables, cells, options, expected):
    data = tables(**column(*cells), label="x", **options)
    assert data.source.read_labels("values").values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": b"\n\n"}, "edges.csv is empty"),
        ({"edges": "from,to\n"}, "a header but no rows"),
        ({"edges": "absent.csv"}, "no file absent.csv"),
        ({"edges": "1/2\n2/3\n"}, "--data.separator"),
        ({"nodes": "a;1,5;2,5\nb;2,5;3,5\n", "edges": EDGES}, "commas or at semicolons"),
        ({"edges": "ann,bob\ncy,di\n"}, "--data.header"),
        ({"edges": "from,to\n1,2\n3,\n"}, "1 of 2 cells are blank: row 3"),
        ({"edges": "from,to\n1,2\n4,5\n6,7,8\n"}, r"beyond the header: row 4 \('8'\)"),
        ({"edges": "from,to\né,a\n".encode("latin-1")}, "--data.encoding"),
        ({"edges": "a,b,b\n1,2,3\n"}, "several columns called b"),
        ({"edges": "from,to,w\n1,2,-1\n", "weight": "w"}, r"negative: row 2 \('-1'\)"),
        ({"edges": "from,to,weight\n1,2,1\n", "weight": "wieght"}, "Did you mean weight"),
        ({"nodes": NODES + "NA,1,,,\n", "edges": EDGES}, "1 ids are in more than one row: NA"),
        ({"nodes": NODES, "edges": EDGES + "7,8\n"}, "1 of the 6 ids .* not in nodes.csv: 8"),
        ({"nodes": NODES, "edges": "from,to\nx,y\n", "unknown_nodes": "add"}, "Its ids are 007"),
        ({"nodes": "id,y\n01,a\n2,b\n", "edges": "1,2\n2,3\n", "label": "y"}, "another spelling"),
        ({"nodes": NODES + "Total,9,,,\n", "edges": EDGES}, "'Total', looks like no node"),
        (
            {"nodes": "id\n01\n2\n", "features": '{"1": [0],\n"2": []}', "edges": "1,2\n"},
            "not spelt alike",
        ),
        (column(1, "inf", 2), r"infinite: row 3 \('inf'\)"),
        (column(1, 5, 2, 8, 1, "l0"), r"not numbers: row 7 \('l0'\)"),
        (column('"1,234"', 5), "--data.decimal"),
        (column("01/02/2024", "03/04/2024"), "--data.day_first"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tables, arguments, message):
    with pytest.raises(zoo.UserError, match=message):
        tables(**arguments)


def test_a_file_that_is_cut_short_is_refused(tables):
    Path("e.csv.gz").write_bytes(gzip.compress(EDGES.encode())[:-12])
    with pytest.raises(zoo.UserError, match="cannot be read"):
        tables(edges="e.csv.gz")


@pytest.mark.parametrize(("policy", "nodes", "edges"), [("add", 6, 8), ("drop", 5, 6)])
def test_edges_to_unknown_nodes_are_counted_and_shown(tables, caplog, policy, nodes, edges):
    graph = tables(nodes=NODES, edges=EDGES + "7,8\n", unknown_nodes=policy).problem.graph()
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)
    assert "1 of the 6 ids in the edges are not in nodes.csv: 8" in caplog.text


def test_the_cache_tells_the_same_and_never_serves_a_changed_file(tables, monkeypatch, caplog):
    monkeypatch.setattr("zoo.data.cache._WORTH_SECONDS", 0)
    first = tables(nodes=NODES, edges=EDGES + "NA,007\n", label="kind")
    told = list(caplog.messages)
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.setattr("zoo.data.sources.tables.source.join", None)
        patch.setattr("zoo.data.sources.tables.source.table_edges", None)
        assert_same_graph(tables(nodes=NODES, edges=EDGES + "NA,007\n", label="kind"), first)
    assert caplog.messages == told
    assert ("7", "NA") in named_edges(tables(nodes=NODES, edges=EDGES + "NA,  7\n", label="kind"))
    for file in (zoo.files.cache_folder() / "graphs").iterdir():
        # As a new file, since `first` has the old one mapped.
        start = file.read_bytes()[:200]
        file.unlink()
        file.write_bytes(start)
    assert_same_graph(tables(nodes=NODES, edges=EDGES + "NA,007\n", label="kind"), first)


@pytest.mark.parametrize("last", ["end,1", '"two\nlines",1'])
def test_a_long_file_keeps_its_short_rows_and_its_order(last):
    ids = [f"{number:0200}" for number in range(200_000)]
    rows = (text + ",1" * (number % 3 > 0) for number, text in enumerate(ids))
    Path("big.csv").write_text("\n".join(["A title", "", "id,x", *rows, last]))
    table = read_table(Path("big.csv"), "nodes", Dialect(), ["id", "x"])
    assert table.text("id").to_pylist()[:-1] == ids
    assert table.text("x").null_count == len(ids[::3])
