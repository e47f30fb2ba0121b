"""Plain-text tables."""

from collections.abc import Sequence
from typing import Any

from zoo.runs.scores import number


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)


def score_table(results: dict[str, Any]) -> str:
    stages = [stage for stage in ("val", "test") if stage in results]
    names = dict.fromkeys(name for stage in stages for name in results[stage])
    rows = [[name, *(number(results[stage].get(name)) for stage in stages)] for name in names]
    named = [] if (name := results.get("positive")) is None else [f"ap is for the class {name}."]
    return "\n".join([columns([["", *stages], *rows]), *named])
