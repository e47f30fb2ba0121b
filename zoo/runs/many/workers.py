"""Runs jobs side by side, so that one that crashes its process takes no other with it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

import torch


def side_by_side[J](
    work: Callable[[J], str | None], jobs: Sequence[J], workers: int, start: Callable[[], None]
) -> Iterator[tuple[J, str | None]]:
    """Yield each job as it ends, with why it failed. Each process calls `start` once."""
    threads = max(torch.get_num_threads() // workers, 1)
    waiting = list(reversed(jobs))
    running: dict[Future[str | None], tuple[J, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    before = set(multiprocessing.active_children())
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                worker, job = idle.pop() if idle else _worker(threads, start), waiting.pop()
                running[worker.submit(work, job)] = job, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    yield job, "Its process died, perhaps for lack of memory. Try fewer --jobs."
                else:
                    idle.append(worker)
                    yield job, future.result()
    finally:
        for process in set(multiprocessing.active_children()) - before:
            process.kill()


def _worker(threads: int, start: Callable[[], None]) -> ProcessPoolExecutor:
    # Neither OpenMP nor CUDA survives a fork.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _begin, (threads, start))


def _begin(threads: int, start: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
