"""Random walks."""

import torch
from torch import Tensor

from zoo.ops.pairs import contains
from zoo.ops.sparse import SparseMatrix


class Walker:
    """Walks along a matrix's rows, choosing each entry in proportion to its value.

    Args:
        matrix: With sorted columns in each row.
        generator: The source of chance.
        p: node2vec's return parameter: a high one avoids stepping back.
        q: Its in-out parameter: a low one leads away from the previous node's neighbours.
    """

    def __init__(
        self, matrix: SparseMatrix, generator: torch.Generator, p: float = 1.0, q: float = 1.0
    ) -> None:
        self.pattern, self.generator, self.p, self.q = matrix.pattern, generator, p, q
        self.uniform = bool((matrix.values == matrix.values[:1]).all())
        self.cumulative = torch.nn.functional.pad(matrix.values.double().cumsum(0), (1, 0))
        if q != 1:
            self.entries = self.pattern.row.long() * matrix.shape[1] + self.pattern.col

    def walks(self, starts: Tensor, length: int) -> Tensor:
        """`[starts, length]`. Every node that is reached must have an entry in its row."""
        path = [starts, self._step(starts)]
        while len(path) < length:
            plain = self.p == self.q == 1
            path.append(self._step(path[-1]) if plain else self._biased_step(*path[-2:]))
        return torch.stack(path[:length], 1)

    def _draw(self, count: int) -> Tensor:
        return torch.rand(count, generator=self.generator, dtype=torch.float64)

    def _step(self, nodes: Tensor) -> Tensor:
        start, end = self.pattern.rowptr[nodes].long(), self.pattern.rowptr[nodes + 1].long()
        if self.uniform:
            entry = start + (self._draw(len(nodes)) * (end - start)).long()
        else:
            point = self.cumulative[start].lerp(self.cumulative[end], self._draw(len(nodes)))
            entry = torch.searchsorted(self.cumulative, point, right=True) - 1
        return self.pattern.col[entry.clamp(start, end - 1)].long()

    def _biased_step(self, previous: Tensor, nodes: Tensor) -> Tensor:
        """By rejection, which needs no table for each pair of nodes."""
        chosen, pending = torch.empty_like(nodes), torch.arange(len(nodes))
        while len(pending):
            chosen[pending] = proposed = self._step(nodes[pending])
            before, weight = previous[pending], torch.ones(len(pending))
            if self.q != 1:
                wanted = before * self.pattern.shape[1] + proposed
                weight[~contains(self.entries, wanted)] = 1 / self.q
            weight[proposed == before] = 1 / self.p
            pending = pending[self._draw(len(pending)) * max(1, 1 / self.p, 1 / self.q) >= weight]
        return chosen
