"""Transforms of a whole feature matrix. Their state is tensors and builtins."""

from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from zoo import ops
from zoo.errors import UserError
from zoo.ops import Features, Pattern, SparseMatrix

Scaling = Literal["l1", "l2", "standard", "minmax"]

# Below this share of non-zeros, the sparse product beats the dense one.
_SPARSE_BELOW = 0.15


def fit_scaling(x: Features, scaling: Scaling | None, svd: int | None) -> dict[str, Any]:
    state: dict[str, Any] = {"width": x.shape[1], "scaling": scaling}
    if svd:
        state["components"] = _components(x, svd)
        x = _reduce(x, state)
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
    if state["scaling"] is None:
        return x
    p = 1 if state["scaling"] == "l1" else 2
    if isinstance(x, Tensor):
        return torch.nn.functional.normalize(x, p)
    norms = x.with_values(x.values.abs() ** p).row_sums() ** (1 / p)
    return x.scale_rows(1 / norms.clamp(min=1e-12))


def compact(x: Features) -> Features:
    """The matrix in whichever form is faster to multiply."""
    filled = len(x.values) if isinstance(x, SparseMatrix) else int(x.count_nonzero())
    if filled >= _SPARSE_BELOW * x.shape[0] * x.shape[1]:
        return ops.dense(x)
    return x if isinstance(x, SparseMatrix) else SparseMatrix.from_tensor(x)


def to_scipy(x: SparseMatrix) -> Any:
    arrays = (x.values.numpy(), x.pattern.col.numpy(), x.pattern.rowptr.numpy())
    return scipy.sparse.csr_array(arrays, shape=x.shape, copy=True)


def from_scipy(matrix: Any) -> SparseMatrix:
    matrix = scipy.sparse.csr_array(matrix, dtype=np.float32)
    rowptr, col = torch.from_numpy(matrix.indptr).int(), torch.from_numpy(matrix.indices).int()
    return SparseMatrix(Pattern(rowptr, col, matrix.shape[1]), torch.from_numpy(matrix.data))


def _components(x: Features, count: int) -> Tensor:
    from sklearn.utils.extmath import randomized_svd

    matrix = to_scipy(x) if isinstance(x, SparseMatrix) else x.numpy()
    right = randomized_svd(matrix, min(count, *x.shape), random_state=0)[2]
    return torch.from_numpy(right).T.contiguous()


def _reduce(x: Features, state: dict[str, Any]) -> Features:
    components: Tensor | None = state.get("components")
    if components is None:
        return x
    return ops.spmm(x, components) if isinstance(x, SparseMatrix) else x @ components
