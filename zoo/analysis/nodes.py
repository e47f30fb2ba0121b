"""The report of a task on nodes."""

import torch
from torch import Tensor

from zoo import ops
from zoo.analysis import plots
from zoo.analysis.inputs import some_of
from zoo.analysis.labelled import Outcome, check_labels
from zoo.analysis.page import Page, short, shown
from zoo.analysis.structure import degrees
from zoo.data import DataModule
from zoo.data.examples.nodes import NodeExamples
from zoo.data.samplers.batches import seeded
from zoo.data.stages import Stage
from zoo.graph import Graph, neighbourhood, simple_pattern
from zoo.models import Encoder
from zoo.runs.smoothing import NODES
from zoo.tasks import NodeClustering, Task

_DRAWN, _NEIGHBOURS = 6, 10


def node_report(
    page: Page, task: Task, data: DataModule, stage: Stage, batches: list[Graph]
) -> None:
    examples = data.problem.examples
    assert isinstance(examples, NodeExamples)
    graph, nodes = data.feed.graph(examples.views[stage]), examples.parts[stage]
    places, labels = torch.searchsorted(graph.n_id, nodes), examples.labels
    y, learns = labels.values[nodes], True
    if isinstance(task, NodeClustering):
        sizes = torch.cat([task(batch) for batch in batches]).argmin(1).bincount()
        page.table(
            "clusters", "Clusters", [{"cluster": n, "nodes": size} for n, size in enumerate(sizes)]
        )
    elif task.target is not None:
        out = torch.cat([task(batch) for batch in batches])
        found = Outcome(out, y, lambda rows: examples.source.node_ids.names(nodes[rows]))
        learns, worst = check_labels(page, task, found)
        name = "accuracy" if task.target == "classes" else "mae"
        metric = task.objective.metrics()[name]
        plots.by_degree(
            page,
            degrees(graph)[places],
            lambda rows: metric(out[rows], y[rows]),
            name,
            "the node's",
        )
        _draw_mistakes(page, examples, graph, stage, places[worst[:_DRAWN]])
    if task.encoder is None:
        return
    is_smooth = check_layers(page, task.encoder, graph, some_of(places, NODES))
    if not (learns or is_smooth):
        _check_reach(page, graph, task.encoder.hops)
    z = torch.cat([task.embed(batch) for batch in batches])
    groups = y if labels.kind == "class" else y[:, 0]
    plots.embedding_map(
        page, z, groups if labels.names else None, labels.names * (labels.kind == "class")
    )


def check_layers(page: Page, encoder: Encoder, graph: Graph, nodes: Tensor) -> bool:
    """Tells whether these nodes' vectors end up alike."""
    rows: Tensor | slice = slice(len(nodes))
    if encoder.hops is not None:
        graph = neighbourhood(graph, nodes, encoder.hops, margin=not encoder.trims)
    elif encoder.selective:
        graph = graph.replace(target_index=nodes)
    else:
        rows = nodes
    return plots.layer_similarity(page, encoder, [h[rows] for h in encoder.layer_outputs(graph)])


def _check_reach(page: Page, graph: Graph, hops: int | None) -> None:
    pairs = torch.randint(graph.num_nodes, (2, 200), generator=seeded(0))
    steps = ops.distances(graph.derived(simple_pattern), pairs, 100)
    if hops and len(steps := steps[steps < 100]) and (usual := int(steps.median())) > 4 * hops:
        page.find(
            "short_reach",
            f"The vectors stay distinct, but it looks {hops} hops far and two nodes are usually "
            f"{usual} apart.",
            "If the label depends on distant nodes, try APPNP, GCNII or --data.rewire shortcuts.",
        )


def _draw_mistakes(
    page: Page, examples: NodeExamples, graph: Graph, stage: Stage, nodes: Tensor
) -> None:
    pattern = graph.derived(simple_pattern)
    if not len(nodes):
        return
    labels, readable = examples.labels, torch.cat([examples.parts["train"], examples.parts[stage]])
    classes = torch.full((examples.source.num_nodes,), -1)
    if labels.kind == "class":
        classes[readable] = labels.values[readable]
    caption = (
        "Each in the middle, with up to ten neighbours. Grey ones have no class that this "
        "page may read."
    )
    with page.figure("Those mistakes among their neighbours", caption, (2, _DRAWN // 2), 5) as grid:
        for axes in grid.flat:
            axes.set(xlim=(-1.6, 1.6), ylim=(-1.3, 1.3))
            axes.set_axis_off()
        for axes, node, row in zip(grid.flat, nodes, page.facts["mistakes"], strict=False):
            around = graph.n_id[pattern[node[None]].col]
            around = around[(classes[around] < 0).int().argsort(stable=True)][:_NEIGHBOURS]
            members = torch.cat([graph.n_id[node[None]], around])
            angles = torch.arange(len(around)) * 2 * torch.pi / max(len(around), 1) + 0.3
            points = [(0.0, 0.0), *zip(angles.cos().tolist(), angles.sin().tolist(), strict=True)]
            names = examples.source.node_ids.names(members)
            for (x, y), text, number in zip(points, names, classes[members].tolist(), strict=True):
                axes.plot([0, x], [0, y], color="gainsboro", zorder=0)
                axes.scatter(x, y, 90, color=plots.colour(number))
                axes.text(x, y + 0.14, short(text, 12), ha="center", size=8)
            if "prediction" in row:
                axes.set_title(
                    f"{short(shown(row['label']))}, predicted {short(shown(row['prediction']))}",
                    size=9,
                )
            page.facts.setdefault("neighbours_of_mistakes", {})[names[0]] = names[1:]
        if labels.kind == "class":
            plots.legend(grid.flat[0], labels.names)
