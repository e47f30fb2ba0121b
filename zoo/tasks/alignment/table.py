"""Each entity's best matches, under the user's ids."""

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.source import RawPair
from zoo.ops import Matches


def match_table(source: RawPair, nodes: Tensor, beliefs: Matches, k: int, least: float) -> pa.Table:
    """Known pairs come back as they are. A node with no candidate keeps a row."""
    known = Matches.certain(source.pairs)
    none = Matches(nodes, torch.full_like(nodes, -1), torch.full((len(nodes),), -1.0).double())
    every = Matches.joined(known, known.flipped(), beliefs, beliefs.flipped(), none)
    place = torch.full((source.num_nodes,), -1).index_put_((nodes,), torch.arange(len(nodes)))
    found, rank = every._replace(left=place[every.left]).where(place[every.left] >= 0).best(k)
    found, rank = found.where(kept := (found.right >= 0) | (rank == 1)), rank[kept]
    names, absent = source.node_ids.columns(nodes[found.left]), (found.right < 0).numpy()
    sure = ((found.score > least) | (found.score == 1)) & (rank == 1)
    candidates = source.node_ids.text.take(pa.array(found.right.numpy(), mask=absent))
    return pa.table(
        {
            "id": names["id"],
            "prediction": source.node_ids.text.take(
                pa.array(found.right.numpy(), mask=~sure.numpy())
            ),
            "graph": names["node_type"],
            "candidate": candidates,
            "rank": rank.numpy(),
            "confidence": found.score.clamp(min=0).float().numpy(),
            "known": torch.isin(nodes[found.left], source.pairs).numpy(),
        }
    )
