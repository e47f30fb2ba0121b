"""Remembers whose labels a run was given, so that no later run is scored on them."""

import itertools
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from zoo.data.base import STAGES
from zoo.data.cache import hashed
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.splits import Split, midpoints
from zoo.errors import UserError

# Two tables may use the same ids for different things. Then their labels are unrelated.
_SAME_NODES_AGREE, _SAME_NODES_INFORMATION = 0.9, 0.5
_LEVELS, _MOST_COMPARED = 8, 5_000


class Named(Protocol):
    """A source of nodes or of graphs."""

    @property
    def identity(self) -> str: ...

    @property
    def ids(self) -> Ids | None: ...


def record(source: Named, labels: Labels, parts: Split) -> dict[str, Any]:
    seen: dict[str, Tensor] = {stage: node_keys(source, parts[stage]) for stage in STAGES[:2]}
    answers = _answers(labels, parts["train"])
    types = None if source.ids is None else source.ids.types[parts["train"]].unique()
    levels = {"levels": _levels(labels, parts["train"]).byte()} if labels.kind == "value" else {}
    return {"graph": source.identity, "types": types, "answers": answers, **levels, **seen}


def refuse(
    source: Named, labels: Labels, parts: Split, earlier: dict[str, Any], units: str = "nodes"
) -> None:
    if earlier["graph"] != source.identity and not _same_nodes(source, labels, earlier):
        return
    for used, held_out in itertools.combinations(STAGES, 2):
        if count := int(torch.isin(node_keys(source, parts[held_out]), earlier[used]).sum()):
            raise UserError(
                f"{count} {held_out} {units} were in the {used} set of the run that made these "
                "weights, so their score would be too good. Use that run's split, or a split "
                "column that holds out others."
            )


def _same_nodes(source: Named, labels: Labels, earlier: dict[str, Any]) -> bool:
    """Whether edited tables still describe the nodes that the earlier run trained on."""
    if source.ids is None or earlier["types"] is None:
        return False
    known = labels.known.nonzero()[:, 0]
    _, now, before = np.intersect1d(node_keys(source, known), earlier["train"], return_indices=True)
    agree = _answers(labels, known[now]) == earlier["answers"][before]
    if not len(agree) or agree.float().mean() >= _SAME_NODES_AGREE:
        return True
    from sklearn.metrics import adjusted_mutual_info_score

    # Classes that are renamed, merged or divided, and numbers in other units, still tell the old.
    groups = (_levels if labels.kind == "value" else _answers)(labels, known[now])
    pair = [x[:_MOST_COMPARED] for x in (groups, earlier.get("levels", earlier["answers"])[before])]
    shared = adjusted_mutual_info_score(*pair, average_method="min")
    return bool(shared >= _SAME_NODES_INFORMATION)


def node_keys(source: Named, nodes: Tensor) -> Tensor:
    """Numbers that stay with the nodes when their tables are edited."""
    if source.ids is None:
        return nodes
    return hashed(source.ids.text.take(nodes.numpy()).to_numpy(False)) + source.ids.types[nodes]


def _levels(labels: Labels, nodes: Tensor) -> Tensor:
    """Which of a few equal bands each one's numbers rank in."""
    ranks = torch.stack([midpoints(column) for column in labels.values[nodes].nan_to_num().T])
    return (_LEVELS * midpoints(ranks.sum(0))).long()


def _answers(labels: Labels, nodes: Tensor) -> Tensor:
    if labels.kind == "class":
        return hashed(np.array(labels.names, object))[labels.values[nodes]]
    return hashed(labels.values[nodes].nansum(1).numpy())
