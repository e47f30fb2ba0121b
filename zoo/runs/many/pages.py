"""Writes a benchmark's files. Names and messages in them stay text."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from zoo.files import write_csv, write_text
from zoo.runs.many.benchmark import Job
from zoo.runs.many.leaderboard import LEVEL, Board, Row, boards, run_rows
from zoo.runs.scores import number
from zoo.runs.tracking import wandb_run

METHOD = (
    "Scores are the mean ± standard deviation over runs, each taken at its best validation epoch. "
    "★ marks the best on validation. ≈ marks a model whose test scores cannot be told apart from "
    f"that one's, by a two-sided t-test at the {LEVEL:.0%} level, uncorrected: paired by split "
    "where there are several, and otherwise Welch's over seeds, which leaves out the luck of the "
    "split. A single run is not tested. Time is the mean of a run's training."
)


def write_leaderboard(jobs: Sequence[Job], out: Path, wandb: str | None = None) -> list[Board]:
    write_csv(out / "runs.csv", run_rows(jobs))
    tables = boards(jobs)
    failures: dict[tuple[str, str], int] = defaultdict(int)
    for job in jobs:
        if not job.results:
            failures[job.entry.name, str(job.error)] += 1
    templates = Environment(
        loader=PackageLoader("zoo.runs.many"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(text=_markdown, code=_code)
    templates.globals.update(score=score, mark=mark, published=_published, plot=_plot)
    facts = {
        "boards": tables,
        "models": list(dict.fromkeys(row.label for board in tables for row in board.rows)),
        "failures": failures,
        "method": f"{METHOD} {versions_note(tables)}".strip(),
        "devices": "; ".join(sorted({job.results["device"] for job in jobs if job.results})),
    }
    for name in ("leaderboard.md", "leaderboard.html"):
        write_text(out / name, templates.get_template(name).render(facts))
    with wandb_run(wandb, out, group=out.resolve().name, name="leaderboard") as tracker:
        if tracker is not None:
            tracker.log({"leaderboard": _wandb_table(tables)})
    return tables


def score(row: Row, stage: str) -> str:
    mean, spread = row.mean(stage), row.spread(stage)
    return number(mean) if spread is None else f"{number(mean)} ± {number(spread, like=mean)}"


def mark(row: Row) -> str:
    return (" ★" if row.best else " ≈" if row.tied else "") + " †" * bool(row.other_versions)


def versions_note(tables: Sequence[Board]) -> str:
    others = {version for board in tables for row in board.rows for version in row.other_versions}
    return f"† marks runs kept from zoo {', '.join(sorted(others))}." if others else ""


def _published(row: Row) -> str:
    if (figure := row.published) is None:
        return ""
    notes = [str(figure[key]) for key in ("source", "protocol") if key in figure]
    return f"{figure[row.metric]} ({'; '.join(notes)})"


def _markdown(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$!#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(text).split()))


def _code(text: str) -> str:
    """A code span that no backtick, bar or line break in the text can end."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {' '.join(text.splitlines()).replace('|', chr(92) + '|')} {fence}"


def _plot(board: Board) -> dict[str, Any]:
    """Points and ticks as shares of the plot's width and height. Time is on a log scale."""
    rows = [row for row in board.rows if math.isfinite(row.mean("test"))]
    times = [math.log10(max(row.seconds, 0.01)) for row in rows]
    scores = [row.mean("test") for row in rows]
    left, right = math.floor(min(times, default=0)), math.floor(max(times, default=0)) + 1
    low, high = min(scores, default=0), max(scores, default=1)
    margin = (high - low) / 10 or abs(high) / 100 or 1
    low, height = low - margin, high - low + 2 * margin
    points = [
        {"row": row, "x": (time - left) / (right - left), "y": (value - low) / height}
        for row, time, value in zip(rows, times, scores, strict=True)
    ]
    # A label that would cover a higher one moves down.
    placed: list[dict[str, Any]] = []
    for point in sorted(points, key=lambda point: -point["y"]):  # type: ignore[operator]
        near = [p["label_y"] - 0.045 for p in placed if abs(p["x"] - point["x"]) < 0.16]
        placed.append(point | {"label_y": min([point["y"], *near])})
    return {
        "points": placed,
        "times": [((p - left) / (right - left), f"{10.0**p:g} s") for p in range(left, right + 1)],
        "scores": [(share / 4, number(low + height * share / 4, like=high)) for share in range(5)],
    }


def _wandb_table(tables: Sequence[Board]) -> Any:
    import wandb

    columns: list[str | int] = [
        "data",
        "model",
        "metric",
        "val",
        "test",
        "test_std",
        "runs",
        "seconds",
    ]
    rows = [
        [
            board.title,
            row.label + mark(row),
            row.metric,
            row.mean("val"),
            row.mean("test"),
            row.spread("test"),
            len(row.jobs),
            row.seconds,
        ]
        for board in tables
        for row in board.rows
    ]
    return wandb.Table(columns=columns, data=rows)
