"""The edges that a link task may be asked about, as the source gives them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from zoo.errors import UserError


@dataclass(frozen=True)
class Relation:
    """A kind of link.

    Attributes:
        end_types: The node types that it starts and ends at, or None if it joins any.
    """

    name: str
    directed: bool
    end_types: tuple[int, int] | None = None

    @property
    def bipartite(self) -> bool:
        return self.end_types is not None and self.end_types[0] != self.end_types[1]


@dataclass(frozen=True)
class Links:
    """A row for each time that a link is listed, so a link may have several.

    Attributes:
        as_given: The ends, as `[2, rows]`.
        relation: Each row's place in `relations`.
        time: When each row appears. Minus infinity has always been there.
        part: The source's own split: 0, 1 and 2 for the stages, and -1 for none.
    """

    num_nodes: int
    as_given: Tensor
    relation: Tensor
    relations: tuple[Relation, ...]
    time: Tensor | None = None
    part: Tensor | None = None

    def __len__(self) -> int:
        return len(self.relation)

    @property
    def typed(self) -> bool:
        return len(self.relations) > 1

    @cached_property
    def ends(self) -> Tensor:
        """With the lower node of an undirected link first."""
        directed = torch.tensor([relation.directed for relation in self.relations])
        flipped = (self.as_given[0] > self.as_given[1]) & ~directed[self.relation]
        return torch.where(flipped, self.as_given.flip(0), self.as_given)

    @cached_property
    def pair(self) -> Tensor:
        """A key that a row shares with its repeats and its reverses, of any relation."""
        return pair_keys(self.ends, self.num_nodes)

    @cached_property
    def link(self) -> Tensor:
        """A key that a row shares with its repeats."""
        ordered = self.ends[0] * self.num_nodes + self.ends[1]
        if len(self.relations) * self.num_nodes**2 >= 2**63:
            raise UserError("The relations times the square of the nodes must be below 2⁶³.")
        return ordered * len(self.relations) + self.relation

    def distinct(self, rows: Tensor) -> Tensor:
        """One row for each link among those of this mask, in an order that the file's is not."""
        numbers = rows.nonzero()[:, 0]
        keys, order = self.link[numbers].sort()
        return numbers[order[keys.diff(prepend=keys[:1] - 1) != 0]]


def pair_keys(ends: Tensor, num_nodes: int) -> Tensor:
    """A number for each of `[2, pairs]`, whichever end comes first."""
    return torch.minimum(*ends) * num_nodes + torch.maximum(*ends)


def joint_keys(first: Tensor, *others: Tensor) -> Tensor:
    """Keys that are equal where all of these are, and ordered by the first and then the others."""
    for other in others:
        distinct, rank = other.unique(return_inverse=True)
        first = first.unique(return_inverse=True)[1] * len(distinct) + rank
    return first
