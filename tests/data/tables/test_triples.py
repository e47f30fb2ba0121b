from pathlib import Path

import pytest

import zoo
from tests.links import bound

FACTS = [("007", "IsA", "spy"), ("q", "helps", "007"), ("q", "IsA", "spy"), ("m", "helps", "q")]


def facts(data, stage):
    links, ids = data.problem.examples.links, data.source.node_ids.text.to_pylist()
    rows = data.problem.examples.parts[stage]
    return {
        (ids[head], links.relations[relation].name, ids[tail])
        for (head, tail), relation in zip(links.ends[:, rows].T, links.relation[rows], strict=True)
    }


def write(name, rows, separator="\t", top="", order=(0, 1, 2)):
    lines = [separator.join(row[column] for column in order) for row in rows]
    Path(name).write_text(top + "\n".join(lines) + "\n")
    return name


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"separator": ";", "top": "My facts\n\n"},
        {"separator": ",", "top": "Head,Relation,Tail\n"},
        {"separator": ",", "top": "subject,object,predicate\n", "order": (0, 2, 1)},
    ],
    ids=str,
)
def test_files_as_people_save_them_give_the_same_triples(style):
    parts = {"train": FACTS[:2], "val": FACTS[2:3], "test": FACTS[3:]}
    data = bound(zoo.Triples(**{name: write(name, rows, **style) for name, rows in parts.items()}))
    assert {stage: facts(data, stage) for stage in parts} == {k: set(v) for k, v in parts.items()}


def test_an_unusual_header_is_not_taken_for_a_triple():
    file = write("facts.tsv", FACTS, top="drug\taction\tprotein\n")
    with pytest.raises(zoo.UserError, match="could be a header"):
        zoo.Triples(file).load()
    assert zoo.Triples(file, header=True).load().num_nodes == 4


def test_every_other_true_answer_is_filtered_in_both_directions():
    parts = {"train": FACTS[:2], "val": FACTS[3:], "test": FACTS[2:3]}
    data = bound(zoo.Triples(**{name: write(name, rows) for name, rows in parts.items()}))
    (batch,), ids = data.test_dataloader(), data.source.node_ids.text.to_pylist()
    known = {(ids[batch.query_index[row]], ids[node]) for row, node in batch.answer_known_index.T}
    assert known == {("q", "spy"), ("spy", "q"), ("spy", "007")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\nb\tc\n", "three columns"),
        ("".join(f"{n}\t{n + 1}\t{n % 2}\n" for n in range(20)), "looks like tails"),
        ("a\tr\tb\nb\t\tc\n", "row 2"),
    ],
)
def test_a_broken_file_is_refused(text, message):
    Path("facts.tsv").write_text(text)
    with pytest.raises(zoo.UserError, match=message):
        zoo.Triples("facts.tsv").load()


NUMBERED = [(str(n), str(n % 3), str(n + 50)) for n in range(50)]


def every_fact(data):
    return set().union(*(facts(bound(data), stage) for stage in ("train", "val", "test")))


def test_openkes_count_line_shows_its_order():
    assert every_fact(zoo.Triples(write("t.txt", NUMBERED, " ", "50\n", (0, 2, 1)))) == {*NUMBERED}


def test_a_relation_has_few_values():
    file = write("t.txt", NUMBERED, " ", order=(0, 2, 1))
    with pytest.raises(zoo.UserError, match=r"--data.head 0 --data.tail 1 --data.relation 2"):
        zoo.Triples(file).load()
    assert every_fact(zoo.Triples(file, head=0, tail=1, relation=2)) == {*NUMBERED}


def test_n_triples_lose_only_their_literals(caplog):
    rows = [tuple(f"<http://a.example/{name}>" for name in row) for row in NUMBERED]
    lines = [" ".join(row) for row in [*rows, (*rows[0][:2], '"a \\"b\\" c"@en')]]
    Path("t.nt").write_text("# Facts\n" + "".join(f"{line} .\n" for line in lines))
    assert every_fact(zoo.Triples("t.nt")) == {*rows}
    assert "1 triples end in a value" in caplog.text
