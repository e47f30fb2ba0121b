"""Transforms of a whole feature matrix. Their state is tensors and builtins."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from zoo import ops
from zoo.errors import UserError
from zoo.ops import Features, SparseMatrix

Scaling = Literal["l1", "l2", "tfidf", "standard", "minmax"]

# Below this share of non-zeros, the sparse product beats the dense one.
_SPARSE_BELOW = 0.15


def fit_scaling(x: Features, scaling: Scaling | None, svd: int | None) -> dict[str, Any]:
    state: dict[str, Any] = {"width": x.shape[1], "scaling": scaling}
    if scaling == "tfidf":
        matrix = _portable(x)
        holders = torch.from_numpy(np.asarray((matrix != 0).sum(0)).ravel())
        state["idf"] = ((1 + x.shape[0]) / (1 + holders)).log().float()
        x = _reduce(x, state)
    if svd:
        state["components"] = _components(x, svd)
        x = _reduce(x, {"components": state["components"]})
    if scaling == "standard":
        spread, state["shift"] = torch.std_mean(ops.dense(x), dim=0, correction=0)
    elif scaling == "minmax":
        state["shift"], top = ops.dense(x).aminmax(dim=0)
        spread = top - state["shift"]
    else:
        return state
    return state | {"spread": spread.masked_fill(spread == 0, 1)}


def apply_scaling(x: Features, state: dict[str, Any]) -> Features:
    if x.shape[1] != state["width"]:
        raise UserError(
            f"num_node_features: the model was trained on {state['width']}, "
            f"but this data has {x.shape[1]}."
        )
    x = _reduce(x, state)
    if "shift" in state:
        return compact((ops.dense(x) - state["shift"]) / state["spread"])
    x = compact(x)
    return x if state["scaling"] is None else ops.unit_rows(x, 1 if state["scaling"] == "l1" else 2)


def compact(x: Features) -> Features:
    """The matrix in whichever form is faster to multiply."""
    filled = len(x.values) if isinstance(x, SparseMatrix) else int(x.count_nonzero())
    if filled >= _SPARSE_BELOW * x.shape[0] * x.shape[1]:
        return ops.dense(x)
    return x if isinstance(x, SparseMatrix) else SparseMatrix.from_tensor(x)


def side_by_side(*groups: Sequence[Any], sparse_from: int = 0) -> Features | None:
    """One matrix of blocks of columns. Each group has rows and columns of its own.

    With fewer columns than `sparse_from`, it is dense however empty.
    """
    groups = tuple([_portable(block) for block in group] for group in groups)
    blocks = [block for group in groups for block in group]
    if not blocks:
        return None
    form = ops.dense if sum(block.shape[1] for block in blocks) < sparse_from else compact
    if len(groups) == 1 and all(isinstance(block, np.ndarray) for block in blocks):
        return form(torch.from_numpy(np.hstack(blocks, dtype=np.float32)))
    rows = [scipy.sparse.hstack([*_as_sparse(group)], "csr") for group in groups]
    return form(SparseMatrix.from_scipy(scipy.sparse.block_diag(rows, "csr")))


def _portable(block: Any) -> Any:
    if isinstance(block, Tensor):
        return block.numpy()
    return block.to_scipy() if isinstance(block, SparseMatrix) else block


def _as_sparse(blocks: Sequence[Any]) -> Iterator[Any]:
    """Neighbouring dense blocks are converted together: a table may have thousands."""
    for is_dense, members in itertools.groupby(blocks, lambda block: isinstance(block, np.ndarray)):
        run = list(members)
        yield from [scipy.sparse.csr_array(np.hstack(run))] if is_dense else run


def _components(x: Features, count: int) -> Tensor:
    from sklearn.utils.extmath import randomized_svd

    matrix = x.to_scipy() if isinstance(x, SparseMatrix) else x.numpy()
    right = randomized_svd(matrix, min(count, *x.shape), random_state=0)[2]
    return torch.from_numpy(right).T.contiguous()


def _reduce(x: Features, state: dict[str, Any]) -> Features:
    if (idf := state.get("idf")) is not None:
        x = x * idf if isinstance(x, Tensor) else x.with_values(x.values * idf[x.pattern.col])
    components: Tensor | None = state.get("components")
    return x if components is None else ops.times(x, components)
