"""Sources that PyG's and OGB's dataset classes read."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from torch_geometric import datasets
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from zoo.data.sources.one_graph import OneGraph
from zoo.data.sources.pyg_cache import open_dataset
from zoo.data.sources.tensors import Source
from zoo.errors import UserError, unknown
from zoo.files import data_folder
from zoo.registry import register


class _Named(OneGraph):
    """A dataset with a name.

    Args:
        name: Which dataset.
        root: The data folder. By default `$ZOO_DATA`, or else the user's cache folder.
    """

    name: str
    names: tuple[str, ...]

    def __init__(self, name: str, root: Path | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        spellings = {known.lower(): known for known in self.names}
        if (spelling := spellings.get(name.lower().replace("_", "-"))) is None:
            raise unknown(f"{type(self).__name__} dataset", name, self.names)
        self.name, self.root = spelling, root

    @property
    def title(self) -> str:
        return self.name


@register
class Planetoid(_Named):
    """The citation graphs Cora, CiteSeer and PubMed, with their public split."""

    names = ("Cora", "CiteSeer", "PubMed")

    def load(self) -> Source:
        folder = data_folder(self.root) / "Planetoid"
        return Source.from_pyg(open_dataset(datasets.Planetoid, folder, name=self.name)[0])


@register
class Heterophilous(_Named):
    """minesweeper, tolokers, roman-empire, amazon-ratings and questions, with ten splits each."""

    names = ("roman-empire", "amazon-ratings", "minesweeper", "tolokers", "questions")

    def load(self) -> Source:
        folder = data_folder(self.root) / "Heterophilous"
        dataset = open_dataset(datasets.HeterophilousGraphDataset, folder, name=self.name)
        return Source.from_pyg(dataset[0])


@register
class PyGDataset(OneGraph):
    """Any other one-graph dataset of `torch_geometric.datasets`, or one of OGB's `ogbn-` sets.

    Args:
        dataset: A class name such as `Amazon`, or an OGB name such as `ogbn-arxiv`.
        args: The class's arguments other than `root`, such as `{"name": "Photo"}`.
        root: The data folder. By default `$ZOO_DATA`, or else the user's cache folder.
        undirected: Add each edge's reverse.
    """

    def __init__(
        self,
        dataset: str,
        args: dict[str, bool | int | float | str | None] | None = None,
        *,
        root: Path | None = None,
        undirected: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Only these two libraries are searched, so a checkpoint cannot name a module to import.
        if not dataset.startswith("ogbn-") and dataset not in datasets.__all__:
            raise unknown("PyG dataset", dataset, datasets.__all__)
        self.dataset, self.args, self.root, self.undirected = dataset, args or {}, root, undirected

    @property
    def title(self) -> str:
        return str(self.args.get("name", self.dataset))

    def load(self) -> Source:
        is_ogb = self.dataset.startswith("ogbn-")
        if is_ogb:
            folder = data_folder(self.root) / "OGB"
            # OGB asks a question about a folder without its files, such as 0.1.0 could leave.
            for empty in [folder / self.dataset.replace("-", "_") / end for end in ("raw", "")]:
                with suppress(OSError):
                    empty.rmdir()
            dataset = open_dataset(_ogb(), folder, name=self.dataset)
        else:
            folder = data_folder(self.root) / self.dataset
            dataset = open_dataset(getattr(datasets, self.dataset), folder, **self.args)
        data = dataset[0]
        if len(dataset) != 1 or not isinstance(data, Data) or data.edge_index is None:
            raise UserError(f"{self.dataset} is not one graph with one type of node.")
        if is_ogb:
            for stage, index in dataset.get_idx_split().items():
                data[f"{stage}_idx"] = index
        if self.undirected:
            names = [name for name in ("edge_weight", "edge_attr", "edge_type") if name in data]
            values = [data[name] for name in names]
            data.edge_index, values = to_undirected(data.edge_index, values, data.num_nodes, "max")
            data.update(dict(zip(names, values, strict=True)))
        return Source.from_pyg(data)


def _ogb() -> type:
    try:
        from ogb.nodeproppred import PygNodePropPredDataset
    except ImportError:
        raise UserError("OGB's datasets need its package: pip install ogb") from None
    dataset_class: type = PygNodePropPredDataset
    return dataset_class
