"""Where a score stands among others."""

import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel


def count_above(scores: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """How many of `scores[rows[i]]` are above `values[i]`. A tie counts as a half."""
    if has_kernel(scores):
        halves = torch.empty_like(rows)
        _count_halves(scores.float(), rows, values.float(), halves, work=len(rows) * scores.size(1))
        return halves.double() / 2
    # No more rows are copied at once than there are.
    chunks = zip(rows.split(len(scores)), values[:, None].split(len(scores)), strict=True)
    counts = [(scores[own] > x).sum(1) + (scores[own] >= x).sum(1) for own, x in chunks]
    return torch.cat(counts).double() / 2


@Kernel
def _count_halves(scores: Array, rows: Array, values: Array, out: Array) -> None:
    for i in prange(len(rows)):
        row, value, halves = scores[rows[i]], values[i], 0
        for k in range(len(row)):
            halves += int(row[k] > value) + int(row[k] >= value)
        out[i] = halves
