"""Where a score stands among others."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops.dispatch import Array, Kernel, has_kernel, in_parts
from zoo.ops.intrinsics import replace_least
from zoo.ops.transfer import precise

# Below so many scores, the kernel would not repay its compilation.
_LEAST_SCORES = 1 << 20
_BLOCK = 64


def count_above(scores: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """How many of `scores[rows[i]]` are above `values[i]`. A tie counts as a half."""
    if has_kernel(scores):
        halves = torch.empty_like(rows)
        _count_halves(scores.float(), rows, values.float(), halves, work=len(rows) * scores.size(1))
        return halves.double() / 2
    # No more rows are copied at once than there are.
    chunks = zip(rows.split(len(scores)), values[:, None].split(len(scores)), strict=True)
    counts = [(scores[own] > x).sum(1) + (scores[own] >= x).sum(1) for own, x in chunks]
    return precise(torch.cat(counts)) / 2


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, for a matrix with no NaN. A narrower one gives all its columns."""
    k = min(k, scores.size(1))
    if not (has_kernel(scores) and scores.numel() >= _LEAST_SCORES and k):
        return scores.topk(k)
    wide, found = scores.float(), torch.empty(len(scores), k, dtype=torch.long)
    in_parts(lambda part: _select(wide[part], found[part], work=0), len(found), least=16)
    best, order = scores.gather(1, found).sort(descending=True)
    return best, found.gather(1, order)


@Kernel
def _select(scores: Array, found: Array) -> None:
    """Keeps a heap of each row's best, and skips the blocks in which none beats its least."""
    k, width = found.shape[1], scores.shape[1]
    heap = np.empty(k + 1, np.float32)
    for i in range(len(scores)):
        heap[:k], heap[k], places = -np.inf, np.inf, found[i]
        for start in range(0, width, _BLOCK):
            block, beats = scores[i, start : start + _BLOCK], False
            for j in range(len(block)):
                beats |= block[j] > heap[0]
            for j in range(len(block) if beats else 0):
                if block[j] > heap[0]:
                    replace_least(heap, places, block[j], start + j)
        # Columns of minus infinity fill the places that are left.
        column = 0
        for at in range(k):
            if heap[at] == -np.inf:
                while scores[i, column] > -np.inf:
                    column += 1
                places[at], column = column, column + 1


@Kernel
def _count_halves(scores: Array, rows: Array, values: Array, out: Array) -> None:
    for i in prange(len(rows)):
        row, value, halves = scores[rows[i]], values[i], 0
        for k in range(len(row)):
            halves += int(row[k] > value) + int(row[k] >= value)
        out[i] = halves
