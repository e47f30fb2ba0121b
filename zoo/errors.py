"""Mistakes that a user can mend, and the wording they share."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """Names a mistake and its remedy. The command prints it and exits with status 2."""


def unknown(what: str, name: str, choices: Iterable[str], remedy: str = "") -> UserError:
    """The error for a misspelt name, with the nearest real ones."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    near = [by_lower[match] for match in get_close_matches(name.lower(), by_lower)]
    hint = (
        f"Did you mean {' or '.join(near)}?" if near else f"Known: {some(by_lower.values(), 30)}."
    )
    return UserError(f"There is no {what} {name!r}. {hint} {remedy}".strip())


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, for a message."""
    shown: list[str] = []
    for value in values:
        if len(shown) == limit:
            return ", ".join([*shown, "..."])
        shown.append(str(value))
    return ", ".join(shown)


@contextmanager
def explaining_pyg() -> Iterator[None]:
    """Around code that may build one of PyG's layers."""
    try:
        yield
    except TypeError as error:
        files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
        in_pyg = any(file.match("torch_geometric/inspector.py") for file in files)
        if not (in_pyg and "_eval_type" in str(error)):
            raise
        raise UserError(
            f"PyG's layers cannot be built on Python {sys.version_info[0]}.{sys.version_info[1]}: "
            "PyG calls typing._eval_type, which has changed. Use Python 3.14 for this model."
        ) from error
