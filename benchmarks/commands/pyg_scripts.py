"""What a user would write with pandas and PyG. Its arguments: the task, and the count of epochs.

Each reads the tables in the working folder, trains, and validates in every epoch. The models
are the usual plain ones, and so are lighter than zoo's defaults.
"""

import sys

import numpy as np
import pandas as pd
import torch
import torch_geometric.nn as pyg
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import negative_sampling, to_undirected


def dense(table):
    return torch.tensor(table.filter(regex=r"^x\d").to_numpy()).float()


def edges():
    return to_undirected(torch.tensor(pd.read_csv("edges.csv").to_numpy().T))


def train(model, loss, training, validation):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(int(sys.argv[2])):
        for batch in training:
            optimizer.zero_grad()
            loss(model.train(), batch).backward()
            optimizer.step()
        with torch.no_grad():
            print(sum(float(loss(model.eval(), batch)) for batch in validation))


def nodes():
    from sklearn.feature_extraction.text import TfidfVectorizer

    table, edge_index = pd.read_csv("nodes.csv"), edges()
    words = TfidfVectorizer(dtype=np.float32).fit_transform(table.text).toarray()
    x, y = (
        torch.cat([dense(table), torch.from_numpy(words)], 1),
        torch.tensor(table.label.factorize()[0]),
    )
    parts = torch.randperm(len(y)).chunk(5)
    model = pyg.GCN(x.size(1), 64, 2, 50, dropout=0.5, cached=True)
    train(
        model,
        lambda m, rows: F.cross_entropy(m(x, edge_index)[rows], y[rows]),
        [torch.cat(parts[:3])],
        parts[3:4],
    )


def links():
    def loss(model, data):
        z, pairs = model(data.x, data.edge_index), data.pos_edge_label_index
        others = negative_sampling(data.edge_index, len(z), pairs.size(1))
        return (
            F.softplus(-z[pairs].prod(0).sum(1)).mean()
            + F.softplus(z[others].prod(0).sum(1)).mean()
        )

    split = RandomLinkSplit(0.05, 0.1, is_undirected=True, split_labels=True)
    training, validation, _ = split(Data(dense(pd.read_csv("nodes.csv")), edges()))
    train(pyg.GCN(32, 128, 2), loss, [training] * 4, [validation])


def graphs():
    def loss(model, batch):
        return F.cross_entropy(
            pyg.global_add_pool(model(batch.x, batch.edge_index), batch.batch), batch.y
        )

    x, labels = dense(pd.read_csv("nodes.csv")), pd.read_csv("graphs.csv").label.astype(int)
    ends = torch.tensor(pd.read_csv("edges.csv")[["source", "target"]].to_numpy())
    every = [
        Data(a, to_undirected(b.T), y=y)
        for a, b, y in zip(x.split(5), ends.split(5), labels, strict=True)
    ]
    tenth, model = len(every) // 10, pyg.GIN(4, 64, 5, 2, dropout=0.1, norm="batch_norm")
    train(
        model,
        loss,
        DataLoader(every[2 * tenth :], 64, shuffle=True),
        DataLoader(every[:tenth], 256),
    )


def signals():
    values = dense(pd.read_csv("values.csv"))
    edge_index = to_undirected(
        torch.tensor(pd.read_csv("edges.csv").map(lambda x: int(x[1:])).to_numpy().T)
    )
    every = [Data(w[:, :12], edge_index, y=w[:, 12:]) for w in values.unfold(0, 15, 1)]
    loaders = DataLoader(every[:410], 32, shuffle=True), DataLoader(every[410:470], 32)
    train(
        pyg.GCN(12, 64, 3, 3),
        lambda m, batch: F.l1_loss(m(batch.x, batch.edge_index), batch.y),
        *loaders,
    )


SCRIPTS = {script.__name__: script for script in (nodes, links, graphs, signals)}
if __name__ == "__main__":
    SCRIPTS[sys.argv[1]]()
