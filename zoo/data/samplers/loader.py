"""Gives a process its share of the training steps, and makes batches ahead of time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from lightning import Trainer

from zoo.data.samplers.batches import Batches, Step, draw_seed
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.ops.transfer import pin

_WORKERS = 4


def processes(trainer: Trainer | None) -> int:
    return 1 if trainer is None else trainer.num_devices * trainer.num_nodes


class Loader:
    """Every process takes as many steps. The few left over are others in each epoch.

    Args:
        workers: Threads that make batches. They share the graph, and the kernels free the GIL.
            None takes a few for a GPU, and none for the CPU.
    """

    def __init__(self, batches: Batches, trainer: Trainer | None, workers: int | None) -> None:
        self.batches, self.trainer = batches, trainer
        self.device = torch.device("cpu") if trainer is None else trainer.strategy.root_device
        self.workers = _WORKERS * (self.device.type != "cpu") if workers is None else workers
        self._asked: list[Callable[[Graph], object]] = []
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
        if not self.workers or len(steps) == 1:
            yield from (step() for step in steps)
            return
        for batch in self._ahead(steps):
            yield batch
            self._asked = batch.hosted_functions()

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
                waiting.append(pool.submit(self._ready, step))
                if len(waiting) > self.workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _ready(self, step: Step) -> Graph:
        """With the structure that the model asked of an earlier batch, and set to be sent."""
        batch = step()
        for function in self._asked:
            batch.derived(function)
        if self.device.type != "cpu":
            pin(batch.stored.values(), self.device)
        return batch
