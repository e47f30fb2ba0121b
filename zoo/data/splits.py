"""Ways to divide labelled units into training, validation and test sets."""

import torch
from torch import Tensor

from zoo.data.base import STAGES, Stage
from zoo.errors import UserError

Split = dict[Stage, Tensor]


def given_split(masks: dict[Stage, Tensor], index: int, units: Tensor) -> Split:
    """The labelled units of one of a dataset's own splits."""
    available = masks["train"].size(1)
    if index >= available:
        raise UserError(f"split_index is {index}, but the data's splits are 0 to {available - 1}.")
    member = torch.stack([masks[stage][units, index] for stage in STAGES])
    if overlap := int((member.sum(0) > 1).sum()):
        raise UserError(f"{overlap} nodes are in two parts of the split. Try --data.split random.")
    return {stage: units[mask] for stage, mask in zip(STAGES, member, strict=True)}


def random_split(units: Tensor, strata: Tensor, val: float, test: float, seed: int) -> Split:
    """Each stratum is divided in the given shares. Training gets the first of every stratum."""
    return _cut(units, _positions(strata, seed), val, test)


def fold_split(units: Tensor, strata: Tensor, folds: int, index: int, val: float) -> Split:
    """One stratified fold is the test set, and `val` of all units are drawn from the others."""
    if index >= folds:
        raise UserError(f"split_index is {index}, but the folds are 0 to {folds - 1}.")
    shuffled = torch.randperm(len(units), generator=torch.Generator().manual_seed(0))
    held_out = torch.zeros(len(units), dtype=torch.bool)
    held_out[shuffled[strata[shuffled].argsort(stable=True)][index::folds]] = True
    inner = random_split(units[~held_out], strata[~held_out], val * folds / (folds - 1), 0, index)
    return inner | {"test": units[held_out]}


def _cut(units: Tensor, position: Tensor, val: float, test: float) -> Split:
    """Divide by a position in [0, 1): training first, then validation, then test."""
    if val + test >= 1:
        raise UserError("val_size and test_size leave nothing to train on. Lower them.")
    part = (position >= 1 - val - test).long() + (position >= 1 - test).long()
    return {stage: units[part == number] for number, stage in enumerate(STAGES)}


def _positions(strata: Tensor, seed: int) -> Tensor:
    """Spreads each stratum evenly over [0, 1), in a random order."""
    generator = torch.Generator().manual_seed(seed)
    shuffled = torch.randperm(len(strata), generator=generator)
    order = shuffled[strata[shuffled].argsort(stable=True)]
    sizes = strata[order].unique_consecutive(return_counts=True)[1]
    rank = torch.arange(len(order)) - (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    position = torch.empty(len(order), dtype=torch.float64)
    position[order] = torch.where(rank > 0, rank + 0.5, 0).double() / sizes.repeat_interleave(sizes)
    return position
