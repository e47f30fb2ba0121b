"""Opens a PyG dataset so that its processed files go to the cache, keyed by content."""

import errno
import inspect
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch_geometric
from torch_geometric.data.data import Data, DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from zoo import cache
from zoo.errors import UserError
from zoo.files import digest, unwritable_cache


def open_dataset(dataset_class: type, root: Path, **arguments: Any) -> Any:
    name, signature = dataset_class.__name__, inspect.signature(dataset_class)
    located = {"root": str(root)} if "root" in signature.parameters else {}
    try:
        signature.bind(**located, **arguments)
    except TypeError as error:
        raise UserError(f"{name}: {error}. Give its arguments in --data.args.") from None
    settings = digest(name, sorted(arguments.items()), torch_geometric.__version__)
    try:
        home = cache.section("processed") / f"{name}-{settings}"
        lock = cache.lock(home.name)
    except OSError as error:
        raise unwritable_cache(error) from None

    class Cached(dataset_class):  # type: ignore[misc]
        log = property(lambda _: False, lambda _, value: None)

        @cached_property
        def processed_dir(self) -> str:
            files = sorted(path for path in Path(self.raw_dir).rglob("*") if path.is_file())
            return str(home / digest(*files))

        def _download(self) -> None:
            _download(self, super()._download, root)

        def _process(self) -> None:
            # Unless the marker has its files' checksum, the folder is unfinished or damaged.
            marker = Path(self.processed_dir) / "complete"
            if not marker.exists() or marker.read_text() != _checksum(marker):
                shutil.rmtree(self.processed_dir, ignore_errors=True)
            try:
                super()._process()
            except Exception as error:
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
                    raise OSError(error.errno, error.strerror, self.processed_dir) from error
                raise UserError(
                    f"The files in {self.raw_dir} cannot be read ({error!r}). "
                    "Replace them, or remove them to download them again."
                ) from error
            marker.write_text(_checksum(marker))

    # Some classes name their folders after themselves.
    Cached.__name__ = name
    # OGB reads its own processed files with a bare `torch.load`.
    containers = torch.serialization.safe_globals(
        [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]
    )
    with lock, containers:
        home.mkdir(exist_ok=True)
        cache.mark_used(home)
        try:
            dataset = Cached(**located, **arguments)
        # These are how the classes refuse a name or an argument.
        except (AssertionError, KeyError, ValueError) as error:
            reason = " ".join(str(error).split()) or "See the class's docs for its choices."
            raise UserError(f"{name} does not take {arguments}. {reason}") from None
        except EOFError:
            raise UserError(
                f"{name} has a question about its files in {root}. Run it in a terminal to answer."
            ) from None
        cache.trim(cache.limit())
    return dataset


def _checksum(marker: Path) -> str:
    files = sorted(path for path in marker.parent.rglob("*") if path.is_file() and path != marker)
    return digest(*files)


def _download(dataset: Any, fetch: Any, root: Path) -> None:
    # OGB keeps its archive in the root, which other datasets share.
    folder = Path(dataset.raw_dir)

    def contents() -> set[Path]:
        own = [folder.parent, *folder.parent.rglob("*")] if folder.parent.exists() else []
        return {*own, *(path for path in root.glob("*") if path.is_file())}

    before = contents()
    try:
        fetch()
    except BaseException as error:
        # A retry would take a half-fetched file, or an empty folder, for a whole one.
        for path in sorted(contents() - before, reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()
        if not isinstance(error, Exception):
            raise
        raise UserError(
            f"The download failed ({error}).\n{_by_hand(dataset)}, or point --data.root or "
            "$ZOO_DATA at a folder that has the dataset."
        ) from error


def _by_hand(dataset: Any) -> str:
    if hasattr(dataset, "meta_info"):
        return f"Fetch {dataset.meta_info['url']} and unpack its folder as {dataset.root}"
    missing = [Path(path).name for path in dataset.raw_paths if not Path(path).exists()]
    origin = f" from {dataset.url}" if isinstance(getattr(dataset, "url", 0), str) else ""
    return f"Fetch {', '.join(missing)}{origin} and put them in {dataset.raw_dir}"
