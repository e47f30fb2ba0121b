import os
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.datasets import HeterophilousGraphDataset

import zoo
from tests.support import DATA, needs_data, served


def write_minesweeper(root, feature):
    raw = Path(root) / "Heterophilous" / "minesweeper" / "raw"
    raw.mkdir(parents=True, exist_ok=True)
    masks = {
        f"{s}_masks": np.eye(3, dtype=bool)[[i]] for i, s in enumerate(("train", "val", "test"))
    }
    features = np.full((3, 1), feature, dtype=np.float32)
    file = raw / "minesweeper.npz"
    np.savez(file, node_features=features, node_labels=[0, 1, 0], edges=[[0, 1]], **masks)
    return file


def minesweeper():
    return zoo.Heterophilous("Minesweeper", root="data").source


def test_processed_files_stay_out_of_the_data_folder_and_follow_its_content():
    for feature in (1, 2):
        file = write_minesweeper("data", feature)
        assert minesweeper().graph.x.tolist() == [[feature]] * 3
    assert [path for path in Path("data").rglob("*") if path.is_file()] == [file]


def test_a_half_written_cache_is_not_believed():
    write_minesweeper("data", 3)
    minesweeper()
    for marker in Path(os.environ["ZOO_CACHE"]).rglob("Heterophilous*/*/complete"):
        marker.with_name("data.pt").write_bytes(b"cut")
        marker.unlink()
    assert minesweeper().graph.x.tolist() == [[3]] * 3


def test_a_damaged_raw_file_is_named():
    write_minesweeper("data", 1).write_bytes(b"not an archive")
    with pytest.raises(zoo.UserError, match=r"minesweeper/raw cannot be read"):
        minesweeper()


def test_a_failed_download_says_which_files_to_put_where(monkeypatch):
    def break_off(dataset):
        Path(dataset.raw_paths[0]).write_bytes(b"half")
        raise OSError("connection lost")

    monkeypatch.setattr(HeterophilousGraphDataset, "download", break_off)
    with pytest.raises(zoo.UserError, match=r"minesweeper.npz from .* in data/.*/minesweeper/raw"):
        minesweeper()
    assert not list(Path("data/Heterophilous").rglob("*"))


def test_any_pyg_dataset_class():
    info = served(zoo.PyGDataset("KarateClub"), "nodes", "classes").info
    assert (info.num_nodes, info.num_node_features, info.num_classes) == (34, 34, 4)


class LikeOgb(InMemoryDataset):
    """As OGB's class, which asks PyPI for its newest version on import, reads and splits."""

    raw_file_names, processed_file_names = (), "data.pt"

    def __init__(self, name, root):
        super().__init__(root)
        self.data = torch.load(self.processed_paths[0])

    def process(self):
        data = Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor([[0], [1], [0]]))
        torch.save(data, self.processed_paths[0])

    def get_idx_split(self):
        return {"train": torch.tensor([2]), "valid": torch.tensor([0]), "test": torch.tensor([1])}


class FetchedLikeOgb(LikeOgb):
    """It asks about a folder that lacks its files, and believes any archive that it finds."""

    raw_file_names, connected = "edge.csv", False
    meta_info = MappingProxyType({"url": "http://localhost/arxiv.zip"})

    def __init__(self, name, root):
        if name != "ogbn-arxiv":
            raise ValueError(f"Invalid dataset name {name}.\nAvailable:\nogbn-arxiv")
        own = Path(root, "ogbn_arxiv")
        if own.is_dir() and not (own / "RELEASE_v1.txt").exists():
            raise EOFError("Will you update the dataset now?")
        super().__init__(name, str(own))

    def download(self):
        if not (archive := Path(self.root).with_name("arxiv.zip")).exists():
            archive.write_text("whole" if self.connected else "cut")
        if archive.read_text() != "whole":
            raise OSError("connection lost")
        Path(self.raw_paths[0]).touch()


def test_a_mistyped_ogb_name_and_a_failed_download_leave_a_retry_possible(monkeypatch):
    monkeypatch.setattr("zoo.data.sources.pyg._ogb", lambda: FetchedLikeOgb)
    with pytest.raises(zoo.UserError, match=r"ogbn-arxv.*ogbn-arxiv"):
        zoo.PyGDataset("ogbn-arxv", root="data").load()
    Path("data/OGB/ogbn_arxiv/raw").mkdir(parents=True)
    for _ in range(2):
        with pytest.raises(zoo.UserError, match=r"arxiv.zip and unpack"):
            zoo.PyGDataset("ogbn-arxiv", root="data").load()
    monkeypatch.setattr(FetchedLikeOgb, "connected", True)
    assert zoo.PyGDataset("ogbn-arxiv", root="data").load().num_nodes == 3


def test_a_name_that_a_pyg_class_refuses_is_named():
    with pytest.raises(zoo.UserError, match=r"Amazon does not take .*Foto"):
        zoo.PyGDataset("Amazon", {"name": "Foto"}, root="data").load()


@pytest.mark.parametrize("typed", [False, True])
def test_a_tu_set_whose_last_graphs_have_no_edges(typed):
    files = {"A": "2, 3\n3, 2", "graph_indicator": "1 2 2 3 4 4", "graph_labels": "0 1 0 1"}
    (raw := Path("data/TUDataset/TINY/raw")).mkdir(parents=True)
    for name, text in (files | ({"node_labels": "0 1 0 1 0 1"} if typed else {})).items():
        lines = text if name == "A" else text.replace(" ", "\n")
        (raw / f"TINY_{name}.txt").write_text(f"{lines}\n")
    source = zoo.TUDataset("TINY", root="data").source
    assert source.sizes.tolist() == [1, 2, 1, 2]
    assert source.whole.edge_index.tolist() == [[1, 2], [2, 1]]


def test_an_ogb_dataset_keeps_its_split(monkeypatch):
    monkeypatch.setattr("zoo.data.sources.pyg._ogb", lambda: LikeOgb)
    data = zoo.PyGDataset("ogbn-arxiv", root="data", undirected=True)
    served(data, "nodes", "classes")
    assert [part.tolist() for part in data.problem.examples.parts.values()] == [[2], [0], [1]]
    assert data.problem.graph().num_edges == 2


@pytest.mark.parametrize(
    ("dataset", "message"),
    [("Amazn", "Did you mean Amazon"), ("os.system", "no PyG dataset"), ("Amazon", "'name'")],
)
def test_a_wrong_pyg_dataset_is_refused(dataset, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.PyGDataset(dataset).load()


@needs_data
@pytest.mark.parametrize(
    ("source", "name", "nodes", "edges", "sizes"),
    [
        ("Planetoid", "cora", 2708, 10556, [140, 500, 1000]),
        ("Planetoid", "CiteSeer", 3327, 9104, [120, 500, 1000]),
        ("Heterophilous", "minesweeper", 10000, 78804, [5000, 2500, 2500]),
    ],
)
def test_public_datasets(source, name, nodes, edges, sizes):
    data = getattr(zoo, source)(name, root=DATA)
    served(data, "nodes", "classes")
    assert (data.problem.graph().num_nodes, data.problem.graph().num_edges) == (nodes, edges)
    assert [len(part) for part in data.problem.examples.parts.values()] == sizes
