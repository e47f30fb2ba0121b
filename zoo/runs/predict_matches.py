"""Each entity's best matches, under the user's ids."""

import pyarrow as pa
import torch
from lightning import Trainer

from zoo.data.pairs.module import GraphPair
from zoo.data.pairs.source import PairSource
from zoo.data.selection import select_nodes
from zoo.errors import UserError
from zoo.ops import Matches
from zoo.runs.request import Request, on_device
from zoo.tasks.alignment.task import FINAL_ROUNDS, Alignment, unknown_nodes

MAX_TOP_K = 50


def match_predictions(
    task: Alignment, data: GraphPair, trainer: Trainer, request: Request
) -> pa.Table:
    """Known pairs come back as they are. A node with no candidate keeps a row."""
    request.allow(
        "select", "top_k", "min_confidence", reason="the rows are entities and their matches"
    )
    k, least = request.top_k or 1, 0.5 if request.min_confidence is None else request.min_confidence
    if not (1 <= k <= MAX_TOP_K and 0 <= least <= 1):
        raise UserError(f"--top_k must be from 1 to {MAX_TOP_K}, and --min_confidence from 0 to 1.")
    with torch.no_grad(), on_device(task, data, trainer):
        source = data.source
        assert isinstance(source, PairSource)
        nodes = select_nodes(data, request.select, None)
        if not len(nodes):
            raise UserError(f"--select {request.select} leaves no entity to predict for.")
        graph = data.whole(task.device).replace(known_index=source.pairs.to(task.device))
        only_new = isinstance(request.select, str) and request.select == "new"
        similarity = task.similarity(graph, FINAL_ROUNDS, nodes if only_new else None)
        beliefs = similarity.beliefs(*unknown_nodes(graph))
    known = Matches.certain(source.pairs)
    none = Matches(nodes, torch.full_like(nodes, -1), torch.full((len(nodes),), -1.0).double())
    every = Matches.joined(known, known.flipped(), beliefs, beliefs.flipped(), none)
    place = torch.full((source.num_nodes,), -1).index_put_((nodes,), torch.arange(len(nodes)))
    found, rank = every._replace(left=place[every.left]).where(place[every.left] >= 0).best(k)
    found, rank = found.where(kept := (found.right >= 0) | (rank == 1)), rank[kept]
    names, absent = data.ids.columns(nodes[found.left]), (found.right < 0).numpy()
    sure = ((found.score > least) | (found.score == 1)) & (rank == 1)
    candidates = data.ids.text.take(pa.array(found.right.numpy(), mask=absent))
    return pa.table(
        {
            "id": names["id"],
            "prediction": data.ids.text.take(pa.array(found.right.numpy(), mask=~sure.numpy())),
            "graph": names["node_type"],
            "candidate": candidates,
            "rank": rank.numpy(),
            "confidence": found.score.clamp(min=0).float().numpy(),
            "known": torch.isin(nodes[found.left], source.pairs).numpy(),
        }
    )
