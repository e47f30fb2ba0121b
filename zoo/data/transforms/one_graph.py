"""From a raw graph to the one a model reads: scaled features, added edges, structural features."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from zoo.data.cache import cached
from zoo.data.ids import Ids
from zoo.data.source import RawGraph
from zoo.data.stages import Fitted, Stage
from zoo.data.transforms.base import Transforms
from zoo.data.transforms.rewiring import Rewiring, nearest_neighbours, rewired, with_relation
from zoo.data.transforms.scaling import Scaling, apply_scaling, fit_scaling, side_by_side
from zoo.data.transforms.structure import PER_GRAPH, Structure, structure_features
from zoo.data.view import GraphAt, View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.notices import tell
from zoo.ops import Pattern, SparseMatrix

Usual = tuple[list[Structure], list[Structure]]
"""The features to compute from the edges: for nodes with features of their own, and with none."""


@dataclass(frozen=True)
class Assembly:
    """The options of `OneGraph` that shape the graph.

    Attributes:
        reading: Those that decide what the source holds, for the cache.
    """

    scaling: Scaling | None
    svd: int | None
    structure: list[Structure] | None
    knn: int | None
    rewire: Rewiring | None
    rewire_edges: int
    reading: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class GraphTransforms(Transforms):
    """`identity` and `ids` are of the source that the model was last trained on."""

    options: Assembly
    columns: Fitted
    featureless: bool
    identity: str
    ids: dict[str, Any] | None
    structure: dict[Structure, Fitted]
    scaling: Fitted | None = None

    @classmethod
    def fit(
        cls, source: RawGraph, view: View, options: Assembly, usual: Usual
    ) -> tuple[Self, Graph]:
        """The transforms, and what they make of the view that they are fitted on."""

        def compute() -> dict[str, Any]:
            state = source.fit(view) | _nodes_of(source)
            graph = source.graph_at(state, view)
            names = _structure(options, view, usual, state["featureless"])
            state["structure"] = {name: {} for name in names}
            if graph.features is not None:
                state["scaling"] = fit_scaling(graph.features, options.scaling, options.svd)
            graph, structure = cls.load(state, options)._assembled(graph)
            return {"graph": _packed(graph), "fitted": state | {"structure": structure}}

        made = cached(compute, "graph", source.identity, asdict(options), usual, vars(view))
        return cls.load(made["fitted"], options), _unpacked(made["graph"])

    @classmethod
    def load(cls, state: Fitted, options: Assembly) -> Self:
        if "identity" not in state:
            raise UserError("This model was not trained on one graph.")
        columns, names = dict(state), ("featureless", "identity", "ids", "structure", "scaling")
        own = {name: columns.pop(name, None) for name in names}
        return cls(options, columns, **own)

    def state_dict(self) -> Fitted:
        own = {
            name: getattr(self, name) for name in ("featureless", "identity", "ids", "structure")
        }
        return self.columns | own | ({"scaling": self.scaling} if self.scaling else {})

    def apply(self, source: RawGraph, view: View) -> Graph:
        def compute() -> dict[str, Any]:
            graph = source.graph_at(self.columns, view)
            if source.identity != self.identity and (trained := self.trained_ids()):
                graph = source.for_trained(graph, trained)
            fixed = [name for name in self.structure if name in PER_GRAPH]
            if fixed and not self.knows_nodes(source):
                raise UserError(
                    f"This model's {' and '.join(fixed)} features exist only for the nodes it was "
                    "trained on, so it cannot embed others. Train it again on node columns, or "
                    "with --data.structure '[degree, pagerank]'."
                )
            return _packed(self._assembled(graph)[0])

        key = (source.identity, asdict(self.options), self.state_dict(), vars(view))
        return _unpacked(cached(compute, "applied", *key))

    def describe(self, graph_at: GraphAt, views: dict[Stage, View]) -> dict[str, Any]:
        training, graph = graph_at(views["train"]), graph_at(views["test"])

        def count(name: str, default: int) -> int:
            return int(graph[name].max()) + 1 if name in graph and len(graph[name]) else default

        relations = graph.get("num_relations") or count("edge_type", 0)
        counts: tuple[int, ...] = (training.num_edges,) * bool(training.num_edges)
        if "edge_type" in training:
            counts = tuple(training.edge_type.bincount(minlength=relations).tolist())
        return {
            "num_node_features": graph.num_node_features,
            "num_nodes": graph.num_nodes,
            "num_edge_features": graph.num_edge_features,
            "num_relations": relations,
            "num_node_types": count("node_type", 1),
            "weighted": graph.edge_weight is not None,
            "featureless": self.featureless,
            "relation_counts": counts,
        }

    def trained_ids(self) -> Ids | None:
        return None if self.ids is None else Ids.unpack(self.ids)

    def knows_nodes(self, source: RawGraph) -> bool:
        if source.ids is None or (trained := self.trained_ids()) is None:
            return source.identity == self.identity
        return trained.by_type == source.ids.by_type

    def adopted(self, source: RawGraph) -> Self:
        return replace(self, **_nodes_of(source))

    def _assembled(self, graph: Graph) -> tuple[Graph, dict[Structure, Fitted]]:
        """The graph; and the state of each structural feature, which is fitted if it is empty."""
        options = self.options
        if self.scaling:
            if graph.features is None:
                raise UserError("num_node_features: the model was trained on some; this has none.")
            graph["x"] = apply_scaling(graph.features, self.scaling)
        if options.knn:
            if self.featureless or graph.features is None:
                raise UserError("knn needs node features, and these nodes have none.")
            graph = with_relation(graph, nearest_neighbours(graph.features, options.knn))
        found = {name: structure_features(graph, name, x) for name, x in self.structure.items()}
        if found:
            own = [] if graph.features is None else [graph.features]
            graph["x"] = side_by_side([*own, *(values for values, _ in found.values())])
        if options.rewire:
            graph = with_relation(graph, rewired(graph, options.rewire, options.rewire_edges))
        return graph, {name: state for name, (_, state) in found.items()}


def _structure(options: Assembly, view: View, usual: Usual, featureless: bool) -> list[Structure]:
    if options.structure is not None:
        if view.edges_until is not None and (fixed := set(options.structure) & set(PER_GRAPH)):
            raise UserError(
                f"{' and '.join(sorted(fixed))} features would show training the future of a "
                "split by time. Use degree and pagerank."
            )
        return options.structure
    if not (featureless and usual[1]):
        return usual[0]
    tell(f"The nodes have no features, so they get these from the edges: {', '.join(usual[1])}.")
    return usual[1]


def _nodes_of(source: RawGraph) -> Fitted:
    return {"identity": source.identity, "ids": source.ids and source.ids.pack()}


def _packed(graph: Graph) -> dict[str, Any]:
    """In tensors and builtins, for the cache."""
    if isinstance(x := graph.features, SparseMatrix):
        return graph.stored | {"x": (x.pattern.rowptr, x.pattern.col, x.shape[1], x.values)}
    return graph.stored


def _unpacked(stored: dict[str, Any]) -> Graph:
    if isinstance(x := stored.get("x"), tuple):
        stored = stored | {"x": SparseMatrix(Pattern(*x[:3]), x[3])}
    return Graph(**stored)
