"""Cases on sets of graphs and on signals."""

from functools import partial

import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

import zoo
from benchmarks.speed.harness import Case, device, repeat
from benchmarks.speed.nodes import zoo_epochs
from benchmarks.speed.problems import served
from zoo.data.samplers.packed import Packed
from zoo.files import data_folder

WIDTH, LAYERS, BATCH = 64, 4, 128
BATCHES = {"split": "random", "structure": [], "batch_size": BATCH}
SETS = {
    "NCI1": (partial(zoo.TUDataset, "NCI1", **BATCHES), "GIN"),
    "BACE": (partial(zoo.MoleculeNet, "BACE", **BATCHES), "GINE"),
}


def bound(data):
    served(data, "graphs", "classes")
    return data


def pyg_loader(data, stage):
    """The same graphs and features, as the list of `Data` that is fastest for PyG to collate."""
    graphs, packed = [], Packed.of(data.problem.graph())
    for number in data.problem.examples.parts[stage][:, None]:
        graph, label = (
            packed[number],
            data.problem.examples.labels.values[number],
        )
        graphs.append(Data(graph.x, graph.edge_index, graph.edge_attr, label))
    return DataLoader(graphs, BATCH * (1 if stage == "train" else 4), shuffle=stage == "train")


class Dense(nn.Module):
    """A layer's weights, with nothing to aggregate."""

    def __init__(self, mlp, edge_dim=None):
        super().__init__()
        self.mlp, self.edges = mlp, edge_dim and nn.Linear(edge_dim, WIDTH)

    def forward(self, x, edge_index, edge_attr=None):
        if self.edges:
            return self.mlp(x + self.edges(edge_attr)[: len(x)])
        return self.mlp(x)


class Pooled(nn.Module):
    def __init__(self, info, make_conv):
        super().__init__()
        edges = {"edge_dim": info.num_edge_features} if info.num_edge_features else {}
        self.input = nn.Linear(info.num_node_features, WIDTH) if edges else None
        widths = [WIDTH if edges else info.num_node_features] + [WIDTH] * (LAYERS - 1)
        mlps = [
            nn.Sequential(nn.Linear(w, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)) for w in widths
        ]
        self.convs = nn.ModuleList(make_conv(mlp, **edges) for mlp in mlps)
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in mlps)
        self.head = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(0.2), nn.Linear(WIDTH, 2)
        )

    def forward(self, batch):
        x, edges = (self.input(batch.x).relu(), [batch.edge_attr]) if self.input else (batch.x, [])
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(x, batch.edge_index, *edges)).relu()
        return self.head(pyg.global_add_pool(x, batch.batch, batch.num_graphs))


def peer_epochs(model, loaders, loss):
    optimizer = torch.optim.Adam(model.to(device()).parameters(), lr=0.003, fused=True)

    def epoch():
        model.train()
        for batch in loaders[0]:
            optimizer.zero_grad()
            loss(model(batch.to(device())), batch.y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            float(sum(loss(model(batch.to(device())), batch.y) for batch in loaders[1]))

    return repeat(epoch)


def pyg_graphs(make_data, family, dense_only=False):
    data = bound(make_data())
    loaders = [pyg_loader(data, stage) for stage in ("train", "val")]
    conv = Dense if dense_only else getattr(pyg, f"{family}Conv")
    loaders = [list(each) for each in loaders] if dense_only else loaders
    return peer_epochs(Pooled(data.problem.info, conv), loaders, F.cross_entropy)


def zoo_graphs(make_data, family, epochs=5):
    shape = {"num_layers": LAYERS, "hidden_channels": WIDTH, "norm": "batch", "dropout": 0}
    encoder = {"class_path": family, "init_args": shape}
    options = {"model.encoder": encoder, "model.readout": "sum"}
    return zoo_epochs(epochs, model="GraphClassification", data=make_data(), **options)


def batching(make_loader):
    loader = make_loader(bound(SETS["NCI1"][0]()))
    return repeat(lambda: sum(1 for _ in loader), 5)


def los_loop():
    folder = data_folder(None) / "signals" / "los_loop"
    return zoo.SignalTables(folder / "los_speed.csv.gz", folder / "los_adj.csv")


class Forecaster(nn.Module):
    """`Forecasting` with three full GCN layers."""

    def __init__(self, window, horizon):
        super().__init__()
        self.convs = nn.ModuleList(pyg.GCNConv(width, 32) for width in (window, 32, 32))
        self.head, self.direct = nn.Linear(32, horizon), nn.Linear(window, horizon)

    def forward(self, batch):
        h = batch.x
        for conv in self.convs:
            h = conv(h, batch.edge_index, batch.edge_weight).relu()
        return batch.x[:, -1:] + self.head(h) + self.direct(batch.x)


def pyg_signals():
    data = los_loop()
    served(data, "future")
    graph, loaders = data.source.graph, []
    for stage in ("train", "val"):
        ends = data.problem.examples.parts[stage]
        inputs = data.problem.examples.windows(data.feed).batch(ends).x.transpose(0, 1).contiguous()
        samples = [
            Data(x, graph.edge_index, edge_weight=graph.edge_weight, y=y[..., 0] / 50)
            for x, y in zip(
                inputs, data.problem.examples.windows(data.feed).future(ends, [0]), strict=True
            )
        ]
        loaders.append(DataLoader(samples, data.batching.batch_size, shuffle=stage == "train"))
    return peer_epochs(Forecaster(data.shape.window, data.shape.horizon), loaders, F.smooth_l1_loss)


def zoo_signals():
    shape = {"num_layers": 3, "hidden_channels": 32, "classic": False, "dropout": 0}
    encoder = {"model.encoder": {"class_path": "GCN", "init_args": shape}}
    return zoo_epochs(3, model="Forecasting", data=los_loop(), **encoder)


CASES = {
    **{
        name.lower(): Case(
            f"Epoch of {family} on {name}, 4 layers of 64, batches of 128",
            {
                "zoo": partial(zoo_graphs, data, family),
                "PyG": partial(pyg_graphs, data, family),
                "the dense layers alone": partial(pyg_graphs, data, family, dense_only=True),
            },
            references=("the dense layers alone",),
        )
        for name, (data, family) in SETS.items()
    },
    "batching": Case(
        "Shuffling NCI1's training graphs into batches of 128",
        {
            "zoo": partial(batching, zoo.GraphSet.train_dataloader),
            "PyG": partial(batching, partial(pyg_loader, stage="train")),
        },
    ),
    "signals": Case(
        "Forecasting epoch of GCN on Los-loop, 3 layers of 32, batches of 32",
        {"zoo": zoo_signals, "PyG": pyg_signals},
        rounds=3,
    ),
}
