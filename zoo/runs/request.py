"""What `zoo predict` is asked for."""

from dataclasses import dataclass

from zoo.data.selection import Selection
from zoo.data.tables.reading import Readable
from zoo.errors import UserError


@dataclass(frozen=True)
class Request:
    """The arguments of `zoo.predict`."""

    select: Selection = "all"
    pairs: Readable | None = None
    top_k: int | None = None
    of_relation: str | None = None

    def refuse(self, *options: str, reason: str) -> None:
        """Refuse these options if they are given."""
        for name in options:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value == "all"):
                raise UserError(f"--{name} does not apply: {reason}.")
