"""Tells the user what was made of their data, through the `zoo` logger."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("zoo")
_recordings: list[list[str]] = []
_silences: list[None] = []


def tell(message: str) -> None:
    """A warning, so that it shows in Python too, where logging has not been set up."""
    if _silences:
        return
    for recording in _recordings:
        recording.append(message)
    log.warning(message)


@contextmanager
def recorded() -> Iterator[list[str]]:
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


@contextmanager
def unsaid() -> Iterator[None]:
    """For a look at data that will be read, and told of, later."""
    _silences.append(None)
    try:
        yield
    finally:
        _silences.pop()


def print_each_once() -> logging.Handler:
    """For commands, whose many runs on one dataset would say the same things."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        before = len(seen)
        seen.add(record.getMessage())
        return len(seen) > before

    handler = logging.StreamHandler()
    handler.addFilter(is_new)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    return handler
