"""From a raw graph to the one a model reads: scaled features, added edges, structural features."""

from dataclasses import asdict, dataclass
from typing import Any

from zoo.data.base import Fitted
from zoo.data.cache import cached
from zoo.data.ids import Ids
from zoo.data.rewiring import Rewiring, nearest_neighbours, rewired, with_relation
from zoo.data.scaling import Scaling, apply_scaling, fit_scaling, side_by_side
from zoo.data.source import RawGraph
from zoo.data.structure_features import PER_GRAPH, Structure, structure_features
from zoo.data.view import View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.notices import tell
from zoo.ops import Pattern, SparseMatrix

Usual = tuple[list[Structure], list[Structure]]


@dataclass(frozen=True)
class Assembly:
    """The options of `OneGraph` that shape the graph."""

    scaling: Scaling | None
    svd: int | None
    structure: list[Structure] | None
    knn: int | None
    rewire: Rewiring | None
    rewire_edges: int

    def graph(
        self, source: RawGraph, settings: dict[str, Any], fitted: Fitted, view: View, usual: Usual
    ) -> Graph:
        """What a view shows. An empty `fitted` is filled from it, with the usual structure."""

        def assemble() -> dict[str, Any]:
            state = dict(fitted)
            stored = self._assemble(source, state, view, usual).stored
            if isinstance(x := stored.get("x"), SparseMatrix):
                stored["x"] = (x.pattern.rowptr, x.pattern.col, x.shape[1], x.values)
            return {"graph": stored, "fitted": {} if fitted else state}

        key = (source.identity, settings, asdict(self), fitted or usual, vars(view))
        made = cached(assemble, "graph", *key)
        fitted.update(made["fitted"])
        if isinstance(x := made["graph"].get("x"), tuple):
            made["graph"]["x"] = SparseMatrix(Pattern(*x[:3]), x[3])
        return Graph(**made["graph"])

    def _assemble(self, source: RawGraph, fitted: Fitted, view: View, usual: Usual) -> Graph:
        first = not fitted
        graph = source.graph_at(fitted, view)
        if first:
            fitted |= node_record(source)
            fitted["structure"] = {name: {} for name in self._structure(fitted, view, usual)}
            if graph.features is not None:
                fitted["scaling"] = fit_scaling(graph.features, self.scaling, self.svd)
        if "scaling" in fitted:
            if graph.features is None:
                raise UserError("num_node_features: the model was trained on some; this has none.")
            graph["x"] = apply_scaling(graph.features, fitted["scaling"])
        if self.knn:
            if fitted["featureless"] or graph.features is None:
                raise UserError("knn needs node features, and these nodes have none.")
            graph = with_relation(graph, nearest_neighbours(graph.features, self.knn))
        fixed = [name for name in fitted["structure"] if name in PER_GRAPH]
        if fixed and not first and not has_recorded_nodes(source, fitted):
            raise UserError(
                f"This model's {' and '.join(fixed)} features exist only for the nodes it was "
                "trained on, so it cannot embed others. Train it again on node columns, or with "
                "--data.structure '[degree, pagerank]'."
            )
        if extra := [structure_features(graph, *item) for item in fitted["structure"].items()]:
            own = [] if graph.features is None else [graph.features]
            graph["x"] = side_by_side([*own, *extra])
        if self.rewire:
            graph = with_relation(graph, rewired(graph, self.rewire, self.rewire_edges))
        return graph

    def _structure(self, fitted: Fitted, view: View, usual: Usual) -> list[Structure]:
        if self.structure is not None:
            if view.edges_until is not None and (fixed := set(self.structure) & set(PER_GRAPH)):
                raise UserError(
                    f"{' and '.join(sorted(fixed))} features would show training the future of a "
                    "split by time. Use degree and pagerank."
                )
            return self.structure
        if not (fitted["featureless"] and usual[1]):
            return usual[0]
        tell(
            f"The nodes have no features, so they get these from the edges: {', '.join(usual[1])}."
        )
        return usual[1]


def node_record(source: RawGraph) -> Fitted:
    return {"identity": source.identity, "ids": source.ids and source.ids.pack()}


def has_recorded_nodes(source: RawGraph, fitted: Fitted) -> bool:
    if source.ids is None or fitted["ids"] is None:
        return bool(source.identity == fitted["identity"])
    return Ids.unpack(fitted["ids"]).by_type == source.ids.by_type
