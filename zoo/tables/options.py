"""Options that name columns."""

from zoo.tables.table import Column

Columns = Column | list[Column] | None


def listed[T](value: T | list[T] | None) -> list[T]:
    return [] if value is None else value if isinstance(value, list) else [value]


def texts(value: Columns) -> list[str] | None:
    return None if value is None else [str(each) for each in listed(value)]
