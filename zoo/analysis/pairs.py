"""The reports of link prediction and of alignment."""

import torch
from torch import Tensor

from zoo.analysis import plots
from zoo.analysis.inputs import some_of
from zoo.analysis.labelled import judge_against
from zoo.analysis.nodes import check_layers
from zoo.analysis.page import Page
from zoo.analysis.structure import degrees
from zoo.data import DataModule
from zoo.data.samplers.plan import Plan
from zoo.graph import Graph
from zoo.models import Popularity, ResourceAllocation
from zoo.runs.smoothing import NODES
from zoo.tasks import Alignment, LinkPrediction, Task
from zoo.tasks.alignment.similarity import ranks
from zoo.tasks.alignment.task import unknown_nodes
from zoo.tasks.attaching import build
from zoo.tasks.links.evaluation import Evaluation

_SOURCES, _CANDIDATES, _TOP, _POPULAR = 100, 1000, 10, 0.95
_BANDS = (0.25, 0.5, 0.75, 0.9, 1.0)


def link_report(page: Page, task: LinkPrediction, data: DataModule, batch: Graph) -> None:
    assert task.info is not None
    found, name, degree = task.evaluate(batch), next(iter(task.metrics())), degrees(batch)
    is_typed, rivals = len(task.info.link_types) > 1, {}
    for method in (Popularity(), *[ResourceAllocation()] * (not is_typed)):
        build(rival := LinkPrediction(method=method, top_k=task.top_k), task.info)
        for known in data.problem.examples.batches("train", data.problem.feed(Plan())):
            method.fit(known, known.y)
        rivals[type(method).__name__] = float(rival.metrics()[name](rival.evaluate(batch)))
    best = max(rivals, key=lambda each: rivals[each])
    judge_against(page, task, name, float(task.metrics()[name](found)), rivals[best], best)
    if "answer_index" in batch:
        question, targets = batch.answer_index
        sources, relations, rank = (
            batch.query_index[question],
            batch.query_type[question],
            found.filtered[0],
        )
    else:
        (sources, targets), rank = batch.pair_index[:, batch.y > 0], found.uniform_ranks
        relations = torch.zeros_like(sources)
    plots.by_degree(
        page, degree[targets], lambda rows: rank[rows].reciprocal().mean(), "mrr", "the target's"
    )
    _popularity(page, found, sources, relations, targets)
    _vectors(page, task, batch, degree.log1p(), ())


def _popularity(
    page: Page, found: Evaluation, sources: Tensor, relations: Tensor, targets: Tensor
) -> None:
    graph, asked = found.batch, some_of(torch.arange(len(sources)), _SOURCES)
    degree, nodes = degrees(graph), torch.arange(graph.num_nodes)
    if "query_answer_type" in graph:
        nodes = nodes[torch.isin(graph.node_type, graph.node_type[targets].unique())]
    nodes = some_of(nodes, _CANDIDATES)
    pairs = torch.cartesian_prod(sources[asked], nodes).T
    scores = found.scoring.pairs(pairs, relations[asked].repeat_interleave(len(nodes)))
    top = nodes[scores.view(len(asked), -1).topk(min(_TOP, len(nodes))).indices]
    least = degree[nodes].float().quantile(_POPULAR)
    shares = [(degree[each] > least).float().mean() for each in (top, targets)]
    caption = (
        f"The share that goes to the 5% of nodes with the most links: of the top {_TOP} among "
        f"{len(nodes):,} random candidates, and of the true links."
    )
    page.listed(
        "Popularity bias",
        dict(zip(("suggested_popular", "truly_popular"), shares, strict=True)),
        caption,
    )
    if shares[0] > max(2 * shares[1], shares[1] + 0.3):
        page.find(
            "popularity_bias",
            f"{shares[0]:.0%} of its suggestions are popular nodes, against {shares[1]:.0%} of "
            "the true links.",
            "Train with --model.negatives degree or mixed.",
        )


def alignment_report(page: Page, task: Alignment, data: DataModule, batch: Graph) -> None:
    similarity, pairs = task.evaluate(batch)[1], batch.pair_index
    left, right = unknown_nodes(batch)
    listed = similarity.between(left, right, complete=False)
    rank = ranks(listed, pairs, len(right))
    hits = float((rank <= 1).double().mean())
    judge_against(page, task, "hits@1_all", hits, 1 / len(right), "a random guess")
    plots.by_degree(
        page,
        degrees(batch)[pairs[0]],
        lambda rows: (rank[rows] <= 1).double().mean(),
        "hits@1_all",
        "the left entity's",
    )

    counts, hubs = listed.best(1)[0].right.bincount(minlength=batch.num_nodes).topk(5)
    names = data.problem.examples.source.node_ids.names(hubs)
    rows = [
        {"id": name, "first_choice_of": count} for name, count in zip(names, counts, strict=True)
    ]
    page.table("hubs", "Hubs", rows, "The right entities that the most left ones rank first.")
    if counts[0] > max(0.02 * len(left), 10):
        text = f"{names[0]} is the first choice of {int(counts[0]):,} entities."
        page.find("hubs", text, "Use --model.decoder sinkhorn, which gives each entity one match.")

    truth = torch.full((batch.num_nodes,), -1).index_put_((pairs[0],), pairs[1])
    best = similarity.beliefs(left, right).best(1)[0]
    best = best.where(truth[best.left] >= 0)
    band = torch.bucketize(best.score.float(), torch.tensor(_BANDS[:-1]))
    is_right = (best.right == truth[best.left]).float()
    rows = [
        {
            "confidence_up_to": end,
            "pairs": (band == n).sum(),
            "precision": is_right[band == n].mean(),
        }
        for n, end in enumerate(_BANDS)
    ]
    page.table("precision", "Precision against confidence", rows, "Choose --min_confidence by it.")
    _vectors(page, task, batch, batch.node_type, ("left", "right"))


def _vectors(page: Page, task: Task, batch: Graph, groups: Tensor, names: tuple[str, ...]) -> None:
    if task.encoder is not None:
        nodes = some_of(torch.arange(batch.num_nodes), plots.MOST_POINTS)
        check_layers(page, task.encoder, batch.replace(sweep=None), some_of(nodes, NODES))
        plots.embedding_map(
            page,
            task.embed(batch.replace(target_index=nodes)),
            groups[nodes],
            names,
            "log(1 + degree)",
        )
