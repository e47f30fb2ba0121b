"""What a user would write with pandas and PyG. Its arguments: the task, the command, the epochs.

`fit` trains, validates in every epoch, saves and tests. `predict` and `embed` load and write.
The models have the widths, depths, batches and steps of zoo's defaults.
"""

import sys
from collections import namedtuple

import numpy as np
import pandas as pd
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import negative_sampling, to_torch_csr_tensor, to_undirected

# `stages` gives the batches of training, validation and the test.
Script = namedtuple("Script", "model loss stages predict embed")


def dense(table):
    return torch.tensor(table.filter(regex=r"^x\d").to_numpy()).float()


def ends(table):
    return torch.tensor(table[["source", "target"]].to_numpy().T)


def adjacency(edge_index, nodes):
    return to_torch_csr_tensor(to_undirected(edge_index), size=nodes)


def thirds(count, val, test):
    return torch.randperm(count).tensor_split([int(count * (1 - n)) for n in (val + test, test)])


def nodes():
    import scipy.sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    table = pd.read_csv("nodes.csv")
    words = TfidfVectorizer(dtype=np.float32).fit_transform(table.text)
    x = scipy.sparse.hstack([dense(table), words], "csr")
    x = torch.sparse_csr_tensor(x.indptr, x.indices, x.data, x.shape)
    y, edges = torch.tensor(table.label.factorize()[0]), ends(pd.read_csv("edges.csv"))
    edges, widths = adjacency(edges, len(y)), (x.size(1), 64)
    convs = nn.ModuleList(pyg.GCNConv(width, 64, cached=True) for width in widths)
    skips, head = nn.ModuleList(nn.Linear(width, 64) for width in widths), nn.Linear(64, 50)

    def embed(h=x):
        for conv, skip in zip(convs, skips, strict=True):
            h = F.dropout(F.layer_norm(conv(h, edges) + skip(h), [64]).relu(), 0.7, head.training)
        return h

    return Script(
        nn.ModuleList([convs, skips, head]),
        lambda rows: F.cross_entropy(head(embed())[rows], y[rows]),
        lambda: [[rows] for rows in thirds(len(y), 0.2, 0.2)],
        lambda: head(embed()).softmax(1),
        embed,
    )


def clusters():
    x, centres = dense(pd.read_csv("nodes.csv")), nn.Embedding(20, 32)
    edges = adjacency(ends(pd.read_csv("edges.csv")), len(x))
    z = F.normalize(pyg.APPNP(8, 0.0)(x, edges))

    def stages():
        from sklearn.cluster import KMeans

        centres.weight.data = torch.tensor(KMeans(20, n_init=10).fit(z).cluster_centers_)
        return [], [], []

    return Script(
        centres, None, stages, lambda: torch.cdist(z, centres.weight).argmin(1), lambda: z
    )


def links():
    """Its scorer is a dot product, where zoo's is a perceptron on common neighbours."""
    x, links = dense(pd.read_csv("nodes.csv")), ends(pd.read_csv("edges.csv"))
    linear, spread = nn.Linear(32, 128), pyg.APPNP(3, 0.2)
    train, val, test = thirds(links.size(1), 0.05, 0.1)

    def embed(rows=slice(None)):
        return spread(linear(F.dropout(x, 0.5, linear.training)), adjacency(links[:, rows], len(x)))

    def loss(rows):
        z, others = (
            embed(train[~torch.isin(train, rows)]),
            negative_sampling(links[:, rows], len(x)),
        )
        scores = [z[pairs].prod(0).sum(1) for pairs in (links[:, rows], others)]
        return F.softplus(-scores[0]).mean() + F.softplus(scores[1]).mean()

    def predict():
        z, known = embed(), adjacency(links, len(x)).to_sparse_coo()
        blocks = torch.tensor(pd.read_csv("ids.csv", header=None)[0]).split(256)
        return torch.cat(
            [(z[n] @ z.T - 1e9 * known.index_select(0, n)).topk(10).indices for n in blocks]
        )

    return Script(linear, loss, lambda: (train.chunk(4), [val], [test]), predict, embed)


def typed_links():
    """ComplEx against every node, in both directions. Its evaluation is a loss, with no ranks."""
    table = pd.read_csv("train.csv")
    facts = torch.tensor(table.assign(relation=table.relation.factorize()[0]).to_numpy())
    z, relations = nn.Embedding(int(facts.max()) + 1, 256), nn.Embedding(1000, 256)
    for table_of_vectors in (z, relations):
        nn.init.normal_(table_of_vectors.weight, std=0.01)

    def scores(asked):
        (a, b), (c, d) = z(asked[:, 0]).chunk(2, 1), relations(asked[:, 1]).chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1) @ z.weight.T

    def stages():
        parts = (facts[rows] for rows in thirds(len(facts), 0.05, 0.1))
        return [torch.cat([p, p.flip(1) + torch.tensor([0, 500, 0])]).split(1024) for p in parts]

    def predict():
        wanted = torch.isin(facts[:, 0], torch.tensor(pd.read_csv("ids.csv", header=None)[0]))
        asked = facts[wanted, :2].unique(dim=0)
        return torch.cat([scores(part).topk(10).indices for part in asked.split(1024)])

    return Script(
        nn.ModuleList([z, relations]),
        lambda asked: F.cross_entropy(scores(asked), asked[:, 2]),
        stages,
        predict,
        lambda: z.weight,
    )


def edges():
    """With no common neighbours and no labels around the ends, which zoo's reads."""
    x, table = dense(pd.read_csv("nodes.csv")), pd.read_csv("edges.csv")
    pairs, y = ends(table), torch.tensor(table.rating).float()
    model = nn.ModuleList([pyg.GraphSAGE(32, 64, 2, dropout=0.2), pyg.MLP([128, 64, 1], norm=None)])
    known, every = y.isfinite().nonzero()[:, 0], torch.arange(len(y))

    def rate(rows):
        z = model[0](x, adjacency(pairs[:, ~torch.isin(every, rows)], len(x)))[pairs[:, rows]]
        return model[1](torch.cat([z.prod(0), z.sum(0)], 1))[:, 0]

    def stages():
        train, val, test = (known[rows] for rows in thirds(len(known), 0.05, 0.1))
        return train.chunk(4), [val], [test]

    return Script(
        model,
        lambda rows: F.mse_loss(rate(rows), y[rows]),
        stages,
        lambda: rate(every[y.isnan()]),
        lambda: model[0](x, adjacency(pairs, len(x))),
    )


def graphs():
    x, labels = dense(pd.read_csv("nodes.csv")), pd.read_csv("graphs.csv").label.astype(int)
    parts = zip(x.split(5), ends(pd.read_csv("edges.csv")).split(5, 1), labels, strict=True)
    every = [Data(own, to_undirected(edges), y=y) for own, edges, y in parts]
    width, layers = (32, 2) if len(every) < 2500 else (64, 5)
    gin = pyg.GIN(4, width, layers, dropout=0.1, norm="batch_norm")
    head, tenth = pyg.MLP([width, width, 2], dropout=0.2, norm=None), len(every) // 10

    def pooled(batch):
        return pyg.global_add_pool(gin(batch.x, batch.edge_index), batch.batch)

    def embed():
        return torch.cat([pooled(batch) for batch in DataLoader(every, 256)])

    return Script(
        nn.ModuleList([gin, head]),
        lambda batch: F.cross_entropy(head(pooled(batch)), batch.y),
        lambda: (
            DataLoader(every[2 * tenth :], 64, shuffle=True),
            *(DataLoader(every[n * tenth : (n + 1) * tenth], 256) for n in (0, 1)),
        ),
        lambda: head(embed()).softmax(1),
        embed,
    )


def signals():
    """A GCN, with no learned graph and no embeddings, which zoo's has."""
    values = dense(pd.read_csv("values.csv"))
    edge_index = to_undirected(ends(pd.read_csv("edges.csv").map(lambda name: int(name[1:]))))
    gcn, head = pyg.GCN(12, 32, 3, dropout=0.1), nn.Linear(32, 3)

    def stages():
        every = [Data(w[:, :12], edge_index, y=w[:, 12:]) for w in values.unfold(0, 15, 1)]
        others = (DataLoader(part, 32) for part in (every[410:470], every[470:]))
        return DataLoader(every[:410], 32, shuffle=True), *others

    return Script(
        nn.ModuleList([gcn, head]),
        lambda batch: F.l1_loss(head(gcn(batch.x, batch.edge_index)), batch.y),
        stages,
        lambda: head(gcn(values[-12:].T, edge_index)),
        lambda: gcn(values[-12:].T, edge_index),
    )


def fit(script, epochs):
    def score(batches):
        script.model.eval()
        with torch.no_grad():
            print(sum(float(script.loss(batch)) for batch in batches))

    optimizer, (train, val, test) = torch.optim.Adam(script.model.parameters()), script.stages()
    for _ in range(epochs):
        script.model.train()
        for batch in train:
            optimizer.zero_grad()
            script.loss(batch).backward()
            optimizer.step()
        score(val)
    torch.save(script.model.state_dict(), "pyg.pt")
    score(test)


SCRIPTS = {
    each.__name__: each for each in (nodes, clusters, links, typed_links, edges, graphs, signals)
}
if __name__ == "__main__":
    name, command, epochs = sys.argv[1:]
    script = SCRIPTS[name]()
    if command == "fit":
        fit(script, int(epochs))
    else:
        script.model.eval().load_state_dict(torch.load("pyg.pt"))
        with torch.no_grad():
            rows = getattr(script, command)().detach().numpy()
        pd.DataFrame(rows).rename(columns=str).to_parquet("pyg.parquet")
