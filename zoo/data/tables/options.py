"""Options that name columns."""

from typing import TypeVar

from zoo.data.tables.table import Column

Columns = Column | list[Column] | None
T = TypeVar("T")


def listed(value: T | list[T] | None) -> list[T]:
    return [] if value is None else value if isinstance(value, list) else [value]


def texts(value: Columns) -> list[str] | None:
    return None if value is None else [str(each) for each in listed(value)]
