"""Checkpoints. They hold tensors and builtins only, and nothing they name is imported."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection

from zoo.errors import UserError
from zoo.files import atomic, is_intact

FORMAT = 1
# 0.1.0 left one in each forecast with numeric times.
_NUMPY_BOOL: list[Any] = [np.True_.__reduce__()[0], np.dtype, np.dtypes.BoolDType]


def checkpoint_file(path: str | Path, name: str = "best.ckpt") -> Path:
    """The file itself, or the one of that name in a run folder."""
    path = Path(path).expanduser()
    file = path / name if path.is_dir() else path
    if not file.is_file():
        raise UserError(f"There is no checkpoint at {file}. Give a run folder or a .ckpt file.")
    return file


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    file = checkpoint_file(path)
    if not is_intact(file):
        raise UserError(f"{file} is damaged, is cut short, or is not a checkpoint.")
    try:
        with torch.serialization.safe_globals(_NUMPY_BOOL):
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(
            f"{file} is not a checkpoint, or holds more than tensors and builtins."
        ) from error
    if not isinstance(checkpoint, dict) or "zoo" not in checkpoint:
        raise UserError(f"{file} was not written by zoo.")
    if (version := checkpoint["zoo"]["format"]) > FORMAT:
        raise UserError(f"{file} has format {version}; this zoo reads {FORMAT}. Upgrade gnn-zoo.")
    if "positive" not in checkpoint["zoo"]:
        _migrate(checkpoint["zoo"])
    return checkpoint


def _migrate(record: dict[str, Any]) -> None:
    """From 0.1.0, whose `ap` was for the later class. A run that selects by it keeps to that."""
    record["fitted"] = apply_to_collection(record["fitted"], np.bool_, bool)
    monitor, info = record["task"]["init_args"].get("monitor"), record["info"]
    is_pair = info["label_kind"] == "class" and len(info["label_names"]) == 2
    record["positive"] = info["label_names"][1] if is_pair and monitor in ("ap", "val/ap") else None


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:
            # Torch hides a full disk behind its failure to end the archive.
            raise error.__context__ or error from None
