"""Node features from a small graph's edges. None depends on any other graph."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo import ops
from zoo.errors import UserError
from zoo.graph import Graph, simple_pattern
from zoo.ops import SparseMatrix

SetStructure = Literal["degree", "cycles"]

MAX_CYCLE_NODES = 5_000
_DEGREES, _STEPS = 8, 12
_VALUES_AT_ONCE = 1 << 22


def structure_features(graph: Graph, sizes: Tensor, name: SetStructure) -> Tensor:
    pattern = graph.derived(simple_pattern)
    degree = pattern.rowptr.diff()
    if name == "degree":
        small = F.one_hot(degree.long().clamp(max=_DEGREES), _DEGREES + 1)
        return torch.cat([small, degree.log1p()[:, None]], 1)
    if (largest := int(sizes.max())) > MAX_CYCLE_NODES:
        raise UserError(f"cycles takes graphs of up to {MAX_CYCLE_NODES:,} nodes, not {largest:,}.")
    return _returns(SparseMatrix(pattern, 1 / degree[pattern.row]), sizes)


def _returns(walk: SparseMatrix, sizes: Tensor) -> Tensor:
    """The chance that a walk is back at its start after 2, 3, ... steps (Dwivedi et al., 2022).

    The k-th nodes of all graphs walk in one column, since they can never meet.
    """
    owner = torch.repeat_interleave(sizes)
    place = torch.arange(len(owner)) - (sizes.cumsum(0) - sizes)[owner]
    out, first = torch.zeros(len(owner), _STEPS - 1), 0
    while len(nodes := (sizes[owner] > first).nonzero()[:, 0]):
        rows, width = walk[nodes], min(max(_VALUES_AT_ONCE // len(nodes), 1), 32)
        col = torch.searchsorted(nodes, rows.pattern.col).int()
        matrix = SparseMatrix(ops.Pattern(rows.pattern.rowptr, col, len(nodes)), rows.values)
        column = place[nodes] - first
        walking = ((column >= 0) & (column < width)).nonzero()[:, 0]
        starts = (walking, column[walking])
        chances = ops.spmm(
            matrix, torch.zeros(len(nodes), width).index_put_(starts, torch.ones(()))
        )
        for step in range(_STEPS - 1):
            chances = ops.spmm(matrix, chances)
            out[nodes[walking], step] = chances[starts]
        first += width
    return out
