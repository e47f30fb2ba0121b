"""Raw data, with its ids and times. It is never changed, and knows no task."""

from functools import cached_property

import pyarrow as pa
import torch
from torch import Tensor

from zoo.data.asked import PairTable
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.links import Links
from zoo.data.stages import Fitted, Split, Target
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.tables.reading import Readable, read_table
from zoo.tables.roles import find_ends
from zoo.tables.table import Dialect


class RawData:
    """Nodes, graphs or steps, and what they can be split by.

    Attributes:
        identity: A hash of the content.
        ids: The user's names for the nodes or the graphs, or None if they are only numbered.
        usual_split: How to split it, unless it has a split of its own or the user names one.
    """

    identity: str
    ids: Ids | None = None
    usual_split = "random"

    def read_labels(self, target: Target) -> Labels:
        raise NotImplementedError

    def id_names(self) -> list[str]:
        """What the user's tables call the ids."""
        return []

    def own_splits(self) -> Split:
        """For each stage, a `[rows, splits]` mask. Empty if it has none."""
        return {}

    def times(self) -> Tensor:
        raise UserError("A split by time needs times. In tables, name them with --data.time.")

    def groups(self) -> Tensor:
        raise UserError("A split by group needs groups. In tables, name them with --data.group.")

    def scaffolds(self) -> Tensor:
        """A key for each ring system."""
        raise UserError("Only molecules have a scaffold split. Use --data.split random.")


class RawGraph(RawData):
    """One graph.

    Attributes:
        order: The nodes in the order in which the user gave them, if that is another.
    """

    num_nodes: int
    order: Tensor | None = None

    @cached_property
    def node_ids(self) -> Ids:
        return self.ids or Ids.counting(self.num_nodes)

    @property
    def has_labels(self) -> bool:
        return False

    @cached_property
    def links(self) -> Links | None:
        """The edges that a task on pairs is about, or None if there are none."""
        raise NotImplementedError

    def read_link_labels(self, target: Target) -> Labels:
        """A label for each row of `links`."""
        raise UserError("These edges have no labels. In tables, name them with --data.label.")

    def link_features(self, columns: Fitted) -> Tensor | None:
        """A row of features for each row of `links`, scaled as the graph's edges' are."""
        return None

    def read_pairs(self, file: Readable, columns: Fitted, features: bool) -> PairTable:
        """Pairs to score: their ends come first, and then any relation."""
        table = read_table(file, "pairs", Dialect(), is_id=self.node_ids.includes)
        ends = find_ends(table, is_id=self.node_ids.includes)
        later = [*table.columns][[*table.columns].index(ends[1]) + 1 :]
        return PairTable(table, ends, next(iter(later), None))

    def fit(self, view: View) -> Fitted:
        """How to encode its columns, from what a view shows; and whether it is `featureless`."""
        raise NotImplementedError

    def graph_at(self, columns: Fitted, view: View) -> Graph:
        """What a view shows, with `n_id`, encoded as `fit` has said."""
        raise NotImplementedError

    def for_trained(self, graph: Graph, trained: Ids) -> Graph:
        """One of its graphs, for a model that was trained on other data with these nodes."""
        return graph


class RawPair(RawGraph):
    """Two graphs as one.

    Attributes:
        pairs: `[2, pairs]` of nodes that are the same thing, in the order of their left nodes.
        parts: `[splits, pairs]`: its own splits, as 0, 1, 2, or -1 for none.
    """

    pairs: Tensor
    parts: Tensor | None


class RawSet(RawData):
    """Many graphs.

    Attributes:
        sizes: How many nodes each has. One with none could not be read, and takes no part.
        twins: If some are the same thing, a key that those share.
    """

    ids: Ids
    sizes: Tensor
    twins: Tensor | None = None

    def names(self) -> dict[str, pa.Array]:
        """The columns that name each graph in a table."""
        return {"id": self.ids.text}

    def node_places(self) -> tuple[Tensor, Tensor]:
        """Each node's graph, and its number within it."""
        graph = torch.repeat_interleave(self.sizes)
        return graph, torch.arange(len(graph)) - (self.sizes.cumsum(0) - self.sizes)[graph]

    def read_node_labels(self, target: Target) -> Labels:
        raise UserError(
            "This is many graphs with no labels on their nodes, so it cannot serve a task on nodes."
        )

    def node_keys(self) -> Tensor:
        """A hash of each node's number and of its graph, which is the same in any set."""
        raise NotImplementedError

    def node_splits(self) -> Split:
        """As `own_splits`, for the nodes."""
        return {}

    def fit(self, training: Tensor) -> Fitted:
        """How to encode its columns, from the nodes of a mask."""
        raise NotImplementedError

    def graph(self, columns: Fitted) -> Graph:
        """All as one, graph after graph, encoded as `fit` has said."""
        raise NotImplementedError
