"""Ways to divide labelled units into training, validation and test sets."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from zoo.data.labels import Labels
from zoo.data.source import RawData
from zoo.data.stages import STAGES, Split, Stage
from zoo.errors import UserError
from zoo.notices import tell


@dataclass(frozen=True)
class SplitRule:
    """The options that decide the split."""

    name: str | None = None
    index: int = 0
    folds: int = 5
    val_size: float | None = None
    test_size: float | None = None
    labels_per_class: int | None = None

    def __post_init__(self) -> None:
        if self.folds < 2:
            raise UserError("folds must be 2 or more.")

    def sizes(self, val: float = 0.2, test: float = 0.2) -> tuple[float, float]:
        """The shares to validate and to test on: these, unless the user has chosen."""
        return (
            val if self.val_size is None else self.val_size,
            test if self.test_size is None else self.test_size,
        )

    def or_sizes(self, val: float, test: float) -> "SplitRule":
        val, test = self.sizes(val, test)
        return replace(self, val_size=val, test_size=test)

    def name_for(self, source: RawData) -> str:
        return self.name or ("public" if source.own_splits() else source.usual_split)


def divided(units: Tensor, strata: Tensor, rule: SplitRule, source: RawData) -> Split:
    """Some rows of a source, which has whatever the rule splits by. `strata` has all its rows."""
    (val, test), index = rule.sizes(), rule.index
    match rule.name_for(source):
        case "random":
            return random_split(units, strata[units], val, test, index)
        case "kfold":
            return fold_split(units, strata[units], rule.folds, index, val)
        case "group":
            return group_split(units, source.groups()[units], val, test, index)
        case "scaffold":
            return scaffold_split(units, source.scaffolds()[units], val, test, index)
        case "time":
            return time_split(units, source.times()[units], val, test)
    if not (own := source.own_splits()):
        raise UserError("This data has no split of its own. Use --data.split random.")
    return given_split(own, index, units, strata, val)


def period_ends(parts: Split, times: Tensor) -> dict[Stage, float]:
    """Under a split by time, up to when training and validation may see."""
    return {stage: float(times[parts[stage]].max()) for stage in STAGES[:2] if len(parts[stage])}


def numbered(parts: Split, count: int) -> Tensor:
    """For each row, 0, 1 or 2 for its stage, or 3 for none."""
    part = torch.full((count,), len(STAGES))
    for number, stage in enumerate(STAGES):
        part[parts[stage]] = number
    return part


def given_split(
    masks: dict[Stage, Tensor], index: int, units: Tensor, strata: Tensor, val: float
) -> Split:
    """The labelled units of a dataset's own split. With no validation part, one is drawn."""
    available = masks["train"].size(1)
    if index >= available:
        raise UserError(f"split_index is {index}, but the data's splits are 0 to {available - 1}.")
    member = torch.stack([masks[stage][units, index] for stage in STAGES])
    if overlap := int((member.sum(0) > 1).sum()):
        raise UserError(f"{overlap} nodes are in two parts of the split. Try --data.split random.")
    parts = {stage: units[mask] for stage, mask in zip(STAGES, member, strict=True)}
    if len(train := parts["train"]) and not len(parts["val"]):
        tell(f"The split has no validation nodes, so {val:.0%} of the training ones serve.")
        return random_split(train, strata[train], val, 0, 0) | {"test": parts["test"]}
    return parts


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


def group_split(units: Tensor, groups: Tensor, val: float, test: float, seed: int) -> Split:
    """Whole groups, in a random order, fill the parts to about their shares."""
    distinct, member = groups.unique(return_inverse=True)
    rank = torch.randperm(len(distinct), generator=torch.Generator().manual_seed(seed))
    return _cut(units, midpoints(rank[member]), val, test)


def scaffold_split(units: Tensor, keys: Tensor, val: float, test: float, seed: int) -> Split:
    """The commonest scaffolds fill training, then validation, so the rarest are tested.

    Among those that are as common, the seed 0 takes the lower key first, and others are random.
    """
    _, member, sizes = keys.unique(return_inverse=True, return_counts=True)
    generator = torch.Generator().manual_seed(seed)
    order = torch.randperm(len(sizes), generator=generator) if seed else torch.arange(len(sizes))
    order = order[sizes[order].argsort(descending=True, stable=True)]
    limits, filled, places = (1 - val - test, 1 - test, 2), [0, 0, 0], []
    for size in sizes[order].tolist():
        part = next(
            n for n in range(3) if sum(filled[: n + 1]) + size <= limits[n] * len(keys) + 1e-9
        )
        filled[part] += size
        places.append(part)
    part_of = torch.empty_like(order).index_put_((order,), torch.tensor(places, dtype=torch.long))
    return {stage: units[part_of[member] == number] for number, stage in enumerate(STAGES)}


def without_twins(parts: Split, twins: Tensor) -> Split:
    """Less the held-out units that are the same thing as one of an earlier part."""
    kept = dict(parts)
    for number, stage in enumerate(STAGES[1:], 1):
        earlier = torch.cat([twins[parts[before]] for before in STAGES[:number]])
        kept[stage] = parts[stage][~torch.isin(twins[parts[stage]], earlier)]
        if count := len(parts[stage]) - len(kept[stage]):
            tell(f"{count} {stage} rows repeat one of an earlier part, and are not scored.")
    return kept


def time_split(units: Tensor, times: Tensor, val: float, test: float) -> Split:
    """The earliest train, and the latest test."""
    if undated := int(times.isnan().sum()):
        raise UserError(f"{undated} labelled nodes have no time. Date them, or blank their labels.")
    return _cut(units, midpoints(times), val, test)


def few_of_each(units: Tensor, labels: Labels, count: int) -> Tensor:
    """So many of each class, always the same."""
    if labels.kind != "class":
        raise UserError("labels_per_class needs one class a node.")
    shuffled = units[torch.randperm(len(units), generator=torch.Generator().manual_seed(0))]
    classes, order = labels.values[shuffled].sort(stable=True)
    rank = torch.arange(len(units)) - torch.searchsorted(classes, classes)
    return shuffled[order[rank < count]].sort().values


def midpoints(keys: Tensor) -> Tensor:
    """Each unit's place in [0, 1) when they are sorted. Equal keys share theirs."""
    _, member, sizes = keys.unique(return_inverse=True, return_counts=True)
    places: Tensor = ((sizes.cumsum(0) - sizes.double() / 2) / len(keys))[member]
    return places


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
