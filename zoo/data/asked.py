"""Reads the pairs that a user asks about."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.data.ids import Ids
from zoo.data.links import Relation
from zoo.errors import UserError, some
from zoo.tables.cells import TEXT, folded
from zoo.tables.table import Table


@dataclass(frozen=True)
class PairTable:
    """A table of pairs, and which of its columns are for what."""

    table: Table
    ends: list[str]
    relation: str | None = None
    features: Tensor | None = None

    def numbered(self, ids: Ids, relations: tuple[Relation, ...]) -> tuple[Tensor, Tensor]:
        """`[2, rows]` of nodes, and each row's relation."""
        relation = self._relations(relations)
        kinds, pairs = list(ids.by_type), torch.full((2, len(self.table)), -1)
        for end, column in enumerate(self.ends):
            text = self.table.filled_ids(column, "both its ends")
            wanted = torch.tensor([(each.end_types or (0, 0))[end] for each in relations])[relation]
            for kind in wanted.unique():
                pairs[end] = torch.where(wanted == kind, ids.numbers(kinds[kind], text), pairs[end])
            if (absent := pairs[end] < 0).any():
                remedy = "Mend them, or give tables that have these nodes."
                raise self.table.fault(column, absent.numpy(), "not in the graph", remedy)
        return pairs, relation

    def _relations(self, relations: tuple[Relation, ...]) -> Tensor:
        if len(relations) == 1:
            return torch.zeros(len(self.table), dtype=torch.long)
        names = [each.name for each in relations]
        if self.relation is None:
            raise UserError(
                f"{self.table.name} needs a column of relations, such as {some(names)}."
            )
        text = folded(self.table.filled(self.relation, "a relation"))
        found = pc.index_in(text, folded(pa.array(names, TEXT)))
        if found.null_count:
            unknown = found.is_null().to_numpy(zero_copy_only=False)
            raise self.table.fault(self.relation, unknown, "no relation", f"Known: {some(names)}.")
        return torch.tensor(found.to_numpy()).long()
