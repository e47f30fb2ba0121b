"""Brings together what several processes have evaluated."""

from itertools import chain, zip_longest
from typing import Any

import torch
from lightning import Trainer
from lightning_utilities import apply_to_collection


def gathered(own: list[Any], trainer: Trainer) -> list[Any]:
    """On the first process, every batch's result in order. They took the batches in turn."""
    if trainer.world_size == 1:
        return own
    is_first, device = trainer.is_global_zero, trainer.strategy.root_device
    shares: list[Any] = [None] * trainer.world_size
    # The first keeps its own, which may be a whole graph's scoring.
    sent = [] if is_first else apply_to_collection(own, torch.Tensor, torch.Tensor.cpu)
    torch.distributed.gather_object(sent, shares if is_first else None)
    if not is_first:
        return []
    others = apply_to_collection(shares[1:], torch.Tensor, lambda x: x.to(device))
    return [each for each in chain(*zip_longest(own, *others)) if each is not None]
