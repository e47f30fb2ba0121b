"""`zoo inspect`: the checks that suit each shape of data."""

import copy
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from zoo.analysis import inputs
from zoo.analysis.page import Page
from zoo.analysis.structure import check_structure
from zoo.analysis.worth import weigh_edges
from zoo.data import DataModule, GraphPair, GraphSet, OneGraph, Problem, Question, SignalTables
from zoo.data.examples.edges import EdgeExamples
from zoo.data.examples.nodes import NodeExamples
from zoo.data.samplers.batches import seeded
from zoo.data.samplers.plan import Plan
from zoo.data.sources.pairs.source import PairSource
from zoo.data.stages import STAGES, Target
from zoo.data.transforms.columns import feature_names
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.tasks import Task

_FEW_SEEDS = 100


def inspection(data: DataModule, task: Task | None) -> Page:
    """With no task, the labels are read as classes if they can be, and otherwise as numbers."""
    # A copy, since it is looked at with other options than the user's.
    page, data = Page(f"Inspection of {data.title}"), copy.copy(data)
    vars(data).pop("problem", None)
    targets: list[Target] = (
        ["classes", "values"] if task is None else [task.target] if task.target else []
    )
    if isinstance(data, GraphSet):
        _graph_set(page, data, targets, ["graphs", "nodes"] if task is None else [task.units])
    elif isinstance(data, SignalTables):
        _signals(page, data, targets)
    elif isinstance(data, OneGraph):
        # Features that are computed from the edges would pass for the nodes' own.
        data.assembly = replace(data.assembly, structure=data.assembly.structure or [])
        _one_graph(page, data, targets, ["nodes", "edges"] if task is None else [task.units])
    else:
        raise UserError(f"{type(data).__name__} is of no shape that zoo inspect knows.")
    return page


def _labelled(data: DataModule, choices: list[str], targets: list[Target]) -> Problem | None:
    """The first reading of the labels that works. If none does, why the first failed."""
    failures = []
    for units in choices:
        for target in targets:
            try:
                return data.prepare(Question(units, target))
            except UserError as error:
                failures.append(error)
    if failures:
        raise failures[0]
    return None


def _one_graph(page: Page, data: OneGraph, targets: list[Target], choices: list[str]) -> None:
    source, problem = data.source, None
    if source.has_labels and targets and set(choices) <= {"nodes", "edges"}:
        if "nodes" in choices:
            _check_own_split(page, data)
        problem = _labelled(data, choices, targets)
    problem = problem or data.prepare(Question("nodes", split=False))
    graph, examples = problem.graph(), problem.examples

    check_structure(
        page, graph, source.links, source.node_ids.names, parts=1 + isinstance(data, GraphPair)
    )
    page.facts["has_new_nodes"] = "time" in (source.usual_split, data.rule.name)
    x = None if problem.info.featureless else graph.features
    names = feature_names({} if data.assembly.svd else problem.fitted, graph.num_node_features)
    if x is not None:
        inputs.check_features(page, x, names)
    if isinstance(source, PairSource):
        _pair(page, source, graph)
    elif isinstance(examples, EdgeExamples):
        inputs.check_balance(page, examples.labels, examples.parts, "edges")
    elif isinstance(examples, NodeExamples) and examples.parts:
        labels, parts = examples.labels, examples.parts
        known = torch.cat([parts["train"], parts["val"]])
        inputs.check_balance(page, labels, parts, "nodes")
        inputs.check_neighbours(page, graph, labels, known)
        if x is not None:
            inputs.check_leak(page, x, names, labels, known)
            inputs.check_twins(page, x, parts)
        weigh_edges(page, problem, Plan())
    else:
        page.summary.append(
            "There are no labels to judge the edges by. To predict edges, try: zoo fit --model "
            "LinkPrediction."
        )


def _check_own_split(page: Page, data: OneGraph) -> None:
    with suppress(UserError):
        if masks := data.source.own_splits():
            shared = int((torch.stack([masks[stage] for stage in STAGES]).sum(0) > 1).any(1).sum())
            if shared:
                text = (
                    f"{shared:,} nodes are in two parts of the data's own split, which "
                    "zoo fit refuses."
                )
                page.find("split_overlap", text, "Mend it. This page uses --data.split random.")
                data.rule = replace(data.rule, name="random")


def _pair(page: Page, source: PairSource, graph: Graph) -> None:
    degree, seeds = graph.edge_index[0].bincount(minlength=graph.num_nodes), source.pairs.size(1)
    rows = [
        {
            "graph": name,
            "nodes": (own := graph.node_type == side).sum(),
            "mean_degree": degree[own].float().mean(),
            "share_in_pairs": seeds / own.sum(),
        }
        for side, name in enumerate(("left", "right"))
    ]
    page.table("graphs", "The two graphs", rows)
    page.summary.append(f"{seeds:,} pairs are known. Try first: zoo fit --model Alignment.")
    if seeds < _FEW_SEEDS:
        page.find(
            "few_pairs",
            f"Only {seeds} pairs are known.",
            "Find more, or add --data.names true if the names are alike.",
        )


def _graph_set(page: Page, data: GraphSet, targets: list[Target], choices: list[str]) -> None:
    data.structure, problem = data.structure or [], None
    try:
        problem = _labelled(data, choices, targets)
    except UserError as error:
        page.summary.append(f"The labels were not used: {error}")
    problem = problem or data.prepare(Question("graphs", split=False))
    source, graph, examples = data.source, problem.graph(), problem.examples
    sizes, owner = source.sizes, torch.repeat_interleave(source.sizes)
    facts = {"graphs": len(sizes), "unreadable": (sizes == 0).sum(), "median_size": sizes.median()}
    page.listed("The set", facts | {"largest_size": sizes.max()})

    def name(nodes: Tensor) -> list[str]:
        return [
            f"a node of {each}"
            for each in source.names()["id"].take(owner[nodes].numpy()).to_pylist()
        ]

    check_structure(page, graph, None, name, parts=len(sizes))
    if graph.features is not None and not problem.info.featureless:
        inputs.check_features(page, graph.features, feature_names({}, graph.num_node_features))
    if examples.labels is not None:
        inputs.check_balance(page, examples.labels, examples.parts, examples.what)
        weigh_edges(page, problem, data.batching)


def _signals(page: Page, data: SignalTables, targets: list[Target]) -> None:
    labelled = _labelled(data, ["graphs"], targets) if data.label else None
    examples: Any = (labelled or data.prepare(Question("future"))).examples
    series, graph = data.source.series, data.source.graph
    check_structure(page, graph, None, series.ids.names)
    missing = series.values.isnan().float().mean((0, 2))
    # Changes, since any two readings with the same daily cycle go together.
    changes = series.values[examples.part == 0][-2000:, :, 0].diff(dim=0).nan_to_num()
    unit = torch.nn.functional.normalize(changes - changes.mean(0), dim=0).T
    edges = graph.edge_index[:, graph.edge_index[0] != graph.edge_index[1]]
    edges = edges[:, inputs.some_of(torch.arange(edges.size(1)), 5000)]
    strangers = torch.randint(len(unit), (2, 5000), generator=seeded(0))
    near, far = (
        unit[pairs[:, pairs[0] != pairs[1]]].prod(0).sum(1).mean() for pairs in (edges, strangers)
    )
    facts = {"steps": len(series), "share_missing": missing.mean()}
    facts |= {"neighbours_correlation": near, "any_two_correlation": far}
    page.listed(
        "The readings",
        facts,
        "Correlations are of the changes from one step to the next, in training's period.",
    )
    if count := int((missing > 0.5).sum()):
        page.find(
            "missing_readings",
            f"{count:,} nodes lack over half their readings.",
            "Leave them out with --data.ignore.",
        )
    if labelled is None:
        page.summary.append(
            "Try first: zoo fit --model Forecasting. With --model.encoder MLP it shows what "
            "the edges add."
        )
    else:
        weigh_edges(page, labelled, data.batching)
