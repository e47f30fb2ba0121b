"""Helpers that kernels share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zoo.ops.dispatch import Array, inlined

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
