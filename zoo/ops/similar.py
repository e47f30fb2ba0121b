"""Each row's most similar rows: exactly among few, and within nearby cells among many."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.aggregate import row_products, times
from zoo.ops.decoding import nearest
from zoo.ops.ranking import top_k
from zoo.ops.sparse import Features, dense, unit_rows

EXACT_UP_TO = 50_000
# The search is widened until it does this well on a sample, which leaves a margin over 0.95.
_RECALL, _SAMPLE = 0.97, 1000
_WIDTH, _PAIRS_AT_ONCE = 128, 1 << 21


def most_similar(x: Features, k: int) -> Tensor:
    """For each row, the `k` others of highest positive cosine, in order and padded with -1."""
    x, own = unit_rows(x, 2), torch.arange(x.shape[0])[:, None]
    scores, found = nearest(x, x, k + 1) if len(own) <= EXACT_UP_TO else _approximate(x, k + 1)
    scores, place = scores.masked_fill(found == own, 0).topk(min(k, len(own)))
    found = found.gather(1, place).masked_fill(scores <= 0, -1)
    return F.pad(found, (0, k - found.size(1)), value=-1)


def _approximate(x: Features, k: int) -> tuple[Tensor, Tensor]:
    count, generator = x.shape[0], torch.Generator().manual_seed(0)
    is_narrow = isinstance(x, Tensor) and x.size(1) <= 4 * _WIDTH
    points = dense(x) if is_narrow else F.normalize(times(x, leading_directions(x, _WIDTH)))
    cells = _Cells(points, min(int(2 * math.sqrt(count)), count // 40), generator)

    def search(rows: Tensor, probes: int) -> tuple[Tensor, Tensor]:
        if is_narrow:
            return cells.search(rows, probes, k)
        # Reduced vectors only propose; the full ones decide.
        found = cells.search(rows, probes, listed := k * (1 + probes // 2))[1]
        scores = _products(x, rows.repeat_interleave(listed), found.flatten().clamp(min=0))
        scores, place = scores.view_as(found).masked_fill(found < 0, 0).topk(k)
        return scores, found.gather(1, place)

    sample, probes = torch.randperm(count, generator=generator)[:_SAMPLE], 4
    # By score, so that any of several equal rows is right. The first is the row itself.
    least = nearest(x[sample], x, k)[0][:, -1:] - 1e-5
    while (search(sample, probes)[0][:, 1:] >= least).float().mean() < _RECALL:
        probes *= 2
        if probes > len(cells.members) // 8:
            # These rows form no clusters, so comparing them all is as quick.
            return nearest(x, x, k)
    scores, found = torch.empty(count, k), torch.empty(count, k, dtype=torch.long)
    # The rows of one cell search much the same others, which makes for large products.
    for rows in torch.cat(cells.members).split(max(_PAIRS_AT_ONCE // (k * probes), 256)):
        scores[rows], found[rows] = search(rows, probes)
    return scores, found


class _Cells:
    """An inverted file: unit vectors, grouped around the centres of a spherical k-means."""

    def __init__(self, points: Tensor, count: int, generator: torch.Generator) -> None:
        sample = points[torch.randperm(len(points), generator=generator)[: 64 * count]]
        centres = sample[:count]
        for _ in range(10):
            owners = nearest(sample, centres, 1)[1][:, 0]
            centres = F.normalize((1e-6 * centres).index_add_(0, owners, sample))
        self.points, self.centres, owners = points, centres, nearest(points, centres, 1)[1][:, 0]
        self.members = owners.argsort().split(owners.bincount(minlength=count).tolist())

    def search(self, rows: Tensor, probes: int, k: int) -> tuple[Tensor, Tensor]:
        """As `nearest`, within so many of each row's nearest cells. Padded with 0 and -1."""
        queries = self.points[rows]
        probed = nearest(queries, self.centres, probes)[1].flatten()
        scores, found = torch.zeros(len(probed), k), torch.full((len(probed), k), -1)
        askers = probed.argsort().split(probed.bincount(minlength=len(self.centres)).tolist())
        for places, members in zip(askers, self.members, strict=True):
            if len(places) and len(members):
                best, which = top_k(queries[places // probes] @ self.points[members].T, k)
                scores[places, : best.size(1)], found[places, : best.size(1)] = best, members[which]
        best, place = top_k(scores.view(len(rows), -1), k)
        return best, found.view(len(rows), -1).gather(1, place)


def leading_directions(x: Features, count: int) -> Tensor:
    """`[columns, count]`: the first right singular vectors, by subspace iteration."""
    basis = torch.randn(x.shape[-1], count, generator=torch.Generator().manual_seed(0))
    x = x.flatten(0, -2) if isinstance(x, Tensor) else x
    basis = basis.to((x if isinstance(x, Tensor) else x.values).device)
    with torch.autocast(basis.device.type, enabled=False):
        for _ in range(4):
            basis = torch.linalg.qr(times(x.T, times(x, basis))).Q
        rows = times(x, basis)
        turned: Tensor = basis @ torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)
    return turned


def _products(x: Features, rows: Tensor, others: Tensor) -> Tensor:
    if isinstance(x, Tensor):
        return row_products(x, x, rows, others)
    parts = zip(rows.split(1 << 17), others.split(1 << 17), strict=True)
    sums = [x[first].to_scipy().multiply(x[second].to_scipy()).sum(1) for first, second in parts]
    return torch.cat([*map(torch.from_numpy, sums)])
