"""Each metric and each heuristic against a plain calculation."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

import zoo
from tests.links import bound, link_frame, link_tables
from zoo.tasks.links.evaluation import Evaluation, link_metrics
from zoo.tasks.links.scorers import ComplEx
from zoo.tasks.links.scoring import Scoring


class Fixed(Scoring):
    def __init__(self, graph, table):
        super().__init__(graph)
        self.table = table

    def pairs(self, pairs, relations=None):
        return self.table[0, pairs[0], pairs[1]]

    def against_all(self, sources, relations):
        return self.table[relations, sources]


def measured(kind, levels):
    data = bound(link_tables(kind))
    (batch,) = data.test_dataloader()
    table = torch.randint(levels, (4, batch.num_nodes, batch.num_nodes)).float()
    evaluation = Evaluation(Fixed(batch, table))
    scores = {
        name: float(of(evaluation)) for name, of in link_metrics(data.problem.info, 5).items()
    }
    return data.problem.examples, batch, table, scores


def rank(true, others):
    return rankdata([-true, *(-others)])[0]


def test_plain_metrics():
    _, batch, table, scores = measured("timed", 20)
    values = table[0][tuple(batch.pair_index)].numpy()
    links, negatives = np.split(values, 2)
    ranks = np.array([rank(true, negatives) for true in links])
    hard = table[0][tuple(batch.pair_hard_index)].numpy()
    hard_ranks = np.array([rank(*each) for each in zip(links, hard, strict=True)])
    known = ~batch.pair_is_new
    expected = {
        "auroc": roc_auc_score(batch.y, values),
        "ap": average_precision_score(batch.y, values),
        "known_auroc": roc_auc_score(batch.y[known], values[known]),
        "hard_auroc": roc_auc_score(batch.y, np.concatenate([links, hard[:, 0]])),
        "mrr": (1 / ranks).mean(),
        "hits@10": (ranks <= 10).mean(),
        "hard_mrr": (1 / hard_ranks).mean(),
        "hard_hits@10": (hard_ranks <= 10).mean(),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("levels", [1, 5, 10_000])
def test_filtered_ranking_in_both_directions(levels):
    units, _, table, scores = measured("typed", levels)
    triples = torch.cat([units.links.ends, units.links.relation[None]]).T
    true = torch.zeros_like(table, dtype=torch.bool)
    for head, tail, relation in triples:
        true[relation, head, tail] = true[relation + 2, tail, head] = True
    ranks = np.array(
        [
            rank(table[r, asked, answer].item(), table[r, asked][~true[r, asked]].numpy())
            for head, tail, relation in triples[units.parts["test"]]
            for r, asked, answer in ((relation, head, tail), (relation + 2, tail, head))
        ]
    )
    assert scores["mrr"] == pytest.approx((1 / ranks).mean())
    assert scores["hits@3"] == pytest.approx((ranks <= 3).mean())
    assert levels > 1 or scores["mrr"] < 0.04


@pytest.mark.parametrize("levels", [1, 4, 30, 1 << 24])
def test_recall_and_ndcg_over_all_items_are_the_means_over_the_orders_of_ties(levels):
    units, batch, table, scores = measured("bipartite", levels)
    state = torch.zeros_like(table[0])
    state[tuple(units.links.ends)] = -1
    state[tuple(units.links.ends[:, units.parts["test"]])] = 1
    recalls, gains = [], []
    for user in (state == 1).any(1).nonzero()[:, 0]:
        items = (batch.node_type != batch.node_type[user]) & (state[user] >= 0)
        wanted, values = state[user, items], table[0, user, items]
        first, last = (rankdata(-values, method) for method in ("min", "max"))
        chance_to_be_listed = ((6 - first) / (last - first + 1)).clip(0, 1)
        recalls.append(np.average(chance_to_be_listed, weights=wanted))
        gains.append(ndcg_score(wanted[None], values[None], k=5))
    assert scores["recall@5"] == pytest.approx(np.mean(recalls))
    assert scores["ndcg@5"] == pytest.approx(np.mean(gains))


def test_links_to_later_nodes_are_scored_apart():
    frame = link_frame()
    frame.loc[360::4, "b"] = "newcomer"
    data = bound(link_tables("timed", frame))
    (batch,), (earlier,) = data.test_dataloader(), data.val_dataloader()
    assert batch.num_nodes == earlier.num_nodes + 1
    newcomer = data.source.node_ids.text.to_pylist().index("newcomer")
    assert batch.pair_is_new.any()
    assert torch.equal(batch.pair_is_new, (batch.pair_index == newcomer).any(0))


@pytest.mark.parametrize(
    ("method", "weight"),
    [
        (zoo.CommonNeighbours, lambda degree: 1),
        (zoo.AdamicAdar, lambda degree: 1 / math.log(degree)),
        (zoo.ResourceAllocation, lambda degree: 1 / degree),
    ],
)
@pytest.mark.parametrize("kind", ["directed", "bipartite"])
def test_heuristics(method, weight, kind):
    data, method = bound(link_tables(kind)), method()
    method.build(data.problem.info)
    (batch,) = data.test_dataloader()
    near = [set() for _ in range(batch.num_nodes)]
    for source, target in batch.edge_index.T.tolist():
        near[source] |= {target} - {source}

    def paths(source, target, between):
        if between == 0:
            return target in near[source]
        through = [node for node in near[source] if len(near[node]) > 1]
        return sum(weight(len(near[node])) * paths(node, target, between - 1) for node in through)

    pairs = batch.pair_index
    expected = [paths(*pair, 2 if kind == "bipartite" else 1) for pair in pairs.T.tolist()]
    assert method.score(batch).tolist() == pytest.approx(expected)
    rows = method.against_all(batch, pairs[0], pairs[0])
    assert rows.gather(1, pairs[1, :, None])[:, 0].tolist() == pytest.approx(expected)


def test_complex_is_the_complex_product():
    scorer, z = ComplEx(8, zoo.GraphInfo(0, link_types=("a", "b")), None), torch.randn(5, 8)
    nodes, relations = (torch.complex(*x.chunk(2, 1)) for x in (z, scorer.relations))
    expected = torch.einsum("ik,rk,jk->irj", nodes, relations, nodes.conj()).real
    i, r, j = torch.ones(5, 4, 5).nonzero().T
    torch.testing.assert_close(scorer(None, z, torch.stack([i, j]), r), expected.flatten())
    torch.testing.assert_close(scorer.against_all(None, z, i, r), expected[i, r])
