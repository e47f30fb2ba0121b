"""Finds the files that a path stands for, opens them, and tells what one is if it is no text."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import fsspec

from zoo.errors import UserError
from zoo.files import as_input
from zoo.registry import is_named_only

_BINARY = {
    b"PK\x03\x04": "a zip archive, as .xlsx and .npz files are",
    b"\x1f\x8b": "a gzip archive (.gz)",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive (.zst)",
    b"\xfd7zXZ": "an xz archive (.xz)",
    b"PAR1": "a Parquet file (.parquet)",
    b"ARROW1": "an Arrow file (.arrow)",
    b"SQLite format": "a SQLite database (.sqlite)",
    b"\x93NUMPY": "a NumPy array (.npy)",
    b"\xd0\xcf\x11\xe0": "an old Office file, such as .xls",
    b"\x89HDF": "an HDF5 file",
    b"MATLAB": "a MATLAB file",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    **dict.fromkeys([b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"], "a Python pickle"),
}


def inner_name(path: Path) -> tuple[Path, str | None]:
    """`shop.db#orders` is the table `orders` of that file, unless a file has that very name."""
    file, mark, inner = path.name.rpartition("#")
    if mark and file and not path.expanduser().exists():
        return path.with_name(file), inner
    return path, None


def existing(path: Path) -> Path:
    if is_named_only(path.name):
        raise UserError(f"This run was given a {path.name[1:-1]}. Give the table again.")
    if not path.expanduser().is_file():
        raise UserError(f"There is no file {path}.")
    return as_input(path.expanduser())


def parts_of(path: Path) -> list[Path]:
    """A file; or the files of a folder or a pattern, less those that Spark keeps beside them."""
    path = inner_name(path)[0].expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_data(file.relative_to(path))]
    elif path.exists() or not glob.has_magic(str(path)):
        return [existing(path)]
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it is absolute)
        found = [file for file in matches if _is_data(Path(file.name))]
    if not (files := sorted(file for file in found if file.is_file())):
        raise UserError(f"There is no file in {path}.")
    return [*map(existing, files)]


def _is_data(path: Path) -> bool:
    return not any(part.startswith(("_", ".")) for part in path.parts)


def suffixes(path: Path) -> set[str]:
    """The last, and the one before a compression's."""
    packed = fsspec.utils.infer_compression(path.name.lower())
    return {suffix.lower() for suffix in path.suffixes[-2 if packed else -1 :]}


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    opener = fsspec.compression.compr[fsspec.utils.infer_compression(path.name.lower())]
    with path.open("rb") as file:
        yield opener(file, mode="rb")


def not_text(path: Path, encoding: str) -> UserError:
    with unpacked(path) as stream:
        start = stream.read(4096)
    kind = next((kind for mark, kind in _BINARY.items() if start.startswith(mark)), None)
    if kind or b"\0\0\0\0" in start:
        return UserError(
            f"{path} is {kind or 'a binary file'}, which its name does not say or zoo does not "
            "read. Give it its own ending, or save it as CSV or Parquet."
        )
    return UserError(
        f"{path} is not in {encoding}. Save it as UTF-8, or give --data.encoding: such as cp1252 "
        "for Western Europe, gb18030 for Chinese, shift_jis for Japanese, or utf-16."
    )
