"""Types of constructor arguments. Their bounds are checked in Python as on the command line."""

from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, Lt

Count = Annotated[int, Ge(0)]
Size = Annotated[int, Gt(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Le(1)]
DropRate = Annotated[float, Ge(0), Lt(1)]

SearchSpace = dict[str, list[Any] | dict[str, Any] | None]
"""For each argument, a list of choices or a range `{"low", "high"[, "log"][, "step"]}`; or None."""
