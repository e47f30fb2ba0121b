"""Two graphs as one, whose node types are `left` and `right`."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch
from torch import Tensor

from zoo import ops
from zoo.data.cache import fingerprint
from zoo.data.ids import Ids
from zoo.data.labels import Labels
from zoo.data.links import Links, Relation
from zoo.data.source import RawPair
from zoo.data.sources.pairs.files import SIDES, Known, Side, Texts
from zoo.data.sources.tables.edges import edge_set
from zoo.data.stages import Fitted, Target
from zoo.data.transforms.scaling import side_by_side
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.notices import tell
from zoo.ops import SparseMatrix
from zoo.tables.cells import folded

MAX_PIECES = 50_000


class PairSource(RawPair):
    """Each graph has relations of its own, even where their names agree.

    Args:
        names: If the nodes' names are to be features, each side's ids and names. With None, the
            ids are the names.
        directed: Whether a reverse edge is a relation of its own.
    """

    ids: Ids

    def __init__(
        self, sides: list[Side], known: Known, names: list[Texts | None] | None, directed: bool
    ) -> None:
        self.sides, self.names, self.directed = sides, names, directed
        every = [pc.unique(pa.chunked_array([s.listed, s.edges[0], s.edges[2]])) for s in sides]
        self.ids = Ids({kind: ids.sort() for kind, ids in zip(SIDES, every, strict=True)})
        self.num_nodes = len(self.ids)
        self.order = torch.cat([self.ids.numbers(*each) for each in zip(SIDES, every, strict=True)])
        ends = [
            [self.ids.numbers(kind, side.edges[end]) for end in (0, 2)]
            for kind, side in zip(SIDES, sides, strict=True)
        ]
        self.ends = torch.cat([torch.stack(each, 1) for each in ends])
        marked = [
            pc.utf8_replace_slice(folded(side.edges[1]), 0, 0, f"{kind} ")
            for kind, side in zip(SIDES, sides, strict=True)
        ]
        self.relations = pa.concat_arrays(marked)
        self._read_pairs(known)
        self.identity = fingerprint(
            self.ids.pack(), self.ends, self.relations.to_pylist(), self._texts, self._vectors
        )
        # Beside the identity, as a `Source` keeps its labels.
        self.labels = (self.pairs, self.parts)

    def read_labels(self, target: Target) -> Labels:
        raise UserError("A pair of graphs has no labels. It serves Alignment and EdgePretraining.")

    @cached_property
    def links(self) -> Links:
        """Untyped, so that pretraining contrasts pairs and need not score every node."""
        relation = torch.zeros(len(self.ends), dtype=torch.long)
        return Links(self.num_nodes, self.ends.T, relation, (Relation("", directed=False),))

    def fit(self, view: View) -> Fitted:
        return {
            "relations": pc.unique(self.relations).sort().to_pylist(),
            "featureless": self._texts is None and self._vectors is None,
            **({} if self._texts is None else {"pieces": self._shared_pieces(self._texts)}),
        }

    def for_trained(self, graph: Graph, trained: Ids) -> Graph:
        return graph.replace(trained_id=self.ids.among(trained))

    def graph_at(self, columns: Fitted, view: View) -> Graph:
        known = columns.get("relations", [])
        # Each side has one more relation, for any that training never saw.
        unseen = len(known) + self.ids.types[self.ends[:, 0]]
        found = torch.tensor(
            pc.index_in(self.relations, pa.array(known, self.relations.type))
            .fill_null(-1)
            .to_numpy()
        )
        rows = {"ends": self.ends, "relation": torch.where(found < 0, unseen, found)}
        if view.hidden is not None:
            rows = {
                name: values[~view.hidden]
                for name, values in (rows | {"link": ~view.hidden}).items()
            }
        edges = edge_set(rows, "The graphs", self.num_nodes, self.directed, reverse=True)
        return Graph(
            side_by_side(self._features(columns)),
            num_nodes=self.num_nodes,
            n_id=torch.arange(self.num_nodes),
            trained_id=torch.arange(self.num_nodes),
            node_type=self.ids.types,
            num_relations=(len(known) + 2) * (1 + self.directed),
            **edges,
        )

    def _read_pairs(self, known: Known) -> None:
        table, ends = known.table, []
        for kind, column in zip(SIDES, known.columns, strict=True):
            ends.append(self.ids.numbers(kind, table.filled_ids(column, "both its nodes")))
        pairs = torch.stack(ends)
        for kind, column, absent in zip(SIDES, known.columns, (pairs < 0).numpy(), strict=True):
            if absent.mean() > 0.5:
                raise table.fault(
                    column,
                    absent,
                    f"not in the {kind} graph",
                    "Are the columns the other way round?",
                )
            if absent.any():
                tell(
                    str(
                        table.fault(
                            column, absent, f"not in the {kind} graph", "They are left out."
                        )
                    )
                )
        rows = np.unique(pairs.numpy(), axis=1, return_index=True)[1]
        rows = rows[(pairs >= 0).all(0).numpy()[rows]]
        self.pairs = pairs[:, rows]
        for column, nodes in zip(known.columns, self.pairs.numpy(), strict=True):
            remedy = "A node can have one match. Keep the right one."
            table.take(pa.array(rows)).refuse_repeats(column, nodes, "in another pair too", remedy)
        self.parts = None if known.parts is None else torch.tensor(known.parts)[:, rows]

    @cached_property
    def _texts(self) -> list[str] | None:
        """All that is written of each node."""
        if self.names is None and all(side.texts is None for side in self.sides):
            return None
        if len({side.texts is None for side in self.sides}) > 1:
            raise UserError("Only one graph has attributes. Give both, or neither.")
        pieces: list[list[str]] = [[] for _ in range(self.num_nodes)]
        for number, (kind, side) in enumerate(zip(SIDES, self.sides, strict=True)):
            own = self.ids.by_type[kind]
            rows: list[tuple[Texts, Any]] = [] if side.texts is None else [(side.texts, str)]
            rows += [] if self.names is None else [(self.names[number] or (own, own), _local_name)]
            for (ids, cells), clean in rows:
                for node, cell in zip(
                    self.ids.numbers(kind, ids).tolist(), cells.to_pylist(), strict=True
                ):
                    if node >= 0 and cell:
                        pieces[node].append(clean(cell))
        return [" ".join(sorted(each)) for each in pieces]

    @cached_property
    def _vectors(self) -> Tensor | None:
        given = [side.vectors for side in self.sides if side.vectors is not None]
        if not given:
            return None
        if len(given) < 2 or given[0][1].shape[1] != given[1][1].shape[1]:
            raise UserError("Both graphs need vectors, of the same width.")
        vectors = torch.zeros(self.num_nodes, given[0][1].shape[1])
        for kind, (ids, values) in zip(SIDES, given, strict=True):
            vectors[self.ids.numbers(kind, ids)] = torch.from_numpy(values)
        return vectors

    def _shared_pieces(self, texts: list[str]) -> Fitted:
        """The runs of three letters that both graphs have, and their rarity."""
        counter = _counter().fit([*texts, "abc"])
        counts = counter.transform(texts)
        left, right = (np.ravel(counts[self.ids.span(kind)].sum(0)) for kind in SIDES)
        shared = np.argsort(-np.minimum(left, right), kind="stable")[:MAX_PIECES]
        shared = np.sort(shared[np.minimum(left, right)[shared] > 0])
        if not len(shared):
            raise UserError("The two graphs' names and attributes have no letters in common.")
        idf = torch.tensor(np.log(self.num_nodes / (left + right)[shared] + 1)).float()
        return {"text": counter.get_feature_names_out()[shared].tolist(), "idf": idf}

    def _features(self, columns: Fitted) -> list[Any]:
        """Texts become TF-IDF of those runs."""
        blocks: list[Any] = [] if self._vectors is None else [self._vectors]
        if self._texts is None or "pieces" not in columns:
            return blocks
        counts = _counter(columns["pieces"]["text"]).transform(self._texts)
        weighted = counts @ scipy.sparse.diags_array(columns["pieces"]["idf"].numpy())
        return [*blocks, ops.unit_rows(SparseMatrix.from_scipy(weighted), 2)]


def _counter(pieces: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    runs = {"analyzer": "char_wb", "ngram_range": (3, 3), "strip_accents": "unicode"}
    return CountVectorizer(vocabulary=pieces, binary=True, **runs)


def _local_name(name: str) -> str:
    """What follows the address of a URI."""
    return unquote(re.sub(r"^<?https?://[^/]+/(\w+/)?|>$", "", name)).replace("_", " ")
