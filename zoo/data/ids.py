"""The user's own names for the nodes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from zoo.tables import identifiers
from zoo.tables.cells import TEXT
from zoo.tables.table import Dialect


@dataclass(frozen=True)
class Ids:
    """Nodes are numbered type after type, and within a type in the order of their ids.

    That makes the numbering the same whatever the order of a table's rows.
    """

    by_type: dict[str, pa.Array]
    # For signals, the ids in the order in which the user gave them.
    given: tuple[str, ...] = ()

    @staticmethod
    def counting(count: int) -> "Ids":
        return Ids({"": identifiers.counting(count)})

    def __len__(self) -> int:
        return sum(map(len, self.by_type.values()))

    def span(self, kind: str) -> slice:
        kinds = list(self.by_type)
        start = sum(len(self.by_type[before]) for before in kinds[: kinds.index(kind)])
        return slice(start, start + len(self.by_type[kind]))

    @cached_property
    def text(self) -> pa.Array:
        return pa.concat_arrays(list(self.by_type.values()))

    @cached_property
    def types(self) -> Tensor:
        return torch.repeat_interleave(torch.tensor([len(ids) for ids in self.by_type.values()]))

    def numbers(self, kind: str, ids: pa.Array) -> Tensor:
        """The node of each id, or -1."""
        found = pc.index_in(ids, self.by_type[kind]).fill_null(-1).to_numpy().astype(np.int64)
        return torch.from_numpy(np.where(found < 0, -1, found + self.span(kind).start))

    @property
    def given_order(self) -> Tensor:
        return self.numbers("", pa.array(self.given, TEXT))

    def includes(self, text: str) -> bool:
        return any(pc.index(ids, text).as_py() >= 0 for ids in self.by_type.values())

    def among(self, other: "Ids") -> Tensor:
        """Each node's number in `other`, or -1."""
        return torch.cat(
            [
                other.numbers(kind, ids) if kind in other.by_type else torch.full((len(ids),), -1)
                for kind, ids in self.by_type.items()
            ]
        )

    def names(self, nodes: Tensor) -> list[str]:
        return list(self.text.take(nodes.numpy()).to_pylist())

    def columns(self, nodes: Tensor) -> dict[str, pa.Array]:
        """What names these nodes in a table: `id` and, if there are several, `node_type`."""
        names = {"id": self.text.take(nodes.numpy())}
        if len(self.by_type) > 1:
            names["node_type"] = pa.array(list(self.by_type)).take(self.types[nodes].numpy())
        return names

    def pack(self) -> dict[str, Any]:
        return {kind: pack_text(ids) for kind, ids in self.by_type.items()}

    @staticmethod
    def unpack(packed: dict[str, Any]) -> "Ids":
        return Ids({kind: unpack_text(*parts) for kind, parts in packed.items()})


def pack_text(text: pa.Array) -> tuple[Tensor, Tensor]:
    """As tensors: a list of a million strings would take seconds to save and to load."""
    _, offsets, data = pa.concat_arrays([text.fill_null("")]).buffers()
    offsets = np.frombuffer(offsets, np.int64)[: len(text) + 1]
    data = np.frombuffer(data or b"", np.uint8)[: offsets[-1]]
    return torch.tensor(offsets), torch.tensor(data)


def unpack_text(offsets: Tensor, data: Tensor) -> pa.Array:
    buffers = (pa.py_buffer(part.numpy()) for part in (offsets, data))
    text = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
    text.validate(full=True)
    return pc.if_else(pc.equal(text, ""), None, text)


def as_in_training(dialect: Dialect, fitted: dict[str, Any]) -> Dialect:
    """A run of 0.1.0 may have ids that are now spelt otherwise. It must still find its nodes."""
    ids = Ids.unpack(fitted["ids"]).text if fitted.get("ids") else None
    is_old = ids is not None and not identifiers.canonical(ids).equals(ids)
    return replace(dialect, exact_ids=is_old)
