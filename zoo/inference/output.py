"""Writes tables and vectors, whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import torch
from torch import Tensor

from zoo.errors import UserError
from zoo.files import FORMULA, as_input, atomic, refuse_input
from zoo.inference.predictor import vector_table
from zoo.notices import tell
from zoo.tasks.predicting import rows_at_once

TABLES = (".csv", ".parquet")
VECTORS = (*TABLES, ".npy", ".npz")
# The tables of a run, a benchmark and a study, each with a file that stands beside it there.
_OUR_TABLES = {"metrics.csv": "config.yaml", "runs.csv": "leaderboard.md", "trials.csv": "study.db"}


def refuse_unfit(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"--output must be a file that ends in {' or '.join(suffixes)}.")
    if (beside := _OUR_TABLES.get(path.name.lower())) and path.with_name(beside).exists():
        raise UserError(f"{path} is a record of the runs in its folder. Choose another --output.")


def refuse_inputs(path: Path, *settings: object) -> None:
    """Refuse, before any work, to write over a file that these settings name."""
    for value in settings:
        if isinstance(value, dict | list):
            refuse_inputs(path, *(value.values() if isinstance(value, dict) else value))
        elif isinstance(value, str | Path):
            as_input(Path(value))
    for written in [path, *[_ids_file(path)] * (path.suffix.lower() == ".npy")]:
        refuse_input(written)


def _ids_file(vectors: Path) -> Path:
    return vectors.with_suffix(".ids.csv")


def write_table(pieces: Iterable[pa.Table], path: Path) -> int:
    """Write the pieces as they come, and return the count of their rows."""
    is_csv, rows, quoted = path.suffix.lower() != ".parquet", 0, 0
    # Arrow's CSV writer leaves a file that it has opened itself open, which Windows cannot rename.
    with atomic(path) as scratch, pa.OSFile(str(scratch), "wb") as file, ExitStack() as stack:
        for number, piece in enumerate(pieces):
            if is_csv:
                columns, counts = zip(*map(_for_csv, piece.columns), strict=True)
                piece, quoted = pa.table(list(columns), piece.column_names), quoted + sum(counts)
            if number == 0:
                kind = pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter
                writer = stack.enter_context(kind(file, piece.schema))
            writer.write_table(piece)
            rows += len(piece)
    if quoted:
        tell(
            f"{path}: {quoted:,} cells would run as formulas in a spreadsheet, so they start with "
            "an apostrophe. Parquet keeps them as they are."
        )
    return rows


def write_vectors(names: dict[str, pa.Array], vectors: Tensor, path: Path, half: bool) -> None:
    size = rows_at_once(vectors)
    parts = (_narrowed(part, half) for part in vectors.split(size))
    if path.suffix.lower() in TABLES:
        named = (
            {k: v[n : n + size] for k, v in names.items()} for n in range(0, len(vectors), size)
        )
        write_table(map(vector_table, named, parts), path)
        return
    with atomic(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".npz":
            texts = {name: np.array(column.to_pylist()) for name, column in names.items()}
            np.savez(file, vectors=torch.cat([*parts]).numpy(), allow_pickle=False, **texts)
            return
        layout = {"descr": "<f2" if half else "<f4", "fortran_order": False}
        np.lib.format.write_array_header_1_0(file, layout | {"shape": tuple(vectors.shape)})
        file.writelines(part.contiguous().numpy().data for part in parts)
        write_table([pa.table(names)], ids := _ids_file(path))
        tell(f"The ids of its rows are in {ids}.")


def _narrowed(vectors: Tensor, half: bool) -> Tensor:
    vectors = vectors.half() if half else vectors.float()
    if not vectors.isfinite().all():
        raise UserError("Some values are not finite at this precision. Leave out --float16.")
    return vectors


def _for_csv(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """The column with any formula made text, and how many there were."""
    if column.type not in (pa.string(), pa.large_string()):
        return column.cast(pa.float32()) if column.type == pa.float16() else column, 0
    if not (count := pc.sum(active := pc.match_substring_regex(column, FORMULA)).as_py()):
        return column, 0
    return pc.if_else(active, pc.utf8_replace_slice(column, 0, 0, "'"), column), count
