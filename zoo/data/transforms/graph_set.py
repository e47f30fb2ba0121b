"""From raw graphs to one graph of them all, with `batch` and `ptr` as PyG has them."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.source import RawSet
from zoo.data.stages import Fitted, Stage
from zoo.data.transforms.base import Transforms
from zoo.data.transforms.scaling import side_by_side
from zoo.data.transforms.set_structure import SetStructure, structure_features
from zoo.data.view import GraphAt, View
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.graph.structure import edge_attributes
from zoo.notices import tell

# Their cost grows with the square of a graph's size.
_CYCLES_UP_TO = 1_000
# Narrower features are cut into batches faster when they are dense.
SPARSE_FROM = 256


@dataclass(frozen=True, eq=False)
class SetTransforms(Transforms):
    columns: Fitted
    featureless: bool
    structure: dict[SetStructure, Fitted]

    @classmethod
    def fit(
        cls, source: RawSet, training: Tensor, structure: list[SetStructure] | None
    ) -> tuple[Self, Graph]:
        """The transforms from the nodes of a mask, and what they make of the source."""
        graph = source.graph(columns := source.fit(training))
        featureless = not graph.num_node_features
        usual: list[SetStructure] = ["cycles"] if source.sizes.max() <= _CYCLES_UP_TO else []
        names = usual if structure is None else structure
        if featureless:
            names = ["degree", *(name for name in names if name != "degree")]
            tell(f"The nodes have no features, so they get these: {', '.join(names)}.")
        raw = {name: structure_features(graph, source.sizes, name) for name in names}
        states = {}
        for name, values in raw.items():
            spread, shift = torch.std_mean(values[training], dim=0, correction=0)
            states[name] = {"shift": shift, "spread": spread.clamp(0.1 if name == "cycles" else 1)}
        fitted = cls(columns, featureless, states)
        return fitted, fitted._assembled(graph, source.sizes, raw)

    @classmethod
    def load(cls, state: Fitted) -> Self:
        columns = dict(state)
        if columns.pop("shape", None) != "graphs":
            raise UserError("This model was not trained on a set of graphs.")
        return cls(columns, columns.pop("featureless"), columns.pop("structure"))

    def state_dict(self) -> Fitted:
        own = {"featureless": self.featureless, "structure": self.structure}
        return self.columns | {"shape": "graphs", **own}

    def apply(self, source: RawSet, view: View) -> Graph:
        graph = source.graph(self.columns)
        raw = {name: structure_features(graph, source.sizes, name) for name in self.structure}
        return self._assembled(graph, source.sizes, raw)

    def describe(self, graph_at: GraphAt, views: dict[Stage, View]) -> dict[str, Any]:
        graph = graph_at(views["test"])
        return {
            "num_node_features": graph.num_node_features,
            "num_edge_features": graph.num_edge_features,
            "weighted": graph.edge_weight is not None,
            "featureless": self.featureless,
        }

    def _assembled(self, graph: Graph, sizes: Tensor, raw: dict[SetStructure, Tensor]) -> Graph:
        """With the edges in the order of their targets, so that each graph's are together."""
        blocks = [graph.features] if graph.num_node_features else []
        blocks += [(raw[name] - s["shift"]) / s["spread"] for name, s in self.structure.items()]
        return graph.replace(
            x=side_by_side(blocks, sparse_from=SPARSE_FROM),
            batch=torch.repeat_interleave(sizes),
            ptr=F.pad(sizes.cumsum(0), (1, 0)),
            **edge_attributes(graph, graph.edge_index[1].argsort(stable=True)),
        )
