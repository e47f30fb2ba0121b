"""Cases on Graph-Bert."""

import os
import tempfile
from functools import partial

import networkx as nx
import numpy as np
import torch
from torch import nn

import zoo
from benchmarks.speed.harness import Case, repeat
from benchmarks.speed.nodes import zoo_epochs
from benchmarks.speed.problems import served
from benchmarks.speed.training import epoch
from zoo.files import data_folder
from zoo.graph import simple_pattern

K = 15


def planetoid(name):
    data = zoo.Planetoid(name)
    served(data, "nodes", "classes")
    return data


def dblp(**options):
    return zoo.GraphTables(data_folder(None) / "large/com_dblp/edges.csv.xz", **options)


def zoo_contexts(make_data, **options):
    served(data := make_data(), "nodes")
    encoder = zoo.GraphBert(**options)
    return repeat(lambda: encoder.prepare(zoo.Graph(**data.problem.graph().stored)))


def dense_contexts(graph):
    """The paper's way: scores from a dense inverse, and a search for each target's distances."""
    network = nx.Graph(graph.edge_index.T.tolist())
    matrix = nx.to_numpy_array(network, range(graph.num_nodes))
    scale = matrix.sum(1) ** -0.5
    scores = np.linalg.inv(np.eye(len(matrix)) - 0.85 * scale[:, None] * matrix * scale)
    np.fill_diagonal(scores, 0)
    contexts = np.argsort(-scores)[:, :K]
    for i, row in enumerate(contexts.tolist()):
        [nx.shortest_path_length(network, i, j) for j in row if scores[i, j] > 0]
    return torch.from_numpy(scores)


def dense_inverse():
    graph = planetoid("Cora").problem.graph()
    scores, nodes = dense_contexts(graph), torch.arange(graph.num_nodes)
    found = zoo.ops.contexts.most_intimate(graph.derived(simple_pattern), nodes, K)
    agrees = scores.gather(1, found.clamp(min=0)) >= scores.topk(K).values[:, -1:] - 1e-9
    print(f"{agrees[found >= 0].float().mean():.2%} of our context nodes are the inverse's.")
    return repeat(partial(dense_contexts, graph))


def dblp_pretraining():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ZOO_CACHE"] = cache
        task = zoo.GraphBertPretraining(encoder=zoo.GraphBert(contexts="intimacy", paths="context"))
        yield from zoo_epochs(1, model=task, data=dblp())


class Plain(nn.Module):
    """Every sequence holds a copy of its features, and every node is encoded at every step."""

    def __init__(self, features, classes):
        super().__init__()
        self.input, self.norm = nn.Linear(features, 64), nn.LayerNorm(64)
        self.tables = nn.ModuleList(nn.Embedding(128, 64) for _ in range(3))
        layer = nn.TransformerEncoderLayer(64, 2, 128, activation="gelu", batch_first=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(64, classes)

    def forward(self, x, codes):
        h = self.input(x) + sum(table(code) for table, code in zip(self.tables, codes, strict=True))
        return self.head(self.encoder(self.norm(h)).mean(1))


def plain_epoch():
    data = planetoid("Cora")
    found, own = (
        zoo.GraphBert(contexts="intimacy").prepare(data.problem.graph()),
        data.problem.graph().n_id[:, None],
    )
    members, parts = torch.cat([own, own + found["context"]], 1), data.problem.examples.parts
    codes = [
        found["role"][members],
        torch.arange(K + 1).expand_as(members),
        found["distances"][:, 0],
    ]
    inputs = (data.problem.graph().x[members], torch.stack(codes))
    model = Plain(data.problem.graph().num_node_features, 7)
    return repeat(
        epoch(model, inputs, data.problem.examples.labels.values, parts["train"], parts["val"]), 2
    )


def zoo_epoch():
    encoder = {"class_path": "GraphBert", "init_args": {"contexts": "intimacy"}}
    options = {"model.encoder": encoder}
    return zoo_epochs(50, model="NodeClassification", data=planetoid("Cora"), **options)


CASES = {
    "contexts_cora": Case(
        "Graph-Bert's intimacy contexts and distances for Cora",
        {
            "zoo": partial(zoo_contexts, partial(planetoid, "Cora"), contexts="intimacy"),
            "a dense inverse and NetworkX": dense_inverse,
        },
        rounds=3,
    ),
    "contexts_pubmed": Case(
        "Mixed contexts and encodings for PubMed",
        {
            "zoo": partial(zoo_contexts, partial(planetoid, "PubMed")),
            "zoo by intimacy": partial(
                zoo_contexts, partial(planetoid, "PubMed"), contexts="intimacy"
            ),
        },
        rounds=0,
        memory=True,
    ),
    "contexts_dblp": Case(
        "Intimacy contexts for com-DBLP, with distances within each",
        {
            "zoo": partial(zoo_contexts, dblp, contexts="intimacy", paths="context"),
            "zoo and a pretraining epoch": dblp_pretraining,
        },
        rounds=0,
        memory=True,
    ),
    "graph_bert": Case(
        "Fine-tuning epoch of Graph-Bert on Cora",
        {"zoo": zoo_epoch, "a plain form": plain_epoch},
        rounds=3,
    ),
}
