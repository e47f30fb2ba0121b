# mypy: ignore-errors
"""Triton's kernels. A row of `x` has HEADS runs of SPAN channels. Offsets are in 64 bits."""

import triton
import triton.language as tl


@triton.jit
def sum_rows(
    rowptr, col, weights, keep, x, pieces, piece_logs, out, logs, width, PIECE: tl.constexpr,
    SOFTMAX: tl.constexpr, HEADS: tl.constexpr, SPAN: tl.constexpr, ENTRIES: tl.constexpr,
    CHANNELS: tl.constexpr,
):  # fmt: skip
    """A program takes a row's first entries itself, and a long row's others from `pieces`."""
    row = tl.program_id(0).to(tl.int64)
    k, head, state = _begin(HEADS, SPAN, CHANNELS)
    start, end = tl.load(rowptr + row).to(tl.int64), tl.load(rowptr + row + 1).to(tl.int64)
    cut = end if pieces is None else tl.minimum(end, (tl.cdiv(start, PIECE) + 1) * PIECE)
    state = _add(state, start, cut, col, weights, keep, x, k, head, width, SOFTMAX, HEADS, ENTRIES)
    if pieces is not None:
        first, last = tl.cdiv(cut, PIECE), tl.cdiv(end, PIECE)
        state = _add(
            state, first, last, None, piece_logs, None, pieces, k, head, width, SOFTMAX, HEADS,
            ENTRIES,
        )  # fmt: skip
    _store(state, out, logs, row, k, head, width, SOFTMAX, HEADS)


@triton.jit(do_not_specialize=["rows"])
def sum_pieces(
    rowptr, col, weights, keep, x, out, logs, rows, width, PIECE: tl.constexpr,
    SOFTMAX: tl.constexpr, HEADS: tl.constexpr, SPAN: tl.constexpr, ENTRIES: tl.constexpr,
    CHANNELS: tl.constexpr,
):  # fmt: skip
    """A piece starts at a multiple of PIECE, unless its row began less than that much earlier."""
    piece = tl.program_id(0).to(tl.int64)
    start, row, beyond = piece * PIECE, rows * 0, rows
    while beyond - row > 1:
        middle = row + (beyond - row) // 2
        has_begun = tl.load(rowptr + middle) <= start
        row, beyond = tl.where(has_begun, middle, row), tl.where(has_begun, beyond, middle)
    if start - tl.load(rowptr + row) >= PIECE:
        k, head, state = _begin(HEADS, SPAN, CHANNELS)
        end = tl.minimum(start + PIECE, tl.load(rowptr + row + 1))
        state = _add(
            state, start, end, col, weights, keep, x, k, head, width, SOFTMAX, HEADS, ENTRIES
        )
        _store(state, out, logs, piece, k, head, width, SOFTMAX, HEADS)


@triton.jit
def _begin(HEADS: tl.constexpr, SPAN: tl.constexpr, CHANNELS: tl.constexpr):
    """A program's channels, their heads, and an empty sum with its highest score and its mass."""
    k = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    head = tl.zeros((1,), tl.int32) if HEADS == 1 else tl.minimum(k // SPAN, HEADS - 1)
    mass = tl.zeros(head.shape, tl.float32)
    return k, head, (tl.zeros((CHANNELS,), tl.float32), mass - 3e38, mass)


@triton.jit
def _add(
    state, start, end, col, weights, keep, x, k, head, width,
    SOFTMAX: tl.constexpr, HEADS: tl.constexpr, ENTRIES: tl.constexpr,
):  # fmt: skip
    """In a softmax, the sums so far are scaled down whenever a higher score is met."""
    total, top, mass = state
    for first in range(start, end, ENTRIES):
        e = tl.arange(0, ENTRIES).to(tl.int64) + first
        real, places = (e < end)[:, None], e[:, None] * HEADS + head[None, :]
        j = e if col is None else tl.load(col + e, e < end, 0).to(tl.int64)
        heard = _rows(x, j, e < end, k, width)
        if SOFTMAX:
            score = tl.load(weights + places, real, float("-inf"))
            higher = tl.maximum(top, tl.max(score, 0))
            weight, shrink = tl.exp(score - higher[None, :]), tl.exp(top - higher)
            total, top, mass = total * shrink, higher, mass * shrink + tl.sum(weight, 0)
            heard *= weight
        elif weights is not None:
            heard *= tl.load(weights + places, real, 0).to(tl.float32)
        if keep is not None:
            heard *= tl.load(keep + places, real, 0)
        total += tl.sum(heard, 0)
    return total, top, mass


@triton.jit
def _store(state, out, logs, row, k, head, width, SOFTMAX: tl.constexpr, HEADS: tl.constexpr):
    total, top, mass = state
    if SOFTMAX:
        mass = tl.where(mass == 0, 1.0, mass)
        total /= mass
        tl.store(logs + row * HEADS + head, top + tl.log(mass))
    tl.store(out + row * width + k, total, k < width)


@triton.jit(do_not_specialize=["count"])
def head_products(
    rows, others, a, b, out, count, width,
    HEADS: tl.constexpr, ENTRIES: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    place = tl.program_id(0).to(tl.int64) * ENTRIES + tl.arange(0, ENTRIES)
    e, head = place // HEADS, place % HEADS
    i = tl.load(rows + e, e < count, 0).to(tl.int64) * HEADS + head
    j = tl.load(others + e, e < count, 0).to(tl.int64) * HEADS + head
    total = tl.zeros((ENTRIES,), tl.float32)
    for start in range(0, width, CHANNELS):
        k = start + tl.arange(0, CHANNELS)
        total += tl.sum(_rows(a, i, e < count, k, width) * _rows(b, j, e < count, k, width), 1)
    tl.store(out + place, total, e < count)


@triton.jit(do_not_specialize=["seed"])
def drop(x, out, count, seed: tl.int64, p, RELU: tl.constexpr, BLOCK: tl.constexpr):
    """One draw gives four numbers, for four neighbouring values."""
    block = tl.program_id(0).to(tl.int64)
    a, b, c, d = tl.rand4x(seed, block * (BLOCK // 4) + tl.arange(0, BLOCK // 4))
    draws = tl.reshape(tl.join(tl.join(a, b), tl.join(c, d)), (BLOCK,))
    place = block * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + place, place < count).to(tl.float32)
    if RELU:
        value = tl.where(value < 0, 0.0, value)
    tl.store(out + place, value * tl.where(draws >= p, 1 / (1 - p), 0.0), place < count)


@triton.jit
def pass_positive(grad, gate, out, count, scale, BLOCK: tl.constexpr):
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    factor = tl.where(tl.load(gate + place, place < count).to(tl.float32) > 0, scale, 0.0)
    tl.store(
        out + place, tl.load(grad + place, place < count).to(tl.float32) * factor, place < count
    )


@triton.jit
def segment_products(
    borders, x, weights, out, relation_stride, inner_stride, outer_stride,
    INNER: tl.constexpr, OUTER: tl.constexpr, TILE: tl.constexpr, SHARERS: tl.constexpr,
):  # fmt: skip
    own = borders + 3 * tl.program_id(0)
    matrix, stop = weights + tl.load(own) * relation_stride, tl.load(own + 2)
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)
    for start in range(tl.load(own + 1) + tl.program_id(2) * TILE, stop, SHARERS * TILE):
        i = tl.arange(0, TILE).to(tl.int64) + start
        total = tl.zeros((TILE, TILE), tl.float32)
        for first in range(0, INNER, TILE):
            k = first + tl.arange(0, TILE)
            places = matrix + k[:, None] * inner_stride + n[None, :] * outer_stride
            factor = tl.load(places, (k < INNER)[:, None] & (n < OUTER)[None, :], 0)
            total += tl.dot(_rows(x, i, i < stop, k, INNER), factor, input_precision="ieee")
        inside = (i < stop)[:, None] & (n < OUTER)[None, :]
        tl.store(out + i[:, None] * OUTER + n[None, :], total, inside)


@triton.jit
def add_segment_outers(
    borders, x, y, out, INNER: tl.constexpr, OUTER: tl.constexpr, TILE: tl.constexpr
):
    own = borders + 3 * tl.program_id(0)
    k = tl.program_id(1) * TILE + tl.arange(0, TILE)
    n = tl.program_id(2) * TILE + tl.arange(0, TILE)
    places = out + (tl.load(own) * INNER + k[:, None]) * OUTER + n[None, :]
    inside, stop = (k < INNER)[:, None] & (n < OUTER)[None, :], tl.load(own + 2)
    total = tl.load(places, inside, 0)
    for start in range(tl.load(own + 1), stop, TILE):
        i = tl.arange(0, TILE).to(tl.int64) + start
        left, right = _rows(x, i, i < stop, k, INNER), _rows(y, i, i < stop, n, OUTER)
        total += tl.dot(tl.trans(left), right, input_precision="ieee")
    tl.store(places, total, inside)


@triton.jit
def _rows(x, rows, real, k, width):
    """Channels `k` of these rows, with zeros for those that are not real."""
    inside = real[:, None] & (k < width)[None, :]
    return tl.load(x + rows[:, None] * width + k[None, :], inside, 0).to(tl.float32)
