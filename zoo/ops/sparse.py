"""Compressed sparse rows, with the transpose kept."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import scipy.sparse
import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.ops.dispatch import Array, Kernel, has_kernel, lasting
from zoo.ops.transfer import Sendable, on_host, send

MAX_ENTRIES = 2**31 - 1


class Pattern(Sendable):
    """Which entries of a matrix exist. Entries may repeat, and keep their order within a row."""

    def __init__(self, rowptr: Tensor, col: Tensor, num_cols: int) -> None:
        self.rowptr = rowptr
        self.col = col
        self.shape = (len(rowptr) - 1, num_cols)
        self._copies: dict[torch.device, Pattern] = {}

    @staticmethod
    def sort(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The pattern of these entries, and the position that each of its entries came from."""
        if has_kernel(row):
            rowptr = _offsets(torch.bincount(row, minlength=shape[0]))
            order = torch.empty(len(row), dtype=torch.int32)
            _place(row.int(), rowptr.clone(), order, work=0)
        else:
            _refuse_too_many(len(row))
            # Counting would make the host wait for the largest row.
            ordered, order = torch.sort(row.int(), stable=True)
            rows = torch.arange(shape[0] + 1, dtype=torch.int32, device=row.device)
            rowptr, order = torch.searchsorted(ordered, rows, out_int32=True), order.int()
        return Pattern(rowptr, col.int().index_select(0, order), shape[1]), order

    @staticmethod
    def of_counts(counts: Tensor, col: Tensor, num_cols: int) -> "Pattern":
        """From how many entries each row has."""
        return Pattern(_offsets(counts), col, num_cols)

    def sent(self, device: torch.device) -> "Pattern":
        if not self.col.is_cpu:
            return self
        if device not in self._copies:
            self._copies[device] = Pattern(*send((self.rowptr, self.col), device), self.shape[1])
        return self._copies[device]

    def __getitem__(self, rows: Tensor) -> "Pattern":
        entries, rowptr = self.entries_of(rows)
        return Pattern(rowptr, self.col[entries], self.shape[1])

    @cached_property
    def row(self) -> Tensor:
        with lasting():
            return torch.repeat_interleave(self.rowptr.diff(), output_size=len(self.col))

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        with lasting():
            return Pattern.sort(self.col, self.row, (self.shape[1], self.shape[0]))

    @cached_property
    def own_entries(self) -> "Pattern":
        """The same rows, with a column for each entry."""
        with lasting():
            entries = torch.arange(len(self.col), dtype=torch.int32, device=self.col.device)
        return Pattern(self.rowptr, entries, len(entries))

    def entries_of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The positions of these rows' entries, row after row, and where each row starts.

        Rows that are given on the host are looked up there.
        """
        borders = on_host(self.rowptr) if rows.is_cpu else self.rowptr
        starts = borders[rows]
        counts = borders[rows + 1] - starts
        rowptr = _offsets(counts)
        shift = torch.repeat_interleave(starts - rowptr[:-1], counts)
        return send((shift + torch.arange(len(shift), device=rows.device), rowptr), self.col.device)


class SparseMatrix(Sendable):
    """A pattern with a value for each entry. Treat it as immutable."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern = pattern
        self.values = values
        self.shape = pattern.shape
        self._corners: dict[tuple[int, int], SparseMatrix] = {}
        self._copies: dict[torch.device, SparseMatrix] = {}

    @staticmethod
    def from_entries(
        row: Tensor, col: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> "SparseMatrix":
        pattern, order = Pattern.sort(row, col, shape)
        return SparseMatrix(pattern, values.index_select(0, order))

    @staticmethod
    def of_means(row: Tensor, col: Tensor, shape: tuple[int, int]) -> "SparseMatrix":
        """The matrix that averages over each row's distinct columns."""
        keys = (row * shape[1] + col).unique()
        row = keys // shape[1]
        return SparseMatrix.from_entries(row, keys % shape[1], 1 / row.bincount()[row], shape)

    @staticmethod
    def from_tensor(x: Tensor) -> "SparseMatrix":
        entries = x.to_sparse_coo().coalesce()
        row, col = entries.indices()
        return SparseMatrix.from_entries(row, col, entries.values(), (x.size(0), x.size(1)))

    @staticmethod
    def from_scipy(matrix: Any) -> "SparseMatrix":
        matrix = scipy.sparse.csr_array(matrix, dtype="float32")
        rowptr, col = (
            _offsets(torch.from_numpy(matrix.indptr).diff()),
            torch.from_numpy(matrix.indices),
        )
        return SparseMatrix(
            Pattern(rowptr, col.int(), matrix.shape[1]), torch.from_numpy(matrix.data)
        )

    def sent(self, device: torch.device) -> "SparseMatrix":
        if not self.values.is_cpu:
            return self
        if device not in self._copies:
            self._copies[device] = SparseMatrix(*send((self.pattern, self.values), device))
        return self._copies[device]

    def to_scipy(self) -> Any:
        arrays = [x.detach().numpy() for x in (self.values, self.pattern.col, self.pattern.rowptr)]
        return scipy.sparse.csr_array(tuple(arrays), shape=self.shape, copy=True)

    @cached_property
    def T(self) -> "SparseMatrix":
        pattern, order = self.pattern.transposed
        with lasting(self.values):
            return SparseMatrix(pattern, self.values.index_select(0, order))

    def with_values(self, values: Tensor) -> "SparseMatrix":
        return SparseMatrix(self.pattern, values)

    def corner(self, rows: int, cols: int) -> "SparseMatrix":
        """The first rows, whose entries must all lie in the first columns. It shares storage."""
        if (rows, cols) == self.shape:
            return self
        if (rows, cols) not in self._corners:
            end = int(on_host(self.pattern.rowptr)[rows])
            pattern = Pattern(self.pattern.rowptr[: rows + 1], self.pattern.col[:end], cols)
            with lasting(self.values):
                self._corners[rows, cols] = SparseMatrix(pattern, self.values[:end])
        return self._corners[rows, cols]

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        entries, rowptr = self.pattern.entries_of(rows)
        pattern = Pattern(rowptr, self.pattern.col[entries], self.shape[1])
        return SparseMatrix(pattern, self.values[entries])

    def row_sums(self) -> Tensor:
        return self.values.new_zeros(self.shape[0]).index_add(0, self.pattern.row, self.values)

    def scale_rows(self, factors: Tensor) -> "SparseMatrix":
        return self.with_values(self.values * factors.index_select(0, self.pattern.row))

    def scale_both(self, factors: Tensor) -> "SparseMatrix":
        """F A F, for the diagonal matrix F of these factors."""
        by_column = self.values * factors.index_select(0, self.pattern.col)
        return self.with_values(by_column).scale_rows(factors)

    def to_dense(self) -> Tensor:
        entries = (self.pattern.row, self.pattern.col)
        return self.values.new_zeros(self.shape).index_put_(entries, self.values, accumulate=True)

    def apply(self, function: Callable[[Tensor], Tensor]) -> "SparseMatrix":
        """The same matrix with its tensors moved or copied by `function`."""
        pattern = Pattern(function(self.pattern.rowptr), function(self.pattern.col), self.shape[1])
        return SparseMatrix(pattern, function(self.values))


Features = Tensor | SparseMatrix


def dense(x: Features) -> Tensor:
    return x.to_dense() if isinstance(x, SparseMatrix) else x


def first_rows(x: Features, rows: int) -> Features:
    if isinstance(x, SparseMatrix):
        return x.corner(rows, x.shape[1])
    # A slice, even a whole one, costs a copy in the backward pass.
    return x if rows == len(x) else x[:rows]


def rows_of[F: Features](x: F, rows: Tensor) -> F:
    """`x[rows]` on any device, for rows that are given on the host."""
    found: Any = x[send(rows, x.device)] if isinstance(x, Tensor) else x[rows]
    return cast(F, found)


def unit_rows(x: Features, p: int) -> Features:
    if isinstance(x, Tensor):
        return torch.nn.functional.normalize(x, p)
    norms = x.with_values(x.values.abs() ** p).row_sums() ** (1 / p)
    return x.scale_rows(1 / norms.clamp(min=1e-12))


@Kernel
def _place(row: Array, next_free: Array, order: Array) -> None:
    """A counting sort, which on a small batch is ten times as fast as torch's."""
    for entry in range(len(row)):
        order[next_free[row[entry]]] = entry
        next_free[row[entry]] += 1


def _offsets(counts: Tensor) -> Tensor:
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    _refuse_too_many(int(offsets[-1]))
    return offsets.int()


def _refuse_too_many(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise UserError(f"A graph or a feature matrix can hold at most {MAX_ENTRIES:,} entries.")
