"""A stage's batches, as steps that can be shared among processes and threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from zoo.graph import Graph

Step = Callable[[], Graph]


class Batches:
    def __len__(self) -> int:
        raise NotImplementedError

    def steps(self) -> list[Step]:
        """An epoch's. This call alone draws on torch's random state."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Graph]:
        # Lazily: a resumed Trainer asks for this before the random state is restored.
        yield from (step() for step in self.steps())


class Chunks(Batches):
    """Some units, in batches of about equal size: a last batch of one would break BatchNorm."""

    def __init__(
        self, units: Tensor, size: int, batch: Callable[[Tensor], Graph], shuffled: bool = False
    ) -> None:
        self.units, self.size, self.batch, self.shuffled = units, size, batch, shuffled

    def __len__(self) -> int:
        return math.ceil(len(self.units) / self.size)

    def steps(self) -> list[Step]:
        units = self.units[torch.randperm(len(self.units))] if self.shuffled else self.units
        return [partial(self.batch, chunk) for chunk in units.tensor_split(len(self))]


@dataclass(frozen=True)
class Period:
    """A graph and the targets to predict from it.

    Attributes:
        count: How many targets.
        size: How many a batch takes.
        batch: Makes the batch for some of them, given a source of chance.
    """

    count: int
    size: int
    batch: Callable[[Tensor, torch.Generator], Graph]

    @property
    def steps(self) -> int:
        return math.ceil(self.count / self.size)


class Shuffled(Batches):
    """Every period's targets, in new batches each epoch. They follow torch's seed."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods

    def __len__(self) -> int:
        return sum(period.steps for period in self.periods)

    def steps(self) -> list[Step]:
        generator = seeded(draw_seed())
        chunks = [
            (period, chunk)
            for period in self.periods
            for chunk in torch.randperm(period.count, generator=generator).tensor_split(
                period.steps
            )
        ]
        order = torch.randperm(len(chunks), generator=generator).tolist()
        return [
            partial(_made, chunks[number][0], chunks[number][1], draw_seed(generator))
            for number in order
        ]


class Once(Batches):
    """One batch, made when it is first asked for."""

    def __init__(self, make: Step) -> None:
        self.make = make

    def __len__(self) -> int:
        return 1

    def steps(self) -> list[Step]:
        return [lambda: self._batch]

    @cached_property
    def _batch(self) -> Graph:
        return self.make()


def seeded(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def draw_seed(generator: torch.Generator | None = None) -> int:
    return int(torch.randint(1 << 62, (), generator=generator))


def _made(period: Period, chunk: Tensor, seed: int) -> Graph:
    return period.batch(chunk, seeded(seed))
