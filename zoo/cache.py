"""The cache folder: private to its owner, and bounded by dropping what was used longest ago."""

import functools
import math
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from zoo.errors import UserError
from zoo.files import cache_folder

# These are made again when they are needed. Downloads, in `data`, may be the only copy.
SECTIONS = {"graphs": "graphs and features", "processed": "processed datasets"}
_GIGABYTES = 10
_LOCK_SECONDS = 86_400


def section(name: str) -> Path:
    """A folder of the cache that only its owner can enter. Raises OSError if it cannot be made."""
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    (folder := cache_folder() / name).mkdir(0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder


def lock(name: str, blocking: bool = True) -> FileLock:
    """An entry is made, read and removed under the lock of its name."""
    _remove_old_locks(folder := section("locks"))
    return FileLock(folder / name, blocking=blocking)


def limit() -> float:
    """In bytes."""
    text = os.environ.get("ZOO_CACHE_GB") or _GIGABYTES
    with suppress(ValueError):
        if 0 <= float(text) <= math.inf:
            return float(text) * 1e9
    raise UserError(f"ZOO_CACHE_GB must be a number of gigabytes from 0 up, not {text!r}.")


def entries(name: str) -> list[Path]:
    return list((cache_folder() / name).glob("*"))


def size(path: Path) -> int:
    total = 0
    for file in [path, *path.rglob("*")]:
        # Another process may be removing it.
        with suppress(OSError):
            total += file.stat().st_size * file.is_file()
    return total


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def trim(room: float) -> None:
    """Remove the entries that were used longest ago, until the rest fit or are all in use."""
    sizes = {entry: size(entry) for name in SECTIONS for entry in entries(name)}
    total = sum(sizes.values())
    for entry in sorted(sizes, key=_last_used):
        if total > room and _removed(entry):
            total -= sizes[entry]


def _removed(entry: Path) -> bool:
    # A scratch file is `.RANDOM.NAME.pt`, and its maker holds the lock of NAME.
    with suppress(OSError), lock(entry.stem.rpartition(".")[2], blocking=False):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        return True
    return False


def _last_used(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


@functools.cache
def _remove_old_locks(folder: Path) -> None:
    for file in folder.iterdir():
        if _last_used(file) < time.time() - _LOCK_SECONDS:
            with suppress(OSError), FileLock(file, blocking=False):
                file.unlink()
