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

from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.tables.cells import TEXT
from zoo.tables.formats import choose
from zoo.tables.identifiers import canonical
from zoo.tables.places import existing, inner_name, suffixes, unpacked
from zoo.tables.reading import parsing

MAX_INDEX = 10_000_000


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


def is_array(path: object) -> bool:
    """A `.mtx` file without its banner is read as the list of edges that it then is."""
    if not isinstance(path, Path):
        return False
    if ".mtx" in suffixes(file := inner_name(path)[0]):
        with parsing(file), unpacked(existing(file)) as stream:
            return stream.read(14).lower() == b"%%matrixmarket"
    return bool({".npy", ".npz"} & suffixes(file))


def is_matrix(path: object) -> bool:
    return is_array(path) or (isinstance(path, Path) and ".json" in suffixes(path))


def read_array(path: Path) -> Any:
    """NumPy's or SciPy's. Of several in a `.npz`, the one after a `#`, or else `data`."""
    file, inner = inner_name(path)
    with parsing(file), unpacked(existing(file)) as stream:
        if ".mtx" in suffixes(file):
            return scipy.io.mmread(stream, spmatrix=False)
        values = np.load(stream, allow_pickle=False)
        if isinstance(values, np.ndarray):
            return values
        if {"format", "shape"} <= {*values.files}:
            stream.seek(0)
            return scipy.sparse.load_npz(stream)
        return values[
            choose(file, inner or ("data" if "data" in values else None), values, "array")
        ]


def read_matrix(path: Path) -> Matrix:
    with parsing(path):
        if ".json" in suffixes(path):
            with unpacked(existing(path)) as stream:
                return _from_map(path.name, json.load(stream, object_pairs_hook=tuple))
        return as_matrix(path.name, read_array(path))


def as_matrix(name: str, values: Any) -> Matrix:
    sparse = scipy.sparse.issparse(values)
    values = (scipy.sparse.csr_array if sparse else np.asarray)(values, dtype=np.float32)
    if values.ndim != 2:
        raise UserError(f"{name} has the shape {values.shape}; a matrix is needed.")
    if count := int((~np.isfinite(values.data if sparse else values)).sum()):
        raise UserError(f"{name} holds {count:,} NaN or infinite values. Replace them.")
    return Matrix(name, values)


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
    return Matrix(name, values, canonical(pa.array([key.strip() for key, _ in pairs], TEXT)))


def _are_indices(value: object) -> bool:
    return isinstance(value, list) and all(type(i) is int and 0 <= i <= MAX_INDEX for i in value)
