"""Helpers that kernels share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zoo.ops.dispatch import Array, inlined

# 2⁶⁴ over the golden ratio, which scatters the numbers that it multiplies.
GOLDEN = -0x61C8864680B583EB
_AHEAD = 6
_FLOATS_PER_CACHE_LINE = 16


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = ir.PointerType(ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every cache level, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.uintp), emit


@inlined
def fetch_ahead(x: Array, col: Array, entry: int) -> None:
    """Start loading the row of `x` that a later entry reads: gathers wait on memory, not sums."""
    if entry + _AHEAD < len(col):
        start = x.ctypes.data + np.uintp(col[entry + _AHEAD]) * np.uintp(x.strides[0])
        for offset in range(0, x.strides[0], 4 * _FLOATS_PER_CACHE_LINE):
            _prefetch(start + np.uintp(offset))


@inlined
def mix64(z: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def draw_below(count: Any, state: Any) -> tuple[Any, Any]:
    """A random number under `count`, which is at most 2³², and the next state."""
    state = np.int64(state) + GOLDEN
    high = mix64(np.uint64(state)) >> np.uint64(32)
    return np.int64(high * np.uint64(count) >> np.uint64(32)), state


@inlined
def first_from(ordered: Array, low: Any, high: Any, value: Any) -> Any:
    """`np.searchsorted` between two places. Numba takes seconds to compile its own."""
    low, high = np.int64(low), np.int64(high)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@inlined
def replace_least(heap: Array, places: Array, value: float, place: int) -> None:
    """In a heap of scores with a place for each, and an infinity after them."""
    at = 0
    while 2 * at + 1 < len(places):
        child = 2 * at + 1 + int(heap[2 * at + 2] < heap[2 * at + 1])
        if heap[child] >= value:
            break
        heap[at], places[at], at = heap[child], places[child], child
    heap[at], places[at] = value, place
