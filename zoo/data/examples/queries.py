"""Links as questions: which nodes does this node have this relation to?"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from zoo.data.links import Relation
from zoo.ops import Pattern


@dataclass(frozen=True)
class Queries:
    """Distinct questions, each with a row of `answers`.

    Attributes:
        relation: With R relations, R + r asks for the nodes that have relation r to this one.
    """

    node: Tensor
    relation: Tensor
    answers: Pattern

    @staticmethod
    def of(
        ends: Tensor, relation: Tensor, relations: Sequence[Relation], nodes: int, backward: bool
    ) -> "Queries":
        """The questions that these links answer. Undirected links always answer from both ends."""
        directed = torch.tensor([each.directed for each in relations])[relation]
        flipped = ~directed | backward
        asked, answer = torch.cat([ends, ends[:, flipped].flip(0)], 1)
        kinds = torch.cat([relation, (relation + len(relations) * directed)[flipped]])
        keys, row = (kinds * nodes + asked).unique(return_inverse=True)
        row, answer = (entries := (row * nodes + answer).unique()) // nodes, entries % nodes
        answers = Pattern.of_counts(row.bincount(minlength=len(keys)), answer.int(), nodes)
        return Queries(keys % nodes, keys // nodes, answers)

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, rows: Tensor) -> "Queries":
        return Queries(self.node[rows], self.relation[rows], self.answers[rows])

    def answers_to(self, node: Tensor, relation: Tensor) -> Tensor:
        """`[2, answers]`: the place of a question among those given, and a node that answers it."""
        nodes = self.answers.shape[1]
        own, wanted = self.relation * nodes + self.node, relation * nodes + node
        rows = torch.searchsorted(own, wanted)
        present = (torch.cat([own, own.new_full((1,), -1)])[rows] == wanted).nonzero()[:, 0]
        found = self.answers[rows[present]]
        return torch.stack([present[found.row], found.col.long()])

    def with_at_most(self, count: int) -> "Queries":
        """A question with more answers is repeated, and each copy gets some of them."""
        row = self.answers.row
        place = torch.arange(len(row)) - self.answers.rowptr[row]
        starts = (place % count == 0).nonzero()[:, 0]
        rowptr = torch.cat([starts, starts.new_tensor([len(row)])]).int()
        answers = Pattern(rowptr, self.answers.col, self.answers.shape[1])
        return Queries(self.node[row[starts]], self.relation[row[starts]], answers)

    def attributes(self, relations: Sequence[Relation]) -> dict[str, Tensor | None]:
        """As a batch carries them."""
        answers = torch.stack([self.answers.row, self.answers.col]).long()
        return query_attributes(self.node, self.relation, relations) | {"answer_index": answers}


def query_attributes(
    node: Tensor, relation: Tensor, relations: Sequence[Relation]
) -> dict[str, Tensor | None]:
    """With node types, `query_answer_type` is the one that can answer each question."""
    types = [each.end_types[end] for end in (1, 0) for each in relations if each.end_types]
    wanted = torch.tensor(types)[relation] if types else None
    return {"query_index": node, "query_type": relation, "query_answer_type": wanted}
