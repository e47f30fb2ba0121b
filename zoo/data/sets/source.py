"""What a source of many graphs hands to its data module."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.base import Fitted, Stage, Target
from zoo.data.cache import fingerprint
from zoo.data.ids import Ids
from zoo.data.labels import Labels, read_labels
from zoo.data.tables.columns import encode_numbers, fit_numbers
from zoo.errors import UserError
from zoo.graph import Graph


class RawSet:
    """Graphs before anything is fitted on them.

    Attributes:
        identity: A hash of their content.
        ids: A name for each, in their order.
        sizes: How many nodes each has. One with none could not be read, and takes no part.
        twins: If some are the same thing, a key that those share.
    """

    identity: str
    ids: Ids
    sizes: Tensor
    twins: Tensor | None = None

    def read_labels(self, target: Target) -> Labels:
        raise NotImplementedError

    def graph(self, fitted: Fitted, training: Tensor) -> Graph:
        """All as one, graph after graph. What `fitted` lacks is fitted on the nodes of a mask."""
        raise NotImplementedError

    def names(self) -> dict[str, pa.Array]:
        """The columns that name each graph in a table."""
        return {"id": self.ids.text}

    def id_names(self) -> list[str]:
        """What the user's table calls the column `id` of those."""
        return []

    def own_splits(self) -> dict[Stage, Tensor]:
        """For each stage, a `[graphs, splits]` mask. Empty if it has none."""
        return {}

    def groups(self) -> Tensor | None:
        return None

    def scaffolds(self) -> Tensor | None:
        """For molecules, a key for each ring system."""
        return None


class TensorSet(RawSet):
    """Graphs that are already tensors.

    Args:
        graph: All of them as one, graph after graph.
        sizes: How many nodes each has.
        labels: A class number or a row of values for each. -1 or NaN means unknown.
        label_names: The classes, or the columns of `labels`.
    """

    def __init__(
        self, graph: Graph, sizes: Tensor, labels: Tensor | None, label_names: Sequence[str] = ()
    ) -> None:
        owner = torch.repeat_interleave(sizes)
        edges = graph.edge_index
        if len(owner) != graph.num_nodes or (
            edges.numel() and not 0 <= edges.min() <= edges.max() < len(owner)
        ):
            raise UserError(
                f"The sizes add up to {len(owner)}, which the nodes and edges must fit."
            )
        if not torch.equal(*owner[edges]):
            raise UserError("An edge joins two different graphs.")
        self.whole, self.sizes, self.labels, self.label_names = graph, sizes, labels, label_names
        self.ids, self.identity = Ids.counting(len(sizes)), fingerprint(graph, sizes)

    def read_labels(self, target: Target) -> Labels:
        return read_labels(self.labels, tuple(self.label_names), len(self.sizes), target, "graphs")

    def graph(self, fitted: Fitted, training: Tensor) -> Graph:
        whole = self.whole
        masks = {"x": training, "edge_attr": training[whole.edge_index[0]]}
        scaled = {
            name: _scaled(whole[name], masks[name], fitted, name) for name in masks if name in whole
        }
        return whole.replace(**scaled, num_nodes=whole.num_nodes)


def _scaled(values: Tensor, training: Tensor, fitted: Fitted, name: str) -> Tensor | None:
    """Columns of 0 and 1 stay as they are, and the others are encoded as a table's would be."""
    if name not in fitted:
        seen = values[training]
        others = ((seen != 0) & (seen != 1)).any(0).nonzero()[:, 0].tolist()
        states = {column: fit_numbers(seen[:, column].double().numpy())[0] for column in others}
        fitted[name] = {"width": values.size(1), "states": states}
    if (width := fitted[name]["width"]) != values.size(1):
        raise UserError(f"{name}: the model was trained on {width} columns, not {values.size(1)}.")
    states = fitted[name]["states"]
    blocks = [values[:, [c for c in range(width) if c not in states]].nan_to_num().numpy()]
    blocks += [encode_numbers(values[:, c].double().numpy(), s) for c, s in states.items() if s]
    return torch.from_numpy(np.hstack(blocks, dtype=np.float32))
