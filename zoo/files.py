"""Where things are kept, how they are named by content, and how they are written whole."""

import csv
import io
import os
import re
import uuid
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import xxhash

from zoo.errors import UserError

# What a spreadsheet would compute. Ids such as -5 and @bob are safe as they are.
FORMULA = r"^[=\t\r]|^[-+@].*[-+*/^&=(|!<>]"

# For each command in progress, the files that it has read.
_inputs: list[set[Path]] = []


def cache_folder() -> Path:
    return Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_dir("gnn-zoo")).expanduser()


def unwritable_cache(error: OSError) -> UserError:
    return UserError(f"{error}. Set ZOO_CACHE to a folder that can be written to.")


def data_folder(root: str | Path | None) -> Path:
    return Path(root or os.environ.get("ZOO_DATA") or cache_folder() / "data").expanduser()


def digest(*parts: object) -> str:
    """A short hash: of the content of a path or a buffer, and of the `repr` of anything else."""
    state = xxhash.xxh3_64()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                while block := file.read(1 << 22):
                    state.update(block)
        else:
            state.update(part if isinstance(part, memoryview) else repr(part).encode())
        state.update(b"\0")
    return state.hexdigest()


@contextmanager
def keeping_inputs() -> Iterator[None]:
    """Until it ends, `atomic` replaces no file that has passed through `as_input`."""
    _inputs.append(set())
    try:
        yield
    finally:
        _inputs.pop()


def as_input(path: Path) -> Path:
    for files in _inputs:
        files.add(path.absolute())
    return path


def refuse_input(path: Path) -> None:
    for file in set().union(*_inputs) if path.exists() else ():
        if os.path.exists(file) and file.samefile(path):  # noqa: PTH110 (any text may be asked)
            raise UserError(f"{path} is one of the inputs, so it is kept. Write to another place.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it has been written without error."""
    refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        # Rows are written as they are computed, so an input may have been read only by now.
        refuse_input(path)
        scratch.replace(path)
    except OSError as error:
        # A full disk names no file, and the scratch file means nothing to the user.
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def is_intact(archive: Path) -> bool:
    """Whether it is a zip file whose checksums hold, which `torch.load` does not ask."""
    with suppress(Exception), zipfile.ZipFile(archive) as opened:
        return opened.testzip() is None
    return False


def is_scratch(path: Path) -> bool:
    """Whether `atomic` left it, in a process that was killed."""
    return bool(re.match(r"\.[0-9a-f]{8}\.", path.name)) and path.is_file()


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Rows with any columns, for a spreadsheet: text that it would run as a formula is quoted."""
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list({name: None for row in rows for name in row}), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and re.search(FORMULA, value) else value


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
