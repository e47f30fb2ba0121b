"""A loss on recovered features that suits each column."""

from functools import cached_property

import torch
from torch import Tensor, nn

from zoo import ops
from zoo.models import Linear
from zoo.ops import Features, SparseMatrix
from zoo.ops.dispatch import widened

_MOSTLY_ZERO = 0.5


class Reconstruction(nn.Module):
    """A softmax over the columns that count words or categories; squared error for the others.

    Squared error on sparse counts teaches next to nothing, since zero is nearly always right.
    """

    is_word: Tensor
    shift: Tensor
    spread: Tensor

    def __init__(self, width: int, columns: int) -> None:
        super().__init__()
        self.linear = Linear(width, columns)
        self.register_buffer("is_word", torch.zeros(columns, dtype=torch.bool))
        self.register_buffer("shift", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def fit(self, x: Features) -> None:
        def means(values: Tensor) -> Tensor:
            if isinstance(x, Tensor):
                return values.float().mean(0)
            return (
                self.shift.new_zeros(x.shape[1]).index_add(0, x.pattern.col, values.float())
                / x.shape[0]
            )

        values = x.values if isinstance(x, SparseMatrix) else x
        is_word = (means(values < 0) == 0) & (means(values > 0) < _MOSTLY_ZERO)
        self.is_word.copy_(is_word & (is_word.sum() > 1))
        self.shift.copy_(means(values))
        spread = (means(values.square()) - self.shift.square()).clamp(min=0).sqrt()
        self.spread.copy_(spread.masked_fill(spread < 1e-6, 1))

    @cached_property
    def _word_columns(self) -> Tensor:
        """Read from a device only once."""
        with ops.lasting():
            return self.is_word.cpu().nonzero()[:, 0]

    def forward(self, h: Tensor, x: Features, entries: Tensor | None) -> Tensor:
        """For each row. Of numbers, only `entries` count, if it is given."""
        out, true, words = widened(self.linear(h)), ops.dense(x), self.is_word
        total, columns = out.new_zeros(len(out)), ops.send(self._word_columns, out.device)
        if count := len(columns):
            logits, counts = (x if count == len(words) else x[:, columns] for x in (out, true))
            counts = counts.clamp(min=0)
            shares = counts / counts.sum(1, keepdim=True).clamp(min=1e-12)
            total = total + nn.functional.cross_entropy(logits, shares, reduction="none")
        if count < len(words):
            errors = (out - (true - self.shift) / self.spread).square()
            known = ~words if entries is None else entries & ~words
            total = total + (errors * known / known.sum(-1, keepdim=True).clamp(min=1)).sum(1)
        return total
