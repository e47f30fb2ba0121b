"""The words that all of `data` shares."""

from typing import Any, Literal

from torch import Tensor

Target = Literal["classes", "values"]
Stage = Literal["train", "val", "test"]
STAGES: tuple[Stage, ...] = ("train", "val", "test")

Split = dict[Stage, Tensor]
"""The rows of each stage."""

Fitted = dict[str, Any]
"""What was learnt from the training data, in tensors and builtins. A checkpoint keeps it."""
