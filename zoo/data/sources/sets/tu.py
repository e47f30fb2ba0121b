"""The TU collection of graph sets."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric import datasets

from zoo.data.sources.graph_set import GraphSet
from zoo.data.sources.pyg_cache import open_dataset
from zoo.data.sources.tensors import TensorSet
from zoo.errors import UserError
from zoo.files import data_folder
from zoo.graph import Graph
from zoo.registry import register


@register
class TUDataset(GraphSet):
    """One of the TU sets, such as MUTAG, PROTEINS, NCI1 or IMDB-BINARY (Morris et al., 2020).

    Args:
        name: Which, spelt as its folder is.
        root: The data folder. By default `$ZOO_DATA`, or else the user's cache folder.
        attributes: Use the nodes' and edges' measurements, where it has any, beside their types.
    """

    def __init__(
        self, name: str, root: Path | None = None, *, attributes: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if Path(name).name != name or name.startswith("."):
            raise UserError(f"{name!r} is no dataset's name. To give a folder, use --data.root.")
        self.name: str = name
        self.root, self.attributes = root, attributes

    @property
    def title(self) -> str:
        return self.name

    def load(self) -> TensorSet:
        folder = data_folder(self.root) / "TUDataset"
        name = {path.name.lower(): path.name for path in folder.glob("*")}.get(self.name.lower())
        wanted = {"use_node_attr": self.attributes, "use_edge_attr": self.attributes}
        dataset = open_dataset(datasets.TUDataset, folder, name=name or self.name, **wanted)
        data, slices = dataset._data, dataset.slices
        sizes = torch.tensor(data._num_nodes) if data.x is None else slices["x"].diff()
        # PyG's slices of the edges end with the last graph that has any.
        edges = slices["edge_index"].diff()
        starts = (sizes.cumsum(0) - sizes)[: len(edges)].repeat_interleave(edges)
        graph = Graph(data.x, data.edge_index + starts, data.edge_attr, num_nodes=int(sizes.sum()))
        return TensorSet(graph, sizes, data.y)
