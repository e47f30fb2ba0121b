"""Checkpoints. They hold tensors and builtins only, and nothing they name is imported."""

from pathlib import Path
from typing import Any

import torch

from zoo.errors import UserError
from zoo.files import atomic

FORMAT = 1


def checkpoint_file(path: str | Path, name: str = "best.ckpt") -> Path:
    """The file itself, or the one of that name in a run folder."""
    path = Path(path).expanduser()
    file = path / name if path.is_dir() else path
    if not file.is_file():
        raise UserError(f"There is no checkpoint at {file}. Give a run folder or a .ckpt file.")
    return file


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    file = checkpoint_file(path)
    try:
        checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(
            f"{file} is cut short, is not a checkpoint, or holds more than tensors and builtins."
        ) from error
    if not isinstance(checkpoint, dict) or "zoo" not in checkpoint:
        raise UserError(f"{file} was not written by zoo.")
    if (version := checkpoint["zoo"]["format"]) > FORMAT:
        raise UserError(f"{file} has format {version}; this zoo reads {FORMAT}. Upgrade gnn-zoo.")
    return checkpoint


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:
            # Torch hides a full disk behind its failure to end the archive.
            raise error.__context__ or error from None
