"""Each file here holds the same ring with chords, as some tool would write it."""

from pathlib import Path

import pytest
import torch

import zoo
from tests.support import named_edges, served

PAIRS = [(n, (n + step) % 12) for step in (1, 3) for n in range(12)]
EDGES = sorted((str(a), str(b)) for a, b in PAIRS)


def rows(pattern, top="", pairs=PAIRS):
    return top + "".join(
        pattern.format(a=a, b=b, n=n, m=n + 100) + "\n" for n, (a, b) in enumerate(pairs)
    )


def matrix(pattern="", top=""):
    cells = [",".join(str(int((a, b) in PAIRS)) for b in range(12)) for a in range(12)]
    return top + "".join(f"{pattern.format(a)}{line}\n" for a, line in enumerate(cells))


def read(text, name="edges.txt", **options):
    Path(name).write_text(text)
    data = zoo.GraphTables(name, directed=True, reverse_edges=False, structure=[], **options)
    served(data, "nodes")
    return data


NUMBERS = ",".join(map(str, range(12)))
LAYOUTS = {
    "pandas": rows("{n},{a},{b}", ",source,target\n"),
    "pandas, twice": rows("{n},{n},{a},{b}", ",Unnamed: 0,u,v\n"),
    "R": rows('"{m}","{a}","{b}"', '"","V1","V2"\n'),
    "R, with a short header": rows("{m} {a} {b}", "from to\n"),
    "Gephi": rows("{m},Directed,{b},{a},1.0", "Id,Type,Target,Source,Weight\n"),
    "Neo4j": rows("KNOWS,{b},{a}", ":TYPE,:END_ID(Person),:START_ID(Person)\n"),
    "Neptune": rows("{m},{a},{b},knows", "~id,~from,~to,~label\n"),
    "DGL": rows("7,{a},{b}", "graph_id,src_id,dst_id\n"),
    "LibCity": rows("{n},geo,{a},{b}", "rel_id,type,origin_id,destination_id\n"),
    "an edge's id": rows("{m},{a},{b}", "transaction_id,payer,payee\n"),
    "a time first": rows("2024-01-31,{a},{b}", "when,payer,payee\n"),
    "a weight first": rows("3,{a},{b}", "weight,payer,payee\n"),
    "spaces": rows("{a} {b}"),
    "aligned": rows("{a:>6}  {b:>6}"),
    "NetworkX": rows("{a} {b} {{'weight': 1, 'time': 2}}"),
    "a comment of two words": rows("{a} {b}", "# toy-net\n"),
    "a comment in slashes": rows("{a} {b}", "// my small graph\n"),
    "comments within": rows("{a},{b}").replace("\n", "\n# 7,1\n# more to come\n", 1),
    "SNAP": rows("{a}\t{b}", "# Directed graph: a.txt\n# Nodes: 12\n# FromNodeId\tToNodeId\n"),
    "KONECT": rows("{a} {b} 1", "% asym unweighted\n% 24 12 12\n"),
    "a count": rows("{a} {b}", "24\n"),
    "a size": rows("{a} {b}", "12 24\n"),
    "one line spaced otherwise": rows("{a}\t{b}").replace("\t", "  ", 1),
    "ids as floats": rows("{a},{b}.0", "source,target\n"),
    "a row wider than the header": rows("{a},{b},5,0,1,1", "u,v,timestamp,features\n"),
    "NULL": rows("{a},{b}", "source,target\n3,NULL\nNULL,4\n"),
    "APOC": "_id,_labels,_start,_end,_type\n"
    + "".join(f"{n},:Person,,,\n" for n in range(12))
    + rows(",,{a},{b},KNOWS"),
    "a matrix": matrix(),
    "a matrix with ids": matrix("{},", f",{NUMBERS}\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_edges(layout):
    data = read(LAYOUTS[layout])
    assert (named_edges(data), data.problem.graph().num_nodes) == (EDGES, 12)


def test_a_matrix_whose_names_look_like_ends():
    data = read(
        ",town_a,town_b,town_c\ntown_a,0,2,0\ntown_b,0,0,5\ntown_c,0,0,0\n", weight="weight"
    )
    assert named_edges(data) == [("town_a", "town_b"), ("town_b", "town_c")]


def test_an_adjacency_list_keeps_every_neighbour_and_every_node():
    data = read("a b c d\nb c\nc a d\nd a b c\ne\n")
    assert " ".join(map("".join, named_edges(data))) == "ab ac ad bc ca cd da db dc"
    assert data.problem.graph().num_nodes == 5


def test_sif_has_its_relation_in_the_middle():
    data = read("a pp b c\nb pd c\nd\n", "net.sif", relation="relation")
    ends, relations = zip(*((a + b, n) for a, b, n in named_edges(data, "edge_type")), strict=True)
    assert ends == ("ab", "ac", "bc")
    assert relations[0] == relations[1] != relations[2]
    assert data.problem.graph().num_nodes == 4


def test_matrix_market_counts_from_one():
    top = "%%MatrixMarket matrix coordinate pattern general\n% a ring\n12 12 24\n"
    moved = [(a + 1, b + 1) for a, b in PAIRS]
    found = named_edges(read(rows("{a} {b}", top, moved), "ring.mtx"))
    assert found == sorted((str(a), str(b)) for a, b in moved)


def test_quotes_and_commas_are_letters_in_a_file_of_tabs():
    pairs = [('"a', "b, c"), ("b, c", "d, e"), ("d, e", 'f"'), ('f"', '"a')]
    assert named_edges(read(rows("{a}\t{b}", "source\ttarget\n", pairs), "e.tsv")) == sorted(pairs)


def test_two_forms_of_an_accent_are_one_id():
    assert read("source,target\nZo\u00eb,a\nb,Zoe\u0308\n").problem.graph().num_nodes == 3


@pytest.mark.parametrize(
    ("text", "types"),
    [
        (rows("{a}\t{b}\t4.0", "user_id:token\titem_id:token\trating:float\n"), ["item", "user"]),
        (rows("{a} {b}", "% bip unweighted\n"), ["left", "right"]),
    ],
)
def test_two_kinds_that_share_numbers_stay_apart(text, types):
    assert {kind: len(ids) for kind, ids in read(text).source.ids.by_type.items()} == dict.fromkeys(
        types, 12
    )


def test_a_column_belongs_to_the_type_that_it_names():
    Path("r.csv").write_text(rows("f{b},5,u{a}", "filmId,stars,userId\n"))
    data = zoo.GraphTables({"user:rates:film": "r.csv"})
    served(data, "nodes")
    assert {kind: ids[0].as_py() for kind, ids in data.source.node_ids.by_type.items()} == {
        "film": "f0",
        "user": "u0",
    }


@pytest.mark.parametrize("header", [",user,x", "index,x,user", "x,user,index"])
def test_the_ids_of_nodes_are_those_that_the_edges_have(tables, header):
    cells = lambda n: {"": n, "index": n, "user": 11 - n, "x": (11 - n) / 2}
    lines = [",".join(str(cells(n)[name]) for name in header.split(",")) for n in range(12)]
    data = tables(nodes="\n".join([header, *lines]), edges=rows("{a},{b}"), label="x")
    ids = torch.tensor([*map(float, data.source.node_ids.text.to_pylist())])
    assert torch.equal(data.source.read_labels("values").values[:, 0].float(), ids / 2)


def test_an_export_of_nodes_and_edges_serves_as_both():
    people = "".join(f"{n},{n % 3},,\n" for n in range(12))
    data = read("_id,age,_start,_end\n" + people + rows(",,{a},{b}"), nodes="edges.txt")
    assert (named_edges(data), data.problem.graph().x.shape) == (EDGES, (12, 1))


def test_an_edge_table_may_have_no_rows(tables):
    graph = tables(nodes="id,x\na,1\nb,2\nc,4\n", edges="source,target\n").problem.graph()
    assert (graph.num_nodes, graph.num_edges) == (3, 0)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (rows("6.222{a:02}E+15,6.222{b:02}E+15", "source,target\n"), {}, "have been rounded"),
        ("a b\nb c d\nc d\nd a b\n", {}, "list or adjacency"),
        (
            rows("{a},{b},1.5", "source,target,w\n").replace("7,8,1.5", "7,8,unknown"),
            {"weight": "w"},
            r"not numbers: row 9 \('unknown'\)",
        ),
        (rows("a {a} {b} 1", "c a graph\np sp 12 24\n"), {}, "a DIMACS file"),
        (rows("{a} {b}", '*Vertices 12\n1 "one"\n*Edges\n'), {}, "a Pajek file"),
        ('source,target\n1,2\n"3,4\n5,6\n', {}, "a quote that is never closed"),
        ('source,target\n"1,2\n3,4\n5,6\n7",8\n', {}, "a quote makes one cell of 4 rows"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(text, options, message):
    with pytest.raises(zoo.UserError, match=message):
        read(text, **options)


def test_a_fit_says_what_it_read(zoo_command):
    Path("e.csv").write_text(rows("{m},{a},{b}", "~id,~from,~to\n"))
    Path("n.csv").write_text("y,id\n" + "".join(f"{'ab'[n % 2]},{n}\n" for n in range(12)))
    told = zoo_command(
        "fit --model NodeClassification --data GraphTables --data.edges e.csv --data.nodes n.csv "
        "--data.label y --trainer.max_epochs 1"
    ).err
    assert "n.csv: 12 rows, with their ids in id." in told
    assert "e.csv: 24 rows of edges, from ~from to ~to." in told
    assert "The graph has 12 nodes, 48 edges" in told
    assert "The classes are a, b (2)." in told
