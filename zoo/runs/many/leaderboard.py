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

from zoo.files import digest
from zoo.runs.many.benchmark import Job
from zoo.runs.many.suite import Entry
from zoo.runs.scores import flat_scores
from zoo.tasks.objectives import lower_is_better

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
    finished: dict[Entry, list[Job]] = defaultdict(list)
    for job in jobs:
        if job.results:
            finished[job.entry].append(job)
    comparable: dict[tuple[tuple[str, ...], str | None], list[Entry]] = defaultdict(list)
    for entry, runs in finished.items():
        splits = tuple(sorted({job.results["data_fingerprint"] for job in runs}))
        comparable[splits, entry.metric].append(entry)
    found = [
        _board(splits, {e: finished[e] for e in group}) for (splits, _), group in comparable.items()
    ]
    titles = [board.title for board in found]
    for board in found:
        if titles.count(board.title) > 1:
            board.title += f" ({board.fingerprint[:8]})"
    return found


def _board(splits: tuple[str, ...], runs: dict[Entry, list[Job]]) -> Board:
    first = next(iter(runs.values()))[0]
    # A task lists its own metric first.
    known = list(first.results["val"])
    metric = next((name for name in known if name == first.entry.metric), known[0])
    models = [entry.model for entry in runs]
    rows = [
        Row(entry, jobs, metric, entry.model if models.count(entry.model) == 1 else entry.name)
        for entry, jobs in runs.items()
    ]
    sign = 1 if lower_is_better(metric) else -1
    # A mean without the seeds that failed flatters, so it cannot be the best.
    rows.sort(
        key=lambda row: (
            len(row.jobs) < row.planned,
            float(f"{sign * row.mean('val'):.9g}"),
            statistics.fmean(job.results["val"].get("loss", math.inf) for job in row.jobs),
        )
    )
    rows[0].best = True
    for row in rows[1:]:
        row.tied = len(row.jobs) == row.planned and not told_apart(rows[0], row)
    fingerprint = splits[0] if len(splits) == 1 else digest(splits)
    return Board(first.dataset, metric, fingerprint, len(splits), rows)


def told_apart(first: Row, second: Row) -> bool:
    """By a two-sided t-test of the test scores: paired by split, or else Welch's over seeds."""
    with warnings.catch_warnings():
        # Too few scores, or none that differ, give NaN: no evidence of a difference.
        warnings.simplefilter("ignore")
        if len(first.by_split()) > 1:
            outcome = stats.ttest_rel(first.by_split(), second.by_split())
        else:
            outcome = stats.ttest_ind(first.scores("test"), second.scores("test"), equal_var=False)
    return bool(outcome.pvalue < LEVEL)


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
            "folder": job.folder and f"runs/{job.folder.name}",
            "error": job.error,
        }
        for job in jobs
    ]
