"""Remembers whose labels a run was given, so that no later run is scored on them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.cache import hashed
from zoo.data.examples.splits import midpoints
from zoo.data.labels import Labels
from zoo.data.source import RawData
from zoo.data.stages import STAGES, Split

# Two tables may use the same ids for different things. Then their labels are unrelated.
_SAME_NODES_AGREE, _SAME_NODES_INFORMATION = 0.9, 0.5
_LEVELS, _MOST_COMPARED = 8, 5_000


def record(source: RawData, labels: Labels, parts: Split) -> dict[str, Any]:
    seen: dict[str, Tensor] = {stage: node_keys(source, parts[stage]) for stage in STAGES[:2]}
    answers = _answers(labels, parts["train"])
    types = None if source.ids is None else source.ids.types[parts["train"]].unique()
    levels = {"levels": _levels(labels, parts["train"]).byte()} if labels.kind == "value" else {}
    return {"graph": source.identity, "types": types, "answers": answers, **levels, **seen}


def shared_keys(
    source: RawData, labels: Labels, parts: Split, earlier: dict[str, Any]
) -> tuple[Split, Split] | None:
    if earlier["graph"] != source.identity and not _same_nodes(source, labels, earlier):
        return None
    seen: Split = {stage: earlier[stage] for stage in STAGES[:2]}
    return {stage: node_keys(source, parts[stage]) for stage in STAGES[1:]}, seen


def _same_nodes(source: RawData, labels: Labels, earlier: dict[str, Any]) -> bool:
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


def node_keys(source: RawData, nodes: Tensor) -> Tensor:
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


def first_seen(keys: Split) -> Split:
    """Each stage's distinct keys, less those of an earlier stage."""
    found: Split = {}
    for stage, own in keys.items():
        found[stage] = own[~torch.isin(own, torch.cat([own[:0], *found.values()]))].unique()
    return found
