"""Claims run folders, so that no run writes over another."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from zoo import cache
from zoo.errors import UserError
from zoo.files import digest, is_scratch, unwritable_cache
from zoo.runs.results import read_results


def new_folder(out: Path | None, name: str) -> Path:
    """`out`, or else the first free `runs/<name>-<number>`."""
    if out is not None:
        return out.expanduser()
    for number in itertools.count(1):
        try:
            (folder := Path("runs") / f"{name}-{number}").mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def refuse_used(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and all(map(is_scratch, folder.iterdir()))):
        unfinished = (folder / "config.yaml").exists() and not read_results(folder)
        resume = f", or resume with `zoo fit --ckpt_path {folder}`" if unfinished else ""
        raise UserError(f"{folder} is not empty. Choose another --out{resume}.")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    try:
        (lock := cache.lock(digest(str(folder.resolve())), blocking=False)).acquire()
    except Timeout:
        raise UserError(f"Another process is writing to {folder}. Choose another --out.") from None
    except OSError as error:
        raise unwritable_cache(error) from None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        lock.release()
