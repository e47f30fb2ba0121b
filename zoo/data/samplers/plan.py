"""How a model is given its batches."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import torch

from zoo.graph import Needs
from zoo.registry import Choice

SamplerName = Annotated[str, Choice("sampler")]

_FANOUTS, SEEDS, _LEAST_STEPS = [15, 10, 5], 1024, 4


@dataclass(frozen=True)
class Sampling:
    """The options of `OneGraph` that shape a sample."""

    fanout: list[int] | None = None
    by_weight: bool = False
    walk_length: int = 2
    cluster_size: int = 250
    evaluation: bool = False


@dataclass(frozen=True)
class Plan:
    """How to batch for a model.

    Attributes:
        sampler: What training samples with, or None for nothing.
        sweeps: Whether evaluation computes the graph a part at a time.
    """

    needs: Needs = field(default_factory=Needs)
    batch_size: int | None = None
    sampling: Sampling = field(default_factory=Sampling)
    sampler: str | None = None
    sweeps: bool = False
    device: torch.device = field(default=torch.device("cpu"))

    @property
    def fanouts(self) -> list[int | None]:
        """One for each hop. The last that is given serves the later ones."""
        given, hops = self.sampling.fanout or _FANOUTS, self.needs.hops or 0
        return [None if count < 0 else count for count in (given + given[-1:] * hops)[:hops]]

    def seeds_of(self, targets: int) -> int:
        return self.batch_size or min(SEEDS, math.ceil(targets / _LEAST_STEPS))
