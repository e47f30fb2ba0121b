"""Runs a benchmark's entries. Each run's folder is named by all that decides its result."""

import pickle
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from zoo.data.samplers.loader import processes
from zoo.errors import UserError
from zoo.files import digest
from zoo.memory import keep_freed_memory
from zoo.notices import log, print_each_once
from zoo.runs.arguments import to_options
from zoo.runs.fit import quiet_lightning, run
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.many.suite import MAX_RUNS, Entry
from zoo.runs.many.workers import side_by_side
from zoo.runs.restore import resumed
from zoo.runs.results import read_results
from zoo.tasks.checkpoint import read_checkpoint

# The raw datasets of the benchmark in hand, as this process holds them.
_sources: dict[str, Any] = {}


@dataclass
class Job:
    """One run, and afterwards its results or why it failed."""

    entry: Entry
    seed: int
    split: int | None
    folder: Path | None = None
    # Resolved when the benchmark starts, so that editing a recipe meanwhile changes nothing.
    settings: dict[str, Any] = field(default_factory=dict)
    identity: str = ""
    dataset: str = ""
    published: dict[str, Any] | None = None
    results: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    pretraining: "Job | None" = None

    def __str__(self) -> str:
        split = "" if self.split is None else f", split {self.split}"
        return f"{self.entry.name}{split}, seed {self.seed}"


def benchmark(
    entries: Sequence[Entry], out: Path, workers: int = 1, wandb: str | None = None
) -> list[Job]:
    """Run what `out` does not hold yet. A job that fails gets its cause, and the rest go on."""
    if (count := sum(entry.seeds * (entry.splits or 1) for entry in entries)) > MAX_RUNS:
        raise UserError(f"That makes {count:,} runs. A benchmark can have {MAX_RUNS:,}.")
    _refuse_others_files(out)
    try:
        names: dict[str, str] = {}
        jobs = [
            job
            for entry in entries
            for split in (range(entry.splits) if entry.splits else [None])
            for job in _plan(entry, split, out, names)
        ]
        for stage in ([job.pretraining for job in jobs if job.pretraining], jobs):
            _finish(stage, workers, wandb, out.resolve().name)
    finally:
        _sources.clear()
    return jobs


def _finish(jobs: list[Job], workers: int, wandb: str | None, group: str) -> None:
    """Give each job its results or its error. Those with the same settings share a run."""
    for job in jobs:
        if job.pretraining and job.pretraining.error:
            job.folder, job.error = None, f"Its pretraining failed: {job.pretraining.error}"
    due = {job.folder: job for job in jobs if job.folder and not read_results(job.folder)}
    if jobs:
        log.info(f"{len(due)} of {len(jobs)} runs to do.")
    for number, (job, error) in enumerate(_run_all([*due.values()], workers, wandb, group), 1):
        job.error = error
        log.info(f"[{number}/{len(due)}] {job}" + (f" failed: {error}" if error else ""))
    for job in jobs:
        job.results = read_results(job.folder) if job.folder else {}
        if job.folder and not job.results:
            job.error = due[job.folder].error


def _plan(entry: Entry, split: int | None, out: Path, names: dict[str, str]) -> list[Job]:
    """`names` has the first entry's for each identity, so that equal entries share a folder."""
    jobs = [Job(entry, seed, split) for seed in range(entry.seeds)]
    try:
        cli = ZooCLI(entry.on_split(split))
        if processes(cli.make_trainer()) > 1:
            raise UserError("A benchmark gives each run one device. For more at once, use --jobs.")
        identity, settings = cli.identity(_sources), cli.settings()
        identity = digest(identity, more) if (more := cli.unlisted_inputs()) else identity
        if first := entry.pretraining:
            # Only a run that holds out links depends on the split.
            own_split = split if cli.model.holds_out_links else None
            for job, before in zip(jobs, _plan(first, own_split, out, names), strict=True):
                job.pretraining = before
            identity = digest(identity, before.identity)
        title = re.sub(r"[^A-Za-z0-9]+", "-", entry.name)[-60:]
        name = names.setdefault(identity, f"{title}-{identity}")
        for job in jobs:
            job.identity, job.settings = identity, settings | {"seed_everything": job.seed}
            job.folder = out / "runs" / f"{name.lstrip('-')}-{job.seed}"
            job.dataset = entry.dataset or cli.datamodule.title
            job.published = _published(cli, entry)
    except Exception as error:
        for job in jobs:
            job.error = _cause(error)
    return jobs


def _published(cli: ZooCLI, entry: Entry) -> dict[str, Any] | None:
    """A recipe's published figure, unless the options make it another model or other data."""
    keys = {key for key, _ in entry.options} - {"data.root"}
    return (
        None
        if any(key.startswith(("model", "data", "pretraining.")) for key in keys)
        else cli.prepared.published
    )


def _refuse_others_files(out: Path) -> None:
    table = out / "runs.csv"
    if table.exists():
        with table.open("rb") as file:
            if not file.readline(100).startswith(b"config,seed,split,status,"):
                raise UserError(f"{table} is not a benchmark's. Choose another --out.")


def _can_resume(folder: Path) -> bool:
    try:
        return bool(read_checkpoint(folder / "last.ckpt"))
    except UserError:
        return False


def _run_all(
    jobs: list[Job], workers: int, wandb: str | None, group: str
) -> Iterator[tuple[Job, str | None]]:
    work = partial(_run_one, wandb=wandb, group=group)
    if workers == 1:
        return ((job, work(job)) for job in jobs)
    # As bytes, or torch would pass them through shared memory, of which containers have little.
    return side_by_side(work, jobs, workers, partial(_start_worker, pickle.dumps(_sources)))


def _start_worker(sources: bytes) -> None:
    keep_freed_memory()
    print_each_once()
    _sources.update(pickle.loads(sources))


def _run_one(job: Job, wandb: str | None, group: str) -> str | None:
    assert job.folder is not None
    settings = dict(job.settings)
    given = {"plugin": settings.pop("plugin", []), "out": job.folder, "wandb": wandb}
    options = to_options(given | {"trainer.enable_progress_bar": False})
    try:
        with quiet_lightning():
            if _can_resume(job.folder):
                cli = resumed([*options, *to_options({"ckpt_path": job.folder})])
            else:
                shutil.rmtree(job.folder, ignore_errors=True)
                start = {"model.pretrained": job.pretraining.folder} if job.pretraining else {}
                cli = ZooCLI([*options, *to_options(start)], [settings])
            cli.datamodule.share_source(_sources)
            run(cli, group=group, name=str(job))
    except Exception as error:
        return _cause(error)
    return None


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
