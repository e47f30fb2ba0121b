"""Scores, as tables and people take them."""

from typing import Any


def flat_scores(results: dict[str, Any]) -> dict[str, float]:
    """The scores of `results.json` under names such as `test/accuracy`."""
    stages = [stage for stage in ("val", "test") if stage in results]
    return {f"{stage}/{name}": x for stage in stages for name, x in results[stage].items()}


def number(value: float | None, like: float | None = None) -> str:
    """A score for reading, with the digits that suit its size or that of `like`."""
    if value is None:
        return "-"
    size = abs(value if like is None else like)
    return f"{value:.3g}" if 0 < size < 0.01 else f"{value:,.{1 if size >= 1000 else 4}f}"
