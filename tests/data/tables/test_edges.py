import itertools

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.support import named_edges


def pairs(data, *attributes):
    return [edge for edge in named_edges(data, *attributes) if edge[0] <= edge[1]]


def test_repeats_add_up_but_an_edge_listed_from_both_ends_counts_once(tables, caplog):
    text = "from,to,w\na,b,2\nb,a,2\nb,c,1\nb,c,3\nc,c,5\n"
    data = tables(edges=text, weight="w")
    assert pairs(data, "edge_weight") == [("a", "b", 2), ("b", "c", 4), ("c", "c", 5)]
    assert data.problem.graph().num_edges == 5
    assert "2 of 5 rows repeat" in caplog.text


def test_a_directed_graph_has_its_reverses_as_relations_of_their_own(tables):
    text = "from,to,how\na,b,likes\nb,c,Blocks\n"
    data = tables(edges=text, relation="how", directed=True)
    expected = [("a", "b", 2), ("b", "a", 3), ("b", "c", 0), ("c", "b", 1)]
    assert (named_edges(data, "edge_type"), data.problem.info.num_relations) == (expected, 4)
    assert named_edges(tables(edges=text, directed=True, reverse_edges=False)) == [
        ("a", "b"),
        ("b", "c"),
    ]


def test_events_keep_their_times_and_features(tables):
    text = "from,to,at,sum\na,b,1970-01-02,10\nb,a,1970-01-03,30\n"
    text += "b,a,1970-01-02,10\na,c,1970-01-01,30\n"
    data = tables(edges=text, time="at", edge_features="sum")
    assert pairs(data, "edge_time", "edge_attr") == [
        ("a", "b", 86400, [-1]),
        ("a", "b", 172800, [1]),
        ("a", "c", 0, [1]),
    ]


rows = st.lists(st.tuples(*[st.integers(0, 4)] * 4), min_size=1, max_size=20)


@given(rows, st.booleans(), st.sampled_from([{}, {"weight": 2}, {"time": 2, "relation": 3}]))
def test_the_order_of_the_rows_makes_no_difference(tables, rows, directed, options):
    frames = (pd.DataFrame(each, columns=[*"abcd"]) for each in (rows, rows[::-1]))
    first, second = (tables(edges=f, directed=directed, **options).problem.graph() for f in frames)
    torch.testing.assert_close(first.to_dict() | {"x": first.x}, second.to_dict() | {"x": second.x})


ACCOUNTS = """\
id,device,address,day,shop
a,d1,12 Rue Émile Zola,2024-01-01,x
b,d1,12 rue emile-zola,2024-01-03,y
c,d1,12 Rue Emile Zolas,2024-02-01,x
d,,7 High Street,2024-01-01,x
e,,,2024-01-01,x
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"shared_key": "device"}, ["ab", "ac", "bc"]),
        ({"shared_key": "device", "time": "day", "key_window": "7D"}, ["ab"]),
        ({"shared_key": "device", "key_within": "shop"}, ["ac"]),
        ({"shared_key": "address"}, []),
        ({"shared_key": "address", "key_match": "normalized"}, ["ab"]),
        ({"shared_key": "address", "key_match": "similar"}, ["ab", "ac", "bc"]),
    ],
)
def test_shared_keys(tables, options, expected):
    assert ["".join(pair) for pair in pairs(tables(nodes=ACCOUNTS, **options))] == expected


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1), st.integers(1, 3))
def test_weights_count_the_baskets_that_two_items_share(tables, lines, least):
    frame = pd.DataFrame([*lines, *lines], columns=["item", "basket"])
    data = tables(key_table=frame, shared_key="basket", key_min_count=least, structure=[])
    baskets = {item: {basket for other, basket in lines if other == item} for item, _ in lines}
    counts = {
        (i, j): len(baskets[i] & baskets[j]) for i, j in itertools.combinations(sorted(baskets), 2)
    }
    expected = [(str(i), str(j), count) for (i, j), count in counts.items() if count >= least]
    assert pairs(data, "edge_weight") == expected


def test_one_popular_key_cannot_make_billions_of_pairs(tables, caplog):
    nodes = pd.DataFrame({"id": range(100_000), "ip": "10.0.0.1"})
    graph = tables(nodes=nodes, shared_key="ip", key_cap=3, structure=[]).problem.graph()
    assert graph.num_edges == 2 * (3 * 100_000 - 6)
    assert "so common" in caplog.text
    with pytest.raises(zoo.UserError, match="4,999,950,000 pairs"):
        tables(nodes=nodes, shared_key="ip", key_cap=100_000)
