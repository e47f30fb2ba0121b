"""PyG's graphs that are already in Python."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from zoo.data.examples.base import Examples, Question
from zoo.data.source import RawGraph
from zoo.data.sources.graph_set import GraphSet
from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.pyg_splits import own_masks
from zoo.data.sources.tensors import Source, TensorSet
from zoo.data.stages import STAGES, Split
from zoo.data.view import WHOLE
from zoo.errors import UserError, some
from zoo.graph.graph import is_supervision
from zoo.notices import tell
from zoo.ops import dense
from zoo.registry import register

_READ = ("x", "edge_index", "edge_weight", "edge_attr", "edge_type")
# zoo's own batches have these.
_TAKEN = ("batch", "ptr", "n_id", "origin", "node_type", "full_degree", "edge_link", "edge_time")
_ANSWERS = ("y", "label", "labels", "mask", "idx", "index")


@register
class PyGGraph(OneGraph):
    """A PyG `Data`, given from Python, with its own masks and its other attributes.

    Args:
        data: The graph, or a dataset of one.
        transform: One of PyG's transforms, or any function from a graph to a graph.
    """

    def __init__(self, data: Any, *, transform: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data, self.transform = data, transform

    def load(self) -> Source:
        data = transformed(only_graph(self.data), self.transform)
        return Source.from_pyg(data, **other_attributes(data))

    def examples(self, source: RawGraph, question: Question) -> Examples:
        refuse_peeking(examples := super().examples(source, question), self.data, self.transform)
        return examples


@register
class PyGGraphs(GraphSet):
    """A PyG dataset or a list of `Data`, given from Python. Graphs or nodes may have the labels.

    Args:
        data: The graphs; or those of each stage, as `{"train": ..., "val": ..., "test": ...}`.
        transform: One of PyG's transforms, or any function from a graph to a graph.
    """

    def __init__(self, data: Any, *, transform: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data, self.transform = data, transform

    def load(self) -> TensorSet:
        sets = self.data if isinstance(self.data, Mapping) else {"": self.data}
        sets = {name: _listed(_given(each)) for name, each in sets.items()}
        graphs = [transformed(g, self.transform) for each in sets.values() for g in each]
        if not graphs or not all(isinstance(graph, Data) for graph in graphs):
            raise UserError("A set of graphs needs one or more of PyG's Data, and no HeteroData.")
        if len({frozenset(graph.keys()) - {"num_nodes", "y"} for graph in graphs}) > 1:
            raise UserError("The graphs must all have the same attributes.")
        labels, sizes = _labels(graphs), torch.tensor([graph.num_nodes for graph in graphs])
        for graph in graphs:
            graph.y, graph.num_nodes = None, graph.num_nodes
        try:
            joined = Batch.from_data_list(graphs)
        except RuntimeError as error:
            raise UserError(f"The graphs' attributes differ in their widths: {error}") from None
        joined.batch = joined.ptr = None
        whole = Source.from_pyg(joined, **other_attributes(joined)).graph
        whole = whole.replace(x=None if whole.features is None else dense(whole.features))
        splits = _by_stage(sets) if isinstance(self.data, Mapping) else own_masks(joined)
        return TensorSet(whole, sizes, labels, splits=splits)


def only_graph(data: Any) -> Any:
    data = _given(data)
    return data if hasattr(data, "node_stores") else data[0]


def transformed(data: Any, transform: Callable[[Any], Any] | None) -> Any:
    """A copy. A random transform draws the same each time, so that predictions repeat."""
    if not hasattr(data, "node_stores"):
        raise UserError(f"A set of graphs holds PyG's Data, not a {type(data).__name__}.")
    data = copy.copy(data)
    for store in data.stores:
        for name, value in store.items():
            if isinstance(value, Tensor) or (
                isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
            ):
                store[name] = torch.as_tensor(value).detach().cpu()
    if _given(transform) is None:
        return data
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        changed = transform(data.clone())  # type: ignore[misc]
    if not hasattr(changed, "node_stores"):
        raise UserError("A transform must give one graph. zoo splits the links itself.")
    return changed


def other_attributes(data: Any) -> dict[str, Tensor]:
    """Tensors with a row for each node, or for each edge under a name that starts with `edge_`."""
    found, left = {}, []
    for name, value in data.to_dict().items():
        if name in _READ or name.rpartition("_")[2] in _ANSWERS or not isinstance(value, Tensor):
            continue
        rows = len(value) if value.dim() and value.layout == torch.strided else None
        is_edges = rows == data.num_edges and (name.startswith("edge_") or rows != data.num_nodes)
        own = f"edge_{name.removeprefix('edge_')}" if is_edges else name
        is_nodes = rows == data.num_nodes and not name.startswith("edge_")
        if (is_edges or is_nodes) and own not in (*_TAKEN, *_READ) and not is_supervision(own):
            found[own] = value
        else:
            left.append(name)
    if left:
        tell(
            f"Batches will not carry {some(left)}. An attribute needs a row for each node or "
            "edge, and a name that zoo does not use itself."
        )
    return found


def refuse_peeking(examples: Examples, data: Any, transform: Any) -> None:
    """A transform sees every edge, so it must make nothing of those that training may not see."""
    if transform is None or examples.views["train"] is WHOLE:
        return
    data = only_graph(data)
    fewer = data.clone()
    for store in fewer.edge_stores:
        names = [name for name in store.edge_attrs() if name != "edge_index"]
        half = store.num_edges // 2
        store.update({name: store[name][:half] for name in names})
        store.edge_index = store.edge_index[:, :half]
    made, other = (_made(transformed(each, transform), data) for each in (data, fewer))
    for name, value in made.items():
        if name not in other or not torch.equal(value.nan_to_num(), other[name].nan_to_num()):
            raise UserError(
                f"The transform computes {name[1]} from the edges, so it would give the held-out "
                "ones away. Leave it out, or use --data.structure, which sees only training's."
            )


def _made(data: Any, original: Any) -> dict[tuple[int, str], Tensor]:
    """Its nodes' tensors, and any weights that its edges have gained."""
    found = {
        (number, name): store[name]
        for number, store in enumerate(data.node_stores)
        for name in store.node_attrs()
        if isinstance(store[name], Tensor) and not name.startswith("edge_")
    }
    if "edge_weight" in data and "edge_weight" not in original:
        found[0, "edge_weight"] = data.edge_weight
    return found


def _given(value: Any) -> Any:
    """A checkpoint only names what was given from Python."""
    if isinstance(value, str):
        raise UserError(f"This run was given a {value.strip('<>')} from Python. Give it again.")
    return value


def _listed(graphs: Any) -> Any:
    if isinstance(graphs, Batch):
        return graphs.to_data_list()
    return [graphs] if isinstance(graphs, Data) else graphs


def _labels(graphs: list[Any]) -> Tensor | None:
    """A row for each node, if every graph has as many; or else one for each graph."""
    given = {n: torch.as_tensor(graph.y) for n, graph in enumerate(graphs) if graph.y is not None}
    if not given:
        return None
    of_nodes = all(y.shape[:1] == (graphs[n].num_nodes,) for n, y in given.items())
    counts = [graph.num_nodes if of_nodes else 1 for graph in graphs]
    rows = {n: y.reshape(counts[n], -1).double() for n, y in given.items()}
    if len(widths := {y.size(1) for y in rows.values()}) > 1:
        raise UserError("y must have a row for each graph, or for each node, all of one width.")
    blank = torch.full((1, *widths), torch.nan, dtype=torch.float64)
    return torch.cat([rows.get(n, blank.expand(count, -1)) for n, count in enumerate(counts)])


def _by_stage(sets: Mapping[str, Any]) -> Split:
    if not {"train", "test"} <= sets.keys() <= {*STAGES}:
        raise UserError(f"The sets must be train, test and perhaps val, not {some(sets)}.")
    names = [name for name, graphs in sets.items() for _ in range(len(graphs))]
    return {stage: torch.tensor([name == stage for name in names])[:, None] for stage in STAGES}
