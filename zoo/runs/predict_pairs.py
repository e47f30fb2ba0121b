"""Predictions of the tasks on pairs, under the user's ids."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import torch
from lightning import Trainer
from torch import Tensor
from tqdm import tqdm

from zoo.data import OneGraph
from zoo.data.links.edge_units import EdgeUnits
from zoo.data.links.queries import Queries, query_attributes
from zoo.data.links.rows import Links, pair_keys
from zoo.data.selection import select_nodes
from zoo.errors import UserError, unknown
from zoo.ops import send
from zoo.runs.request import Request, on_device
from zoo.tasks import LinkPrediction
from zoo.tasks.links.base import PairTask
from zoo.tasks.links.suggestions import MAX_TOP_K, best_links

_TOP_K = 10
_EDGES_AT_ONCE = 1 << 20


@torch.no_grad()
def pair_predictions(
    task: PairTask, data: OneGraph, trainer: Trainer, request: Request
) -> Iterator[pa.Table]:
    with on_device(task, data, trainer):
        if not isinstance(task, LinkPrediction):
            yield from _edges(task, data, request)
        elif request.pairs is None:
            yield from _new_links(task, data, request)
        else:
            yield _scored_pairs(task, data, request)


def _scored_pairs(task: LinkPrediction, data: OneGraph, request: Request) -> pa.Table:
    request.allow("pairs", reason="--pairs says what to score")
    assert request.pairs is not None
    links = _links(data)
    pairs, relation = data.read_pairs(request.pairs).numbered(data.ids, links.relations)
    scoring = task.scoring(data.whole(task.device))
    scores = scoring.pairs(*send((pairs, relation), task.device)).cpu()
    if links.typed:
        asked = Links(links.num_nodes, pairs, relation, links.relations)
        known = torch.isin(asked.link, links.link)
    else:
        known = torch.isin(pair_keys(pairs, links.num_nodes), links.pair)
    return _table(data, pairs, relation, score=scores.numpy(), known=known.numpy())


def _new_links(task: LinkPrediction, data: OneGraph, request: Request) -> Iterator[pa.Table]:
    if not 1 <= (k := _TOP_K if request.top_k is None else request.top_k) <= MAX_TOP_K:
        raise UserError(f"--top_k must be from 1 to {MAX_TOP_K:,}.")
    links = _links(data)
    # An untyped link is known from either end.
    ends = links.ends if links.typed else torch.cat([links.ends, links.ends.flip(0)], 1)
    kinds = links.relation if links.typed else links.relation.repeat(2)
    known = Queries.of(ends, kinds, links.relations, links.num_nodes, backward=False)
    node, relation = _questions(data, request, known)
    barred = known.answers_to(node, relation)
    barred = torch.cat([barred, torch.stack([torch.arange(len(node)), node])], 1)
    graph = data.whole(task.device).replace(
        **query_attributes(node, relation, links.relations),
        answer_known_index=barred[:, barred[0].argsort()],
    )
    assert task.info is not None
    with tqdm(total=len(node), unit="node", leave=False, disable=None) as bar:
        for found in best_links(task.scoring(send(graph, task.device)), task.info, k):
            question, target, rank, score = (each.cpu() for each in found)
            pairs = torch.stack([node[question], target])
            yield _table(data, pairs, relation[question], rank=rank.numpy(), score=score.numpy())
            bar.update(int(question[-1]) + 1 - bar.n if len(question) else 0)


def _questions(data: OneGraph, request: Request, known: Queries) -> tuple[Tensor, Tensor]:
    """The selected nodes that can start a link, each with the relations to suggest."""
    links, node = _links(data), select_nodes(data, request.select, None)
    own = ["of_relation"] * links.typed
    request.allow(
        "select", "top_k", *own, reason=f"these are {'typed' if own else 'untyped'} links"
    )
    if links.typed and request.of_relation is None:
        place = torch.full((links.num_nodes,), -1).index_put_((node,), torch.arange(len(node)))
        asked = known[(place[known.node] >= 0).nonzero()[:, 0]]
        order = place[asked.node].argsort(stable=True)
        node, relation = asked.node[order], asked.relation[order]
    else:
        names = [each.name.lower() for each in links.relations]
        if (name := (request.of_relation or names[0]).lower()) not in names:
            raise unknown("relation", name, [each.name for each in links.relations])
        if types := links.relations[names.index(name)].end_types:
            node = node[data.ids.types[node] == types[0]]
        relation = torch.full_like(node, names.index(name))
    if not len(node):
        raise UserError("--select leaves no node that such a link can start from.")
    return node, relation


def _edges(task: PairTask, data: OneGraph, request: Request) -> Iterator[pa.Table]:
    units = data.units
    assert isinstance(units, EdgeUnits)
    assert task.info is not None
    blank = ["select"] * (isinstance(request.select, str) and request.select == "unlabelled")
    request.allow("pairs", *blank, reason="give --pairs, or leave labels blank in the edges")
    if request.pairs is not None:
        asked = data.read_pairs(request.pairs)
        (pairs, relation), features = (
            asked.numbered(data.ids, units.links.relations),
            asked.features,
        )
    elif len(rows := units.unlabelled()):
        pairs, relation = units.links.as_given[:, rows], units.links.relation[rows]
        features = None if units.features is None else units.features[rows]
    else:
        raise UserError("Every edge has a label. Give --pairs FILE, or leave some labels blank.")
    view = units.view_to_predict(pairs, dated=request.pairs is None)
    graph = data.prepared(view)
    graph = graph.replace(**units.known(graph, view))
    for rows in torch.arange(len(relation)).split(_EDGES_AT_ONCE):
        own = None if features is None else features[rows]
        batch = graph.replace(pair_index=pairs[:, rows], pair_type=relation[rows], pair_attr=own)
        predicted = task.predict_step(send(batch, task.device), 0).cpu()
        columns = task.objective.columns(predicted, task.info.label_names)
        yield _table(data, pairs[:, rows], relation[rows], **columns)


def _links(data: OneGraph) -> Links:
    assert data.source.links is not None
    return data.source.links


def _table(data: OneGraph, pairs: Tensor, relation: Tensor, /, **columns: Any) -> pa.Table:
    source, target = (data.ids.text.take(ends.numpy()) for ends in pairs)
    names = pa.array([each.name for each in _links(data).relations])
    between = {"relation": names.take(relation.numpy())} if len(names) > 1 else {}
    return pa.table({"source": source, **between, "target": target, **columns})
