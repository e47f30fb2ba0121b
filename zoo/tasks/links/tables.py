"""Scores of pairs and suggestions of new links, under the user's ids."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import torch
from torch import Tensor
from tqdm import tqdm

from zoo.data.asked import PairTable
from zoo.data.examples.queries import Queries, query_attributes
from zoo.data.links import Links, pair_keys
from zoo.errors import UserError, unknown
from zoo.graph import Graph
from zoo.ops import send
from zoo.tables.reading import Readable
from zoo.tasks.links.scoring import Scoring
from zoo.tasks.links.suggestions import MAX_TOP_K, best_links
from zoo.tasks.predicting import Passes, Request

Scorings = Callable[[Graph], Scoring]

_TOP_K = 10


def read_pairs(passes: Passes, file: Readable) -> PairTable:
    columns, features = passes.problem.transforms.columns, bool(passes.info.num_pair_features)
    asked: PairTable = passes.examples.source.read_pairs(file, columns, features)
    return asked


def scored_pairs(scoring: Scorings, passes: Passes, request: Request) -> pa.Table:
    request.allow("pairs", reason="--pairs says what to score")
    assert request.pairs is not None
    examples, links = passes.examples, passes.examples.links
    asked = read_pairs(passes, request.pairs)
    pairs, relation = asked.numbered(examples.source.node_ids, links.relations)
    graph = passes.moved(examples.whole(passes.feed))
    scores = scoring(graph).pairs(*send((pairs, relation), passes.task.device)).cpu()
    if links.typed:
        known = torch.isin(
            Links(links.num_nodes, pairs, relation, links.relations).link, links.link
        )
    else:
        known = torch.isin(pair_keys(pairs, links.num_nodes), links.pair)
    columns = {"score": scores.numpy(), "known": known.numpy()}
    return pa.table(examples.pair_names(pairs, relation) | columns)


def new_links(scoring: Scorings, passes: Passes, request: Request) -> Iterator[pa.Table]:
    if not 1 <= (k := _TOP_K if request.top_k is None else request.top_k) <= MAX_TOP_K:
        raise UserError(f"--top_k must be from 1 to {MAX_TOP_K:,}.")
    examples, links = passes.examples, passes.examples.links
    # An untyped link is known from either end.
    ends = links.ends if links.typed else torch.cat([links.ends, links.ends.flip(0)], 1)
    kinds = links.relation if links.typed else links.relation.repeat(2)
    known = Queries.of(ends, kinds, links.relations, links.num_nodes, backward=False)
    node, relation = _questions(passes, request, known)
    barred = known.answers_to(node, relation)
    barred = torch.cat([barred, torch.stack([torch.arange(len(node)), node])], 1)
    graph = examples.whole(passes.feed).replace(
        **query_attributes(node, relation, links.relations),
        answer_known_index=barred[:, barred[0].argsort()],
    )
    with tqdm(total=len(node), unit="node", leave=False, disable=None) as bar:
        for found in best_links(scoring(passes.moved(graph)), passes.info, k):
            question, target, rank, score = (each.cpu() for each in found)
            names = examples.pair_names(torch.stack([node[question], target]), relation[question])
            yield pa.table(names | {"rank": rank.numpy(), "score": score.numpy()})
            bar.update(int(question[-1]) + 1 - bar.n if len(question) else 0)


def _questions(passes: Passes, request: Request, known: Queries) -> tuple[Tensor, Tensor]:
    """The selected nodes that can start a link, each with the relations to suggest."""
    examples, links = passes.examples, passes.examples.links
    node = examples.select(request.select, passes.problem.transforms)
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
            node = node[examples.source.node_ids.types[node] == types[0]]
        relation = torch.full_like(node, names.index(name))
    if not len(node):
        raise UserError("--select leaves no node that such a link can start from.")
    return node, relation
