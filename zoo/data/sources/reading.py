"""The options of every data module that reads users' files."""

from typing import Any

from zoo.data.module import DataModule
from zoo.tables.cells import Decimal
from zoo.tables.table import Dialect


class ReadsFiles(DataModule):
    """How the files are written, where that cannot be seen.

    Args:
        header: Whether they have a header.
        separator: What stands between cells.
        encoding: Such as `cp1252` or `utf-16`.
        decimal: The decimal mark, where `1,234` could be read in two ways.
        day_first: Whether `01/02/2024` is in February.
    """

    def __init__(
        self,
        *,
        header: bool | None = None,
        separator: str | None = None,
        encoding: str = "utf-8",
        decimal: Decimal | None = None,
        day_first: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dialect = Dialect(header, separator, encoding, decimal, day_first)
