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
_DEGREES, _STEPS = 62, 12
_NODES_AT_ONCE, _WALKS_AT_ONCE = 1 << 15, 32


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
    owner, starts = torch.repeat_interleave(sizes), sizes.cumsum(0) - sizes
    place, out = torch.arange(len(owner)) - starts[owner], torch.zeros(len(owner), _STEPS - 1)
    blocks = (starts[owner] // _NODES_AT_ONCE).unique_consecutive(return_counts=True)[1]
    for nodes in torch.arange(len(owner)).split(blocks.tolist()):
        first = 0
        while len(nodes := nodes[sizes[owner[nodes]] > first]):
            rows, column = walk[nodes], place[nodes] - first
            col = torch.searchsorted(nodes, rows.pattern.col).int()
            matrix = SparseMatrix(ops.Pattern(rows.pattern.rowptr, col, len(nodes)), rows.values)
            walking = ((column >= 0) & (column < _WALKS_AT_ONCE)).nonzero()[:, 0]
            chances = torch.zeros(len(nodes), _WALKS_AT_ONCE)
            chances[walking, column[walking]] = 1
            chances = ops.spmm(matrix, chances)
            for step in range(_STEPS - 1):
                chances = ops.spmm(matrix, chances)
                out[nodes[walking], step] = chances[walking, column[walking]]
            first += _WALKS_AT_ONCE
    return out
