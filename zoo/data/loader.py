"""Gives a process its share of the training steps, and makes batches ahead of time."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from lightning import Trainer

from zoo.data.batches import Batches, Step, draw_seed
from zoo.errors import UserError
from zoo.graph import Graph


def processes(trainer: Trainer | None) -> int:
    return 1 if trainer is None else trainer.num_devices * trainer.num_nodes


class Loader:
    """Every process takes as many steps. The few left over are others in each epoch.

    Args:
        workers: Threads that make batches. They share the graph, and the kernels free the GIL.
    """

    def __init__(self, batches: Batches, trainer: Trainer | None, workers: int = 0) -> None:
        self.batches, self.trainer, self.workers = batches, trainer, workers
        self.count = processes(trainer)
        if len(batches) < self.count:
            raise UserError(
                f"An epoch has {len(batches)} batches for {self.count} processes. "
                "Lower --data.batch_size, or use fewer devices."
            )

    def __len__(self) -> int:
        return len(self.batches) // self.count

    def __iter__(self) -> Iterator[Graph]:
        steps = self._own_steps()
        yield from self._ahead(steps) if self.workers else (step() for step in steps)

    def _own_steps(self) -> list[Step]:
        if self.trainer is None or self.count == 1:
            return self.batches.steps()
        seed, rank = self.trainer.strategy.broadcast(draw_seed()), self.trainer.global_rank
        torch.manual_seed(seed)
        steps = self.batches.steps()[rank :: self.count][: len(self)]
        # Each process then has dropout masks of its own.
        torch.manual_seed(seed + 1 + rank)
        return steps

    def _ahead(self, steps: list[Step]) -> Iterator[Graph]:
        waiting: deque[Future[Graph]] = deque()
        with ThreadPoolExecutor(self.workers) as pool:
            for step in steps:
                waiting.append(pool.submit(step))
                if len(waiting) > self.workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
