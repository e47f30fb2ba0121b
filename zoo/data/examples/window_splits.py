"""Divides the steps of a series among the stages, and finds the windows that each can use."""

import torch
from torch import Tensor

from zoo.data.examples import splits
from zoo.data.series import Series
from zoo.data.stages import STAGES
from zoo.errors import UserError


def time_parts(series: Series, val: float, test: float) -> Tensor:
    """0, 1 or 2 for each step. Dated recordings share their borders; others each have their own."""
    time = series.clock
    if not series.dated:
        lengths = series.recording.bincount()
        place = torch.arange(len(series)) - (series.ends - lengths)[series.recording]
        time = place.double() / lengths[series.recording]
    return splits.numbered(splits.time_split(torch.arange(len(time)), time, val, test), len(time))


def recording_parts(
    series: Series, groups: Tensor, val: float, test: float, seed: int, what: str
) -> Tensor:
    """Whole groups, in a random order, with at least one for each stage."""
    distinct, group = groups[series.ends - 1].unique(return_inverse=True)
    if (count := len(distinct)) < len(STAGES):
        raise UserError(
            f"A split by {what} needs three of them, not {count}. Use --data.split time."
        )
    rank = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    tested, validated = (max(round(share * count), 1) for share in (test, val))
    return ((rank < tested + validated).long() + (rank < tested))[group][series.recording]


def window_ends(series: Series, part: Tensor, window: int, ahead: int, stride: int) -> Tensor:
    """The windows that lie in one recording, and whose targets lie in one part.

    A forecast may read steps of an earlier part. A labelled window may not, as it would then
    share most of its input with one of that part.
    """
    ends = torch.arange(window, max(len(series) - ahead + 1, window))
    first, last = ends - window, ends + ahead - 1
    stretch = (part.diff(prepend=part[:1]) != 0).cumsum(0)
    usable = series.recording[first] == series.recording[last]
    usable &= stretch[ends if ahead else first] == stretch[last]
    if ahead and len(ends):
        usable &= part.unfold(0, window, 1)[first].amax(1) <= part[last]
    starts = series.ends - series.recording.bincount()
    return ends[usable & ((first - starts[series.recording[first]]) % stride == 0)]
