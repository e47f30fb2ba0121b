"""The data module for alignment."""

from pathlib import Path
from typing import Any

from zoo.data.examples.base import Examples, Question
from zoo.data.examples.matches import MatchExamples
from zoo.data.examples.one_graph import OneGraphExamples
from zoo.data.ids import as_in_training
from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.pairs.files import Named, read_folder, read_known, read_side
from zoo.data.sources.pairs.source import PairSource
from zoo.data.sources.reading import ReadsFiles
from zoo.data.stages import Fitted
from zoo.data.transforms.one_graph import Usual
from zoo.errors import UserError
from zoo.options import DropRate, Size
from zoo.registry import register
from zoo.tables.reading import Readable, located
from zoo.tables.table import Column, Dialect


@register
class GraphPair(ReadsFiles, OneGraph):
    """Two graphs, and some pairs of nodes that are known to be the same.

    Args:
        path: A DBP15K or an OpenEA folder, in the working folder or else in the data folder.
        left: Or a table of the first graph: triples, as `Triples` reads them, or edges' two ends.
        right: The same of the second graph. Its ids and relations are its own.
        pairs: A table of a left id and the right id of the same thing.
        left_nodes: A table of ids and attributes, which are compared as text, whatever the columns.
        right_nodes: The same of the second graph.
        left_vectors: A table of ids and numbers, in a space that both graphs share.
        right_vectors: The same of the second graph.
        names: Compare the nodes' names too: a folder's URIs, or else the ids.
        attributes: Compare an OpenEA folder's attributes too.
        directed: Whether an edge's direction means something. By default, if it has a relation.
        seeds: Learn and select on only so many pairs.
        val_size: The share of the seeds to validate on; by default 0.1.
        test_size: The share of the pairs to test on: by default 0.7 of a folder's, as papers do,
            and 0.1 of your own.
        source: The column of both graphs' tables where an edge starts.
        relation: That of its relation.
        target: That where it ends.
        node_id: The column of ids in the tables of nodes and of vectors.
        left_id: The column of `pairs` that holds the left ids.
        right_id: The one that holds the right ids.
    """

    added_options = (
        "source",
        "relation",
        "target",
        "node_id",
        "left_id",
        "right_id",
        "decimal",
        "day_first",
    )
    source: PairSource

    def __init__(
        self,
        path: Path | None = None,
        *,
        left: Readable | None = None,
        right: Readable | None = None,
        pairs: Readable | None = None,
        left_nodes: Readable | None = None,
        right_nodes: Readable | None = None,
        left_vectors: Readable | None = None,
        right_vectors: Readable | None = None,
        names: bool = False,
        attributes: bool = False,
        directed: bool | None = None,
        seeds: Size | None = None,
        val_size: DropRate | None = None,
        test_size: DropRate | None = None,
        source: Column | None = None,
        relation: Column | None = None,
        target: Column | None = None,
        node_id: Column | None = None,
        left_id: Column | None = None,
        right_id: Column | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(val_size=val_size, test_size=test_size, **kwargs)
        self.tables = {
            "left": (left, left_nodes, left_vectors),
            "right": (right, right_nodes, right_vectors),
        }
        given = [file is not None for files in self.tables.values() for file in files]
        if path is None and not (given[0] and given[3] and pairs is not None):
            raise UserError("Give --data.path, or --data.left, --data.right and --data.pairs.")
        if path is not None and (any(given) or pairs is not None):
            raise UserError(
                "Give --data.path or tables. To replace a folder, add --data.path null."
            )
        self.path = self.arguments["path"] = None if path is None else located(path)
        self.pairs, self.names, self.attributes = pairs, names, attributes
        self.directed, self.seeds = directed, seeds
        self.named = Named((source, relation, target), node_id, (left_id, right_id))

    @property
    def title(self) -> str:
        return "pair" if self.path is None else self.path.name

    def source_settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().source_settings().items() if name != "seeds"}

    def load(self) -> PairSource:
        return self._read(self.dialect)

    def load_like(self, fitted: Fitted) -> PairSource:
        return self.source if self.path else self._read(as_in_training(self.dialect, fitted))

    def _read(self, dialect: Dialect) -> PairSource:
        if self.path is not None:
            sides, known, names = read_folder(self.path.expanduser(), self.attributes)
        else:
            sides = [
                read_side(*files, dialect, role, self.named) for role, files in self.tables.items()
            ]
            known, names = read_known(self.pairs, dialect, sides, self.named), [None, None]
        typed = any(side.edges[1][0].as_py() for side in sides)
        directed = typed if self.directed is None else self.directed
        return PairSource(sides, known, names if self.names else None, directed)

    def examples(self, source: Any, question: Question) -> Examples:
        if question.units != "matches":
            return super().examples(source, question)
        rule = self.rule.or_sizes(0.1, 0.1 if self.path is None else 0.7)
        return MatchExamples(source, question, rule, self.seeds)

    def usual_structure(self, examples: OneGraphExamples) -> Usual:
        """Degrees differ between the graphs, so no model is given them unasked."""
        return [], []
