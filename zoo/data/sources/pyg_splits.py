"""Finds a PyG graph's own split, in whichever way it gives it."""

from typing import Any

import torch
from torch import Tensor

from zoo.data.stages import STAGES, Stage
from zoo.errors import UserError
from zoo.notices import tell

_NAMES = {"train": ["train"], "val": ["val", "valid"], "test": ["test"]}


def own_masks(data: Any) -> dict[Stage, Tensor]:
    """A `[nodes or edges, splits]` mask for each stage, or none at all.

    A training or a test set that it does not give is all that the others leave.
    """
    given = {stage: mask for stage in STAGES if (mask := _mask(data, stage)) is not None}
    if not given:
        return {}
    if len({len(mask) for mask in given.values()}) > 1:
        raise UserError(f"The masks for {' and '.join(given)} are not of one length.")
    masks = dict(zip(given, torch.broadcast_tensors(*given.values()), strict=True))
    rest = ~torch.stack([*masks.values()]).any(0)
    for stage in [stage for stage in STAGES[::2] if stage not in given][:1]:
        tell(f"The data's own split has no {stage} set, so what its other sets leave serves.")
        masks[stage] = rest
    return {stage: masks.get(stage, torch.zeros_like(rest)) for stage in STAGES}


def own_labels(data: Any) -> Tensor | None:
    """`y`, or else `train_y` and the like at their `train_idx`."""
    parts = [name for names in _NAMES.values() for name in names if f"{name}_y" in data]
    if data.y is not None or not parts:
        own: Tensor | None = data.y
        return own
    labels = torch.full((data.num_nodes,), torch.nan)
    for name in parts:
        labels[data[f"{name}_idx"]] = data[f"{name}_y"].float()
    return labels


def _mask(data: Any, stage: Stage) -> Tensor | None:
    for key in (f"{name}_{kind}" for name in _NAMES[stage] for kind in ("mask", "idx", "index")):
        if (value := data.get(key)) is None:
            continue
        value = torch.as_tensor(value)
        is_flags = len(value) in (data.num_nodes, data.num_edges) and bool((value <= 1).all())
        if value.dtype != torch.bool and not (key.endswith("mask") and is_flags):
            value = torch.zeros(data.num_nodes, dtype=torch.bool).index_fill_(0, value.long(), True)
        mask: Tensor = value.bool().view(len(value), -1)
        return mask
    return None
