"""Whether the edges add anything to the nodes' own features."""

from functools import partial

import torch
from torch import Tensor

from zoo.analysis.inputs import FEW_LABELS, some_of
from zoo.analysis.page import Page, shown
from zoo.data import Problem
from zoo.data.samplers.batches import seeded
from zoo.data.samplers.choice import SAMPLED_FROM
from zoo.data.samplers.plan import Plan
from zoo.graph import GraphInfo
from zoo.models import BoostedTrees, LabelPropagation, MeanLabel, Method, NeighbourTrees
from zoo.tasks import GraphClassification, GraphRegression, NodeClassification, NodeRegression, Task
from zoo.tasks.attaching import build

_DRAWS, _MOST_SCORED = 400, 20_000
_FEW_NODES, _FEW_NEIGHBOURS = 500, 2
_TASKS: dict[tuple[str, str | None], type[Task]] = {
    ("nodes", "classes"): NodeClassification,
    ("nodes", "values"): NodeRegression,
    ("graphs", "classes"): GraphClassification,
    ("graphs", "values"): GraphRegression,
}


def weigh_edges(page: Page, problem: Problem, batching: Plan) -> None:
    """Fit the baselines on training's labels, and compare them on validation's."""
    info, question = problem.info, problem.examples.question
    kind, is_node = (
        _TASKS[question.units, question.target],
        question.units == "nodes" and info.num_nodes > 0,
    )
    methods: dict[str, Method] = (
        {"the commonest label": MeanLabel()}
        if info.featureless
        else {"trees on own features": BoostedTrees()}
    )
    methods["trees with the neighbours"] = NeighbourTrees()
    if is_node:
        methods["label propagation"] = LabelPropagation()
    tasks = {name: kind(method=method) for name, method in methods.items()}
    found = {name: _validated(task, problem, batching) for name, task in tasks.items()}
    task, (_, labels) = next(iter(tasks.values())), next(iter(found.values()))
    name, sign = next(iter(task.metrics())), 1 if task.monitor[1] == "max" else -1
    metric, scored = (
        task.objective.metrics()[name],
        some_of(torch.arange(len(labels)), _MOST_SCORED),
    )
    draws = torch.randint(len(scored), (_DRAWS, len(scored)), generator=seeded(0))
    samples = [scored, *scored[draws]]

    def resampled(out: Tensor) -> list[float]:
        if name == "accuracy":
            # Its outputs have a column for each class, too many to copy for every draw.
            is_right = (out.argmax(1) == labels).double()
            return [float(is_right[rows].mean()) for rows in samples]
        return [float(metric(out[rows], labels[rows])) for rows in samples]

    scores = torch.tensor([resampled(out) for out, _ in found.values()])
    gains = sign * (scores - scores[0])
    # The two comparisons share the 5% chance of a false alarm.
    tail = 0.025 / (len(methods) - 1)
    low, high = gains[:, 1:].nanquantile(torch.tensor([tail, 1 - tail]), 1)
    rows = [
        {"model": model, name: scores[n, 0], "gain": gains[n, 0], "from": low[n], "to": high[n]}
        for n, model in enumerate(methods)
    ]
    caption = (
        f"On {len(scored):,} validation labels. The gains are over the first row, with 95% "
        "bootstrap intervals."
    )
    page.table("baselines", "Is the graph worth it?", rows, caption)

    best = 1 + int(low[1:].nan_to_num(-torch.inf).argmax())
    page.facts["graph_helps"] = helps = bool(low[best] > 0)
    figures = (
        f"{name} {shown(scores[best, 0])} by {rows[best]['model']} against "
        f"{shown(scores[0, 0])} by "
        f"{rows[0]['model']}, a gain of {shown(low[best])} to {shown(high[best])}"
    )
    page.summary.append(f"The graph {'helps' if helps else 'does not clearly help'}: {figures}.")
    if not helps:
        is_open = high[1:].max() > 0.1 * scores[0, 0].abs()
        page.find(
            "no_signal_in_edges",
            "The edges add nothing measurable to the nodes' own features."
            + " So few validation labels could hide a gain." * bool(is_open),
            "Check that they join the right nodes, and try other relations before tuning a "
            "graph network.",
        )
    if is_node:
        _count_against(page)
    page.facts["first_try"] = command = (
        f"--model {kind.__name__} {_first_try(page, info, helps, is_node)}".strip()
    )
    page.summary.append(f"Try first: zoo fit {command}, with these data options.")


def _validated(task: Task, problem: Problem, batching: Plan) -> tuple[Tensor, Tensor]:
    assert task.method is not None
    build(task, problem.info)
    task.fit_labels(problem.training_labels())
    batches = partial(problem.examples.batches, feed=problem.feed(batching))
    for batch in batches("train"):
        task.method.fit(batch, task.answers(batch))
    out, labels = zip(*((task(batch), batch.y) for batch in batches("val")), strict=True)
    return torch.cat(out), torch.cat(labels)


def _count_against(page: Page) -> None:
    facts, counts = page.facts, [row["training_labels"] for row in page.facts.get("classes", [])]
    reasons = {
        f"a mean degree of {facts['mean_degree']:.1f}": facts["mean_degree"] < _FEW_NEIGHBOURS,
        f"only {facts['nodes']} nodes": facts["nodes"] < _FEW_NODES,
        "a handful of labels a class": bool(counts) and counts[len(counts) // 2] < FEW_LABELS,
    }
    if against := [reason for reason, holds in reasons.items() if holds]:
        page.find(
            "little_to_learn_from",
            f"Against a graph network: {', and '.join(against)}.",
            "Keep one only if it beats NeighbourTrees and LabelPropagation on a leaderboard.",
        )


def _first_try(page: Page, info: GraphInfo, helps: bool, is_node: bool) -> str:
    if not helps:
        return f"--model.method {'MeanLabel' if info.featureless else 'BoostedTrees'}"
    if not is_node:
        return ""
    words = []
    if len(page.facts.get("relations", [])) > 1:
        words.append("--model.encoder RGCN")
    elif page.facts["adjusted_homophily"] < 0.1:
        words.append("--model.encoder GraphSAGE")
    if info.featureless and page.facts["has_new_nodes"]:
        words.append("--data.structure '[degree, pagerank]'")
    return " ".join(words + ["--data.sampler neighbour"] * (info.num_nodes >= SAMPLED_FROM))
