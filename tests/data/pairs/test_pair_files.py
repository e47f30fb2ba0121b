"""Both graphs number their nodes alike, so a column in the wrong role would pass unnoticed."""

from pathlib import Path

import pytest

import zoo

FILES = {
    "left": "source,target\n1,2\n2,3\n3,4\n",
    "right": "source,target\n4,3\n3,1\n1,2\n",
    "pairs": "left,right\n1,4\n2,3\n3,1\n",
    "left_nodes": "id,title\n1,Lyon\n2,Graz\n",
    "right_nodes": "id,title\n4,Lyons\n3,Gratz\n",
}


def read(**changes):
    for role, text in (FILES | changes).items():
        Path(f"{role}.csv").write_text(text)
    return zoo.GraphPair(**{role: f"{role}.csv" for role in FILES}, directed=True).source


@pytest.mark.parametrize(
    "change",
    [
        {"left": "target,source\n2,1\n3,2\n4,3\n"},
        {"left": "Source,Target,Weight\n1,2,0.5\n2,3,0.7\n3,4,0.9\n"},
        {"pairs": "right_id,note,left_id\n4,x,1\n3,y,2\n1,z,3\n"},
        {"left_nodes": "title,id\nLyon,1\nGraz,2\n"},
    ],
)
def test_named_columns_may_be_in_any_order(change):
    found, expected = read(**change), read()
    assert found.identity == expected.identity
    assert found.pairs.tolist() == [[0, 1, 2], [7, 6, 4]]


def test_a_column_between_named_ends_is_the_relation():
    found = read(left="subject,verb,object\n1,likes,2\n2,knows,3\n3,likes,4\n")
    assert found.relations.to_pylist()[:3] == ["left likes", "left knows", "left likes"]


def test_attributes_of_no_linked_node_are_told_of_and_a_total_is_refused(caplog):
    read(left_nodes="id,floors\nn1,1\nn2,2\n1,2\n")
    assert "left_nodes.csv: 2 ids are in no edge: n1, n2." in caplog.text
    with pytest.raises(zoo.UserError, match="looks like no node"):
        read(left_nodes="id,title\n1,Lyon\n2,Graz\nTotal,\n")


def test_an_entity_may_have_attributes_and_no_edge():
    for number, side in ((1, "l"), (2, "r")):
        Path(f"rel_triples_{number}").write_text(f"{side}0\tto\t{side}1\n{side}1\tto\t{side}2\n")
        Path(f"attr_triples_{number}").write_text(f"{side}3\tname\tlone\n{side}0\tname\tfirst\n")
    Path("ent_links").write_text("".join(f"l{n}\tr{n}\n" for n in range(4)))
    assert zoo.GraphPair(path=".", attributes=True).source.pairs.size(1) == 4
