"""Cases on link prediction."""

import warnings
from functools import partial

import numpy as np
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.nn import functional as F
from torch_geometric.datasets import Planetoid
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import negative_sampling, to_scipy_sparse_matrix, to_torch_csr_tensor
from torchmetrics.functional.classification import binary_auroc

import zoo
from benchmarks.speed.harness import Case, repeat
from benchmarks.speed.nodes import planetoid_copy, zoo_epochs
from benchmarks.speed.problems import served
from zoo.tasks.scoring import measure

WIDTH, HIDDEN, STEPS = 128, 64, 4
FB15K = {
    stage: f"FB15k-237/{name}.tsv.gz"
    for stage, name in [("train", "train"), ("val", "valid"), ("test", "test")]
}


class NCN(nn.Module):
    """zoo's default model for plain links."""

    def __init__(self, features):
        super().__init__()
        self.linear, self.spread = nn.Linear(features, WIDTH), pyg.APPNP(3, 0.2)
        self.first, self.second = nn.Linear(2 * WIDTH + 2, HIDDEN), nn.Linear(HIDDEN, 1)
        self.common, self.log_scale = nn.Linear(WIDTH, HIDDEN), nn.Parameter(torch.tensor(1.5))

    def forward(self, x, edge_index, pairs):
        h = self.linear(F.dropout(x, 0.5, self.training))
        z = self.spread(h, to_torch_csr_tensor(edge_index, size=len(x)))
        # SciPy is several times faster at this than torch's sparse tensors.
        matrix = to_scipy_sparse_matrix(edge_index, num_nodes=len(x)).tocsr()
        shared = matrix[pairs[0].numpy()].multiply(matrix[pairs[1].numpy()]).tocsr()
        count, degree = np.diff(shared.indptr), np.diff(matrix.indptr).clip(min=1)
        counts = torch.tensor(np.stack([count, shared @ (1 / degree)], 1)).float().log1p()
        entries = map(torch.from_numpy, (shared.indptr, shared.indices, shared.data))
        sums = torch.sparse_csr_tensor(*entries, shared.shape) @ self.common(z)
        first, second = (z.index_select(0, ends) for ends in pairs)
        h = self.first(torch.cat([first * second, first + second, counts], 1))
        h = h + sums * torch.tensor(count).clamp(min=1).rsqrt()[:, None]
        score = self.second(F.dropout(h.relu(), 0.3, self.training))[:, 0]
        return score + self.log_scale.exp() * (F.cosine_similarity(first, second) - 0.3)


class GAE(nn.Module):
    """The model of PyG's own example."""

    def __init__(self, features):
        super().__init__()
        self.first = pyg.GCNConv(features, WIDTH, cached=True)
        self.second = pyg.GCNConv(WIDTH, HIDDEN, cached=True)

    def forward(self, x, adjacency, pairs):
        z = self.second(self.first(x, adjacency).relu(), adjacency)
        return (z.index_select(0, pairs[0]) * z.index_select(0, pairs[1])).sum(1)


def pyg_links(name, model_class):
    warnings.filterwarnings("ignore", "Sparse")
    with planetoid_copy(name) as root:
        data = Planetoid(root, name)[0]
    split = RandomLinkSplit(0.05, 0.1, is_undirected=True, add_negative_train_samples=False)
    train, val, _ = split(data)
    model, links, nodes = model_class(data.num_features), train.edge_label_index, data.num_nodes
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, fused=True)
    removes = model_class is NCN
    whole = train.edge_index if removes else to_torch_csr_tensor(train.edge_index, size=nodes)

    def epoch():
        model.train()
        step_of_link = torch.randperm(links.size(1)) % (STEPS if removes else 1)
        for step in step_of_link.unique():
            targets, rest = links[:, step_of_link == step], links[:, step_of_link != step]
            negatives = negative_sampling(train.edge_index, nodes, targets.size(1))
            graph = torch.cat([rest, rest.flip(0)], 1) if removes else whole
            scores = model(data.x, graph, torch.cat([targets, negatives], 1))
            labels = (torch.arange(len(scores)) < targets.size(1)).float()
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(scores, labels).backward()
            optimizer.step()
        with torch.no_grad():
            scores = model.eval()(data.x, whole, val.edge_label_index)
            binary_auroc(scores.sigmoid(), val.edge_label.long(), validate_args=False)

    yield from repeat(epoch, 10 if name == "Cora" else 2)


def zoo_links(name, recipe):
    options = {"config": f"link/cora/{recipe}", "data.name": name}
    return zoo_epochs(50 if name == "Cora" else 10, **options)


# PyKEEN takes minutes for all of it.
RANKED_ONE_IN = 20


def zoo_ranking():
    data, task = zoo.Triples(**FB15K), zoo.LinkPrediction()
    task.attach(data)
    data.problem.examples.parts["test"] = data.problem.examples.parts["test"][::RANKED_ONE_IN]

    @torch.no_grad()
    def rank():
        # The batch is made anew, so that building the filter is timed too, as PyKEEN's is.
        (batch,) = data.problem.examples.batches("test", data.feed)
        measure(task.eval(), [task.evaluate(batch)], task.metrics())

    yield from repeat(rank)


def pykeen_ranking():
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import ComplEx
    from pykeen.triples import CoreTriplesFactory

    data = zoo.Triples(**FB15K)
    served(data, "links")
    links = data.problem.examples.links
    triples = torch.stack([links.ends[0], links.relation, links.ends[1]], 1)
    train, val, test = (triples[rows] for rows in data.problem.examples.parts.values())
    factory = CoreTriplesFactory(train, links.num_nodes, len(links.relations))
    model = ComplEx(triples_factory=factory, embedding_dim=WIDTH, random_seed=0)
    settings = {
        "additional_filter_triples": [train, val, test],
        "batch_size": 256,
        "use_tqdm": False,
    }
    yield from repeat(
        partial(RankBasedEvaluator().evaluate, model, test[::RANKED_ONE_IN], **settings)
    )


CASES = {
    **{
        f"{recipe}_{name.lower()}": Case(
            f"Link epoch of {what} on {name}",
            {"zoo": partial(zoo_links, name, recipe), "PyG": partial(pyg_links, name, peer)},
            rounds=3,
        )
        for recipe, what, peer in (("ncn", "the default model", NCN), ("gae", "a plain GAE", GAE))
        for name in ("Cora", "PubMed")
    },
    "ranking": Case(
        "Filtered ranking of a 20th of FB15k-237's test set, ComplEx of 128 complex numbers",
        {"zoo": zoo_ranking, "PyKEEN": pykeen_ranking},
        rounds=1,
    ),
}
