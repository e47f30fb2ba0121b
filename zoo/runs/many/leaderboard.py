"""Turns a benchmark's runs into tables, and tells which differences may be chance."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from zoo.errors import UserError
from zoo.files import digest
from zoo.runs.many.benchmark import Job
from zoo.runs.many.suite import Entry
from zoo.runs.scores import flat_scores
from zoo.tasks.metrics import Direction, direction_of
from zoo.version import __version__

LEVEL = 0.05


@dataclass
class Row:
    """One entry's finished runs, seen by one metric."""

    entry: Entry
    jobs: list[Job]
    metric: str
    label: str
    best: bool = False
    tied: bool = False

    def scores(self, stage: str) -> list[float]:
        return [job.results[stage].get(self.metric, math.nan) for job in self.jobs]

    def mean(self, stage: str) -> float:
        return statistics.fmean(self.scores(stage))

    def spread(self, stage: str) -> float | None:
        """The sample standard deviation."""
        return float(np.std(self.scores(stage), ddof=1)) if len(self.jobs) > 1 else None

    def by_split(self) -> list[float]:
        scores = defaultdict(list)
        for job, score in zip(self.jobs, self.scores("test"), strict=True):
            scores[job.results["data_fingerprint"]].append(score)
        return [statistics.fmean(scores[split]) for split in sorted(scores)]

    @property
    def planned(self) -> int:
        return self.entry.seeds * (self.entry.splits or 1)

    @property
    def other_versions(self) -> set[str]:
        """Those of zoo that made its runs, but for this one."""
        return {_version(job) for job in self.jobs} - {__version__}

    @property
    def seconds(self) -> float:
        return statistics.fmean(job.results["fit_seconds"] for job in self.jobs)

    @property
    def parameters(self) -> int:
        return int(self.jobs[0].results["parameters"])

    @property
    def published(self) -> dict[str, Any] | None:
        figure = self.jobs[0].published
        return figure if figure and self.metric in figure else None


@dataclass
class Board:
    """The entries that ran on exactly the same data and splits, best on validation first."""

    title: str
    metric: str
    fingerprint: str
    splits: int
    rows: list[Row]


def boards(jobs: Sequence[Job]) -> list[Board]:
    finished: dict[tuple[Entry, str | None], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.results:
            # One class's average precision says nothing of the other's.
            positive = job.results.get("positive") if job.entry.metric == "ap" else None
            finished[job.entry, positive].append(job)
    comparable: dict[tuple[Any, ...], dict[Entry, list[Job]]] = defaultdict(dict)
    for (entry, positive), runs in finished.items():
        splits = tuple(sorted({job.results["data_fingerprint"] for job in runs}))
        comparable[splits, entry.metric, positive][entry] = runs
    found = [_board(splits, runs, positive) for (splits, _, positive), runs in comparable.items()]
    titles = [board.title for board in found]
    for board in found:
        if titles.count(board.title) > 1:
            board.title += f" ({board.fingerprint[:8]})"
    return found


def _version(job: Job) -> str:
    return str(job.results["versions"]["gnn-zoo"])


def _ranking(jobs: list[Job]) -> tuple[str, Direction]:
    """The suite's metric, or else the first that every run has. A task lists its own first."""
    results, wanted = jobs[0].results, jobs[0].entry.metric
    ways = {name: direction_of(name, results.get("directions", {})) for name in results["val"]}
    if wanted in ways and not ways[wanted]:
        raise UserError(f"To rank by {wanted}, its task or objective must declare its direction.")
    ranked = [(name, way) for name, way in ways.items() if way]
    lacking = {name: any(name not in job.results["val"] for job in jobs) for name in ways}
    return min(ranked, key=lambda it: (it[0] != wanted, lacking[it[0]]))


def _board(splits: tuple[str, ...], runs: dict[Entry, list[Job]], positive: str | None) -> Board:
    first = next(iter(runs.values()))[0]
    metric, direction = _ranking([job for jobs in runs.values() for job in jobs])
    models = [entry.model for entry in runs]
    rows = [
        Row(entry, jobs, metric, entry.model if models.count(entry.model) == 1 else entry.name)
        for entry, jobs in runs.items()
    ]
    sign = 1 if direction == "min" else -1
    # A mean without the seeds that failed flatters, so it cannot be the best.
    rows.sort(
        key=lambda row: (
            len(row.jobs) < row.planned or math.isnan(row.mean("val")),
            float(f"{sign * row.mean('val'):.9g}"),
            statistics.fmean(job.results["val"].get("loss", math.inf) for job in row.jobs),
        )
    )
    rows[0].best = True
    for row in rows[1:]:
        row.tied = len(row.jobs) == row.planned and are_tied(rows[0], row)
    fingerprint = splits[0] if len(splits) == 1 else digest(splits)
    title = first.dataset if positive is None else f"{first.dataset}, finding {positive}"
    return Board(title, metric, fingerprint, len(splits), rows)


def are_tied(first: Row, second: Row) -> bool:
    """By a two-sided t-test of the test scores: paired by split, or else Welch's over seeds.

    One run has no spread, so it can be tested against nothing.
    """
    if min(len(first.jobs), len(second.jobs)) < 2:
        return False
    with warnings.catch_warnings():
        # Scores of which none differ give NaN.
        warnings.simplefilter("ignore")
        if len(first.by_split()) > 1:
            outcome = stats.ttest_rel(first.by_split(), second.by_split())
        else:
            outcome = stats.ttest_ind(first.scores("test"), second.scores("test"), equal_var=False)
    return bool(outcome.pvalue >= LEVEL) or first.by_split() == second.by_split()


def run_rows(jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """The rows of `runs.csv`."""
    facts = ("epochs", "fit_seconds", "parameters", "device", "data_fingerprint")
    return [
        {
            "config": job.entry.name,
            "seed": job.seed,
            "split": job.split,
            "status": "ok" if job.results else "failed",
            **flat_scores(job.results),
            **{name: job.results.get(name) for name in facts},
            **({"positive": job.results["positive"]} if "positive" in job.results else {}),
            "zoo": _version(job) if job.results else None,
            "folder": job.folder and f"runs/{job.folder.name}",
            "error": job.error,
        }
        for job in jobs
    ]
