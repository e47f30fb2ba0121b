"""Runs the contenders of a case in turn, round after round, each in a process of its own.

A contender is a function that sets its work up and yields the seconds that each repeat of it takes.
All get the same threads and the same allocator setting, and only one runs at a time.
"""

import multiprocessing
import os
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import psutil
import torch

Contender = Callable[[], Iterator[float]]

KEEPS_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


@dataclass
class Case:
    work: str
    contenders: dict[str, Contender]
    # With none, the one run that measures the memory gives the time too.
    rounds: int = 5
    warm_up: bool = True
    memory: bool = False
    prepare: Callable[[], None] = lambda: None
    # Contenders that are shown beside the peers, but do not do the same work.
    references: tuple[str, ...] = ()
    peers: list[str] = field(init=False)

    def __post_init__(self):
        self.peers = [name for name in self.contenders if not name.startswith("zoo")]


def device() -> torch.device:
    found = torch.accelerator.current_accelerator(check_available=True)
    return torch.empty(0, device=found).device


def repeat(work: Callable[[], object], times: int = 1) -> Iterator[float]:
    while True:
        start = perf_counter()
        for _ in range(times):
            work()
        torch.get_device_module(device()).synchronize()
        yield (perf_counter() - start) / times


def measure(case: Case, threads: int) -> dict[str, dict[str, float]]:
    """For each contender, the median seconds and, if the case asks, the peak megabytes."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # In a process of its own, since a child inherits its parent's record of peak memory.
    (preparing := multiprocessing.get_context("fork").Process(target=case.prepare)).start()
    preparing.join()
    results = _timed(case, threads) if case.rounds else {}
    # With the stock allocator, which gives back what is freed, the peak is what was in use.
    for name, run in case.contenders.items() if case.memory else ():
        worker = _Worker(run, threads, False)
        worker.pipe.recv()
        seconds, megabytes = worker.step()
        results.setdefault(name, {"seconds": seconds})["megabytes"] = megabytes
        worker.stop()
    return results


def _timed(case: Case, threads: int) -> dict[str, dict[str, float]]:
    workers = {name: _Worker(run, threads, True) for name, run in case.contenders.items()}
    for worker in workers.values():
        worker.pipe.recv()
    if case.warm_up:
        for worker in workers.values():
            worker.step()
    rounds = [{name: w.step()[0] for name, w in workers.items()} for _ in range(case.rounds)]
    for worker in workers.values():
        worker.stop()
    return {name: {"seconds": statistics.median(r[name] for r in rounds)} for name in workers}


class _Worker:
    def __init__(self, contender: Contender, threads: int, keep_memory: bool):
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        arguments = (contender, threads, keep_memory, other_end)
        self.process = context.Process(target=_serve, args=arguments)
        self.process.start()
        other_end.close()

    def step(self) -> tuple[float, float]:
        self.pipe.send(True)
        return self.pipe.recv()

    def stop(self):
        self.pipe.send(False)
        self.process.join()


def _serve(contender: Contender, threads: int, keep_memory: bool, pipe):
    from zoo.memory import keep_freed_memory

    torch.set_num_threads(threads)
    if keep_memory:
        keep_freed_memory()
        os.environ.update(KEEPS_MEMORY)
    repeats = measured(contender)
    pipe.send("ready")
    while pipe.recv():
        pipe.send(next(repeats))


def measured(contender: Contender) -> Iterator[tuple[float, float]]:
    """Each repeat's seconds and the peak megabytes, unless another process has measured both."""
    imported = psutil.Process().memory_info().rss

    def with_peak(seconds):
        # Unlike ru_maxrss, this does not start from the peak of the parent process.
        status = Path("/proc/self/status").read_text()
        return seconds, (1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) - imported) / 1e6

    return (each if isinstance(each, tuple) else with_peak(each) for each in contender())
