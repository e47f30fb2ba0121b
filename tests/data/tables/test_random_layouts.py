"""A random graph in a random layout is read as that graph or refused. An ordinary one is read."""

import csv
import io
import random
import unicodedata
from pathlib import Path

import pytest

import zoo
from tests.support import named_edges, served
from zoo.notices import unsaid
from zoo.tables.table import Dialect
from zoo.tables.text import TextFile

IDS = [
    str,
    lambda n: str(1000 + 7 * n),
    "{:04}".format,
    "user_{}".format,
    "Zoë {}, jr".format,
    lambda n: "".join(random.Random(n).choices("bcdfghklmnprstvz", k=7)),
]
KNOWN_ENDS = [
    ("source", "target"),
    ("Src", "Dst"),
    ("from", "to"),
    ("~from", "~to"),
    (":START_ID", ":END_ID"),
    ("origin_id", "destination_id"),
    ("FromNodeId", "ToNodeId"),
]
OTHER_ENDS = [("payer", "payee"), ("V1", "V2"), ("citing", "cited"), None]
# Columns before the ends, and columns after them. Each makes a cell from its row's number.
BEFORE = {"": str, "index": str, "edge_id": lambda n: str(5000 + n), "id": "e{}".format}
AFTER = {
    "weight": lambda n: str(n % 7 + 0.5),
    "count": lambda n: str(n % 3 + 1),
    "time": lambda n: f"2024-01-{n % 28 + 1:02}",
    "type": lambda n: ("pays", "owes")[n % 2],
}
TOPS = ["", "", "# A graph\n", "% made on 3 May\n%\n", "Export of 3 May\n\n", "\n"]


def respelt(rng, text):
    if text.isdigit() and text == str(int(text)):
        return rng.choice([text, f"{text}.0"])
    return unicodedata.normalize(rng.choice(["NFC", "NFD"]), text)


def write(rng):
    """The edges, whether their layout is an ordinary one, and its separator."""
    spell, size = rng.choice(IDS), rng.choice([8, 30, 200])
    pairs = {(spell(rng.randrange(size)), spell(rng.randrange(size))) for _ in range(2 * size)}
    pairs = sorted(pair for pair in pairs if pair[0] != pair[1])
    rng.shuffle(pairs)
    ends = rng.choice([rng.choice(KNOWN_ENDS), rng.choice(OTHER_ENDS)])
    before = rng.sample([*BEFORE], rng.choice([0, 0, 1]))
    names = [*before, *(ends or "ab"), *rng.sample([*AFTER], rng.randrange(3))]
    vary = rng.choice([lambda _, text: text, respelt])
    rows = [
        {name: make(n) for name, make in (BEFORE | AFTER).items()}
        | {name: vary(rng, text) for name, text in zip(ends or "ab", pair, strict=True)}
        for n, pair in enumerate(pairs)
    ]
    if ends in KNOWN_ENDS:
        rng.shuffle(names)
    text, separator = io.StringIO(), rng.choice(",,;\t| ")
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([names] * bool(ends) + [[row[name] for name in names] for row in rows])
    top = rng.choice(TOPS)
    Path("edges.txt").write_text(top + text.getvalue(), newline="")
    is_plain = not before and spell in IDS[:3] and "Export" not in top
    return sorted(pairs), ends in KNOWN_ENDS or is_plain, separator


@pytest.mark.parametrize("start", range(0, 300, 50))
def test_no_layout_gives_another_graph(start):
    for seed in range(start, start + 50):
        edges, is_ordinary, _ = write(random.Random(seed))
        data = zoo.GraphTables("edges.txt", directed=True, reverse_edges=False, structure=[])
        try:
            with unsaid():
                served(data, "nodes")
        except zoo.UserError as error:
            assert not is_ordinary, f"seed {seed}: {error}"  # noqa: PT017 (either is right)
        else:
            assert named_edges(data) == edges, f"seed {seed}"


def test_a_long_file_is_split_as_a_short_one(monkeypatch):
    """Below its head, a regular file goes to another parser."""

    def cells(head_lines):
        monkeypatch.setattr("zoo.tables.text.HEAD_LINES", head_lines)
        file = TextFile(Path("edges.txt"), Dialect(separator=separator))
        return [column.to_pylist() for column in file.columns()]

    for seed in range(100):
        separator = write(random.Random(seed))[2]
        assert cells(6) == cells(1000), f"seed {seed}"
