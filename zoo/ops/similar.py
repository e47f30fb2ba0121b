"""Each row's most similar rows: exactly among few, and by FAISS among many."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.aggregate import row_products, times
from zoo.ops.decoding import nearest
from zoo.ops.sparse import Features, unit_rows

EXACT_UP_TO = 50_000
# The search is widened until it does this well on a sample, which leaves a margin over 0.95.
_RECALL, _SAMPLE = 0.97, 1000
_WIDTH, _PAIRS_AT_ONCE = 128, 1 << 17


def most_similar(x: Features, k: int) -> Tensor:
    """For each row, the `k` others of highest positive cosine, in order and padded with -1."""
    x, own = unit_rows(x, 2), torch.arange(x.shape[0])[:, None]
    scores, found = nearest(x, x, k + 1) if len(own) <= EXACT_UP_TO else _approximate(x, k + 1)
    scores, place = scores.masked_fill(found == own, 0).topk(min(k, len(own)))
    found = found.gather(1, place).masked_fill(scores <= 0, -1)
    return F.pad(found, (0, k - found.size(1)), value=-1)


def _approximate(x: Features, k: int) -> tuple[Tensor, Tensor]:
    import faiss

    count, generator = x.shape[0], torch.Generator().manual_seed(0)
    is_narrow = isinstance(x, Tensor) and x.size(1) <= 4 * _WIDTH
    points = (
        (
            x
            if isinstance(x, Tensor) and is_narrow
            else F.normalize(times(x, leading_directions(x, _WIDTH)))
        )
        .contiguous()
        .numpy()
    )
    cells, width = min(int(2 * math.sqrt(count)), count // 40), points.shape[1]
    faiss.omp_set_num_threads(torch.get_num_threads())
    index: Any = faiss.index_factory(width, f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = 64
    index.train(points)
    index.add(points)

    def search(rows: Tensor) -> tuple[Tensor, Tensor]:
        # Reduced vectors only propose; the full ones decide.
        listed = k if is_narrow else k * (1 + index.nprobe // 2)
        scores, found = map(torch.from_numpy, index.search(points[rows.numpy()], listed))
        if not is_narrow:
            scores = _products(x, rows.repeat_interleave(listed), found.flatten().clamp(min=0))
        scores, place = scores.view_as(found).masked_fill(found < 0, 0).topk(k)
        return scores, found.gather(1, place)

    sample = torch.randperm(count, generator=generator)[:_SAMPLE]
    # By score, so that any of several equal rows is right. The first is the row itself.
    least = nearest(x[sample], x, k)[0][:, -1:] - 1e-5
    index.nprobe = 4
    while (search(sample)[0][:, 1:] >= least).float().mean() < _RECALL:
        index.nprobe *= 2
        if index.nprobe > cells // 8:
            # These rows form no clusters, so comparing them all is as quick.
            return nearest(x, x, k)
    parts = torch.arange(count).split(max(_PAIRS_AT_ONCE // (k * index.nprobe), 256))
    scores, found = zip(*map(search, parts), strict=True)
    return torch.cat(scores), torch.cat(found)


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
    return torch.from_numpy(x[rows].to_scipy().multiply(x[others].to_scipy()).sum(1))
