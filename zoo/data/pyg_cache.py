"""Opens a PyG dataset so that its processed files go to the cache, keyed by content."""

import errno
import inspect
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch_geometric
from filelock import FileLock
from torch_geometric.data.data import Data, DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from zoo.errors import UserError
from zoo.files import cache_folder, digest, unwritable_cache


def open_dataset(dataset_class: type, root: Path, **arguments: Any) -> Any:
    name, signature = dataset_class.__name__, inspect.signature(dataset_class)
    located = {"root": str(root)} if "root" in signature.parameters else {}
    try:
        signature.bind(**located, **arguments)
    except TypeError as error:
        raise UserError(f"{name}: {error}. Give its arguments in --data.args.") from None
    settings = digest(name, sorted(arguments.items()), torch_geometric.__version__)
    home = cache_folder() / "processed" / f"{name}-{settings}"
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable_cache(error) from None

    class Cached(dataset_class):  # type: ignore[misc]
        log = property(lambda _: False, lambda _, value: None)

        @cached_property
        def processed_dir(self) -> str:
            files = sorted(path for path in Path(self.raw_dir).rglob("*") if path.is_file())
            return str(home / digest(*files))

        def _download(self) -> None:
            _download(self, super()._download)

        def _process(self) -> None:
            # Unless the marker has its files' sizes, the folder is unfinished or damaged.
            marker = Path(self.processed_dir) / "complete"
            if not marker.exists() or marker.read_text() != _sizes(marker):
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
            marker.write_text(_sizes(marker))

    # Some classes name their folders after themselves.
    Cached.__name__ = name
    # OGB reads its own processed files with a bare `torch.load`.
    containers = torch.serialization.safe_globals(
        [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]
    )
    with FileLock(home / "lock"), containers:
        return Cached(**located, **arguments)


def _sizes(marker: Path) -> str:
    return repr(sorted((p.name, p.stat().st_size) for p in marker.parent.iterdir() if p != marker))


def _download(dataset: Any, fetch: Any) -> None:
    folder = Path(dataset.raw_dir)
    before = set(folder.glob("*"))
    try:
        fetch()
    except Exception as error:
        # PyG would take a half-fetched file for a whole one.
        for path in set(folder.glob("*")) - before:
            if path.is_file():
                path.unlink()
        missing = [Path(path).name for path in dataset.raw_paths if not Path(path).exists()]
        origin = f" from {dataset.url}" if isinstance(getattr(dataset, "url", 0), str) else ""
        raise UserError(
            f"The download failed ({error}).\nFetch {', '.join(missing)}{origin} and put them in "
            f"{folder}, or point --data.root or $ZOO_DATA at a folder that has them."
        ) from error
