"""Divides links among the stages, so that no link is held out and also shown."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from zoo.data.examples import splits
from zoo.data.examples.splits import SplitRule
from zoo.data.links import Links
from zoo.data.source import RawData
from zoo.data.stages import STAGES, Stage
from zoo.errors import UserError
from zoo.notices import tell

_NO_PART = len(STAGES)


@dataclass(frozen=True)
class LinkSplit:
    """Masks over the rows of some links.

    Attributes:
        targets: The rows that each stage trains or is scored on.
        hidden: The rows that no stage's graph holds.
        ends: Under a split by time, when training and validation end.
        since: Under a split by time, when each row's fact was first known.
    """

    targets: dict[Stage, Tensor]
    hidden: Tensor
    ends: dict[Stage, float] = field(default_factory=dict)
    since: Tensor | None = None


def split_links(links: Links, rule: SplitRule, eligible: Tensor, fact: Tensor) -> LinkSplit:
    """Split the eligible rows.

    Args:
        links: All the rows.
        rule: How to split.
        eligible: Which rows can be targets.
        fact: Rows with one key here give each other away. Where time or the user puts them in
            different parts, only those of the earliest part are targets.
    """
    usual = "public" if links.part is not None else "random" if links.time is None else "time"
    match rule.name or usual:
        case "random" | "kfold":
            part = _by_pair(links, rule, eligible)
        case "time":
            return _by_time(links, rule, eligible, fact)
        case "public":
            return _as_given(links, rule, eligible, fact)
        case _:
            raise UserError("Links are split at random, in folds, by time or by a column.")
    return LinkSplit(_targets(part, eligible), _is_held_out(part))


def _by_pair(links: Links, rule: SplitRule, eligible: Tensor) -> Tensor:
    distinct, pair = links.pair.unique(return_inverse=True)
    rule = replace(rule, name=rule.name or "random").or_sizes(0.05, 0.1)
    parts = splits.divided(pair[eligible].unique(), torch.zeros(len(distinct)), rule, RawData())
    return splits.numbered(parts, len(distinct))[pair]


def _by_time(links: Links, rule: SplitRule, eligible: Tensor, fact: Tensor) -> LinkSplit:
    if links.time is None:
        raise UserError("A split by time needs times. In tables, name them with --data.time.")
    facts, first = _least(links.time[eligible], fact[eligible])
    parts = splits.time_split(torch.arange(len(first)), first, *rule.sizes(0.1, 0.2))
    ends = splits.period_ends(parts, first)
    if len(ends) < 2:
        raise UserError(
            f"The links have {len(first.unique()):,} distinct times, which leave none for training "
            "or validation. Change val_size and test_size, or use --data.split random."
        )

    def part_at(time: Tensor) -> Tensor:
        return (time > ends["train"]).long() + (time > ends["val"]).long()

    part = part_at(links.time)
    since = links.time.masked_scatter(eligible, first[facts])
    is_first = eligible & (part == part_at(since))
    return LinkSplit(_targets(part, is_first), part > 0, ends, since)


def _as_given(links: Links, rule: SplitRule, eligible: Tensor, fact: Tensor) -> LinkSplit:
    if links.part is None:
        raise UserError("These links have no split of their own. Use --data.split random.")
    if rule.index:
        raise UserError(f"split_index is {rule.index}, but the links have one split of their own.")
    part = links.part.masked_fill(links.part < 0, _NO_PART)
    if not (part == 1).any():
        val = rule.sizes(0.05, 0)[0]
        tell(f"The split has no validation links, so {val:.0%} of the training ones serve.")
        drawn = _by_pair(
            links, SplitRule("random", val_size=val, test_size=0), eligible & (part == 0)
        )
        part = part.masked_fill((part == 0) & (drawn == 1), 1)
    facts, least = _least(part, fact)
    if repeats := int((eligible & _is_held_out(part) & (part != least[facts])).sum()):
        tell(f"{repeats:,} held-out rows repeat a link of an earlier part, and are not scored.")
    hidden = _is_held_out(part) | _is_held_out(least[facts])
    return LinkSplit(_targets(part, eligible & (part == least[facts])), hidden)


def _least(values: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's group, and each group's least value."""
    distinct, group = keys.unique(return_inverse=True)
    least = values.new_empty(len(distinct))
    return group, least.scatter_reduce_(0, group, values, "amin", include_self=False)


def _is_held_out(part: Tensor) -> Tensor:
    return (part == 1) | (part == 2)


def _targets(part: Tensor, eligible: Tensor) -> dict[Stage, Tensor]:
    return {stage: eligible & (part == number) for number, stage in enumerate(STAGES)}
