"""Features that come ready-made: a matrix file, or a JSON map from id to active indices."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse

from zoo.data.ids import TEXT
from zoo.data.tables.reading import DAMAGED, existing, unpacked
from zoo.errors import UserError, some
from zoo.notices import tell

MAX_INDEX = 10_000_000
_SUFFIXES = {".json", ".npy", ".npz", ".mtx"}


@dataclass(frozen=True)
class Matrix:
    """Rows of features, and their ids if the file has them."""

    name: str
    values: Any
    ids: pa.Array | None = None

    def at_width(self, width: int) -> Any:
        """A map's width is only that of its highest index, so it may differ from training's."""
        if self.values.shape[1] == width:
            return self.values
        if self.ids is None:
            raise UserError(
                f"{self.name} has {self.values.shape[1]} columns; training had {width}."
            )
        if unseen := self.values[:, width:].nnz:
            tell(f"{self.name}: left out {unseen:,} indices beyond the {width:,} of training.")
        values = self.values[:, :width]
        values.resize(values.shape[0], width)
        return values


def is_matrix(path: object) -> bool:
    return isinstance(path, Path) and bool(_SUFFIXES & {s.lower() for s in path.suffixes[-2:]})


def read_matrix(path: Path) -> Matrix:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        with unpacked(existing(path)) as stream:
            if ".json" in suffixes:
                return _from_map(path.name, json.load(stream, object_pairs_hook=tuple))
            if ".npy" in suffixes:
                values = np.load(stream, allow_pickle=False)
            elif ".npz" in suffixes:
                values = scipy.sparse.load_npz(stream)
            else:
                values = scipy.io.mmread(stream, spmatrix=False)
        sparse = scipy.sparse.issparse(values)
        values = (scipy.sparse.csr_array if sparse else np.asarray)(values, dtype=np.float32)
    except DAMAGED as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    if values.ndim != 2:
        raise UserError(f"{path} has the shape {values.shape}; a matrix is needed.")
    if count := int((~np.isfinite(values.data if sparse else values)).sum()):
        raise UserError(f"{path} holds {count:,} NaN or infinite values. Replace them.")
    return Matrix(path.name, values)


def _from_map(name: str, pairs: Any) -> Matrix:
    if not isinstance(pairs, tuple) or not pairs:
        raise UserError(f'{name} must map each id to its active indices: {{"a": [0, 7], ...}}')
    wrong = [key for key, indices in pairs if not _are_indices(indices)]
    if wrong:
        raise UserError(
            f"{name}: {len(wrong):,} ids have something other than a list of whole numbers from 0 "
            f"to {MAX_INDEX:,}: {some(wrong)}."
        )
    columns = np.fromiter(itertools.chain.from_iterable(indices for _, indices in pairs), np.int32)
    starts = np.cumsum([0, *(len(indices) for _, indices in pairs)])
    shape = (len(pairs), int(columns.max(initial=0)) + 1)
    values = scipy.sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape)
    values.sum_duplicates()
    values.data[:] = 1
    return Matrix(name, values, pa.array([key.strip() for key, _ in pairs], TEXT))


def _are_indices(value: object) -> bool:
    return isinstance(value, list) and all(type(i) is int and 0 <= i <= MAX_INDEX for i in value)
