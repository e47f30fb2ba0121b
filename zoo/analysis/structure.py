"""The health of a graph's edges."""

from collections.abc import Callable, Sequence

import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from zoo.analysis.page import Page
from zoo.data.links import Links, Relation
from zoo.graph import Graph, simple_pattern, structural

Namer = Callable[[Tensor], Sequence[str]]

_ISOLATED, _SCATTERED, _REPEATED, _ONE_WAY = 0.1, 0.5, 0.05, 0.1
_HUB_SHARE, _HUB_FACTOR, _WEIGHT_RANGE, _RARE = 0.2, 20, 1e4, 50


def degrees(graph: Graph) -> Tensor:
    """Each node's distinct other neighbours."""
    return graph.derived(simple_pattern).rowptr.diff().long()


@structural
def components(graph: Graph) -> Tensor:
    pattern = graph.derived(simple_pattern)
    arrays = (torch.ones_like(pattern.col, dtype=torch.int8), pattern.col, pattern.rowptr)
    matrix = scipy.sparse.csr_array(tuple(each.numpy() for each in arrays), pattern.shape)
    return torch.from_numpy(connected_components(matrix, directed=False)[1]).long()


def check_structure(
    page: Page, graph: Graph, links: Links | None, name: Namer, parts: int = 1
) -> None:
    """`parts` is how many graphs this one holds. `links` has the rows as the user gave them."""
    degree, nodes, sizes = degrees(graph), graph.num_nodes, graph.derived(components).bincount()
    if links is None:
        relation = graph.get("edge_type", torch.zeros_like(graph.edge_index[0]))
        kinds = [
            Relation(str(n), True) for n in range(int(relation.max()) + 1 if len(relation) else 1)
        ]
        links = Links(nodes, graph.edge_index, relation, tuple(kinds))
    source, target = links.as_given
    distinct = ((source * nodes + target) * len(links.relations) + links.relation).unique()
    shown = (graph.edge_index[0] * nodes + graph.edge_index[1]).unique()
    one_way = int((~torch.isin(shown % nodes * nodes + shown // nodes, shown)).sum())
    facts = {
        "nodes": nodes,
        "edges": int(degree.sum()) // 2,
        "isolated": int((degree == 0).sum()),
        "components": len(sizes),
        "largest_component": int(sizes.max()),
        "mean_degree": float(degree.float().mean()),
        "median_degree": int(degree.median()),
        "highest_degree": int(degree.max()),
        "self_loops": int((source == target).sum()),
        "duplicate_edges": len(links) - len(distinct),
        "one_way_edges": one_way,
    }
    page.listed("The graph", facts, "An edge is a pair of different nodes, counted once.")
    _draw_degrees(page, degree)
    top = degree.topk(min(5, nodes)).indices
    page.table(
        "hubs",
        "Hubs",
        [{"id": n, "degree": d} for n, d in zip(name(top), degree[top], strict=True)],
    )

    if (share := facts["isolated"] / nodes) > _ISOLATED:
        page.find(
            "isolated_nodes",
            f"{share:.0%} of the nodes have no neighbour, so a graph network sees only "
            "their own features.",
            "Check the join that made the edges: loosen it with --data.key_match, or "
            "add --data.knn.",
        )
    elif parts == 1 and sizes.max() < _SCATTERED * nodes and len(sizes) > nodes / 50:
        page.find(
            "scattered",
            f"The graph falls into {len(sizes):,} pieces, the largest with "
            f"{sizes.max() / nodes:.0%} of the nodes.",
            "Nothing travels between them. Add another relation, or treat each as a "
            "graph of a set.",
        )
    if parts == 1 and degree.max() > max(_HUB_SHARE * nodes, _HUB_FACTOR * facts["mean_degree"]):
        page.find(
            "hub",
            f"{name(top)[0]} is next to {degree.max() / nodes:.0%} of all nodes.",
            "If it stands for a blank or a default value, remove it: it makes its "
            "neighbours look alike.",
        )
    if facts["duplicate_edges"] > _REPEATED * len(links) and links.time is None:
        page.find(
            "duplicate_edges",
            f"{facts['duplicate_edges']:,} of {len(links):,} rows repeat an edge.",
            "If they are events, name their time with --data.time, or count them into "
            "--data.weight.",
        )
    if facts["self_loops"] > _ONE_WAY * len(links):
        page.find(
            "self_loops",
            f"{facts['self_loops']:,} of {len(links):,} rows join a node to itself.",
            "Models add their own. Check that the two end columns are the right ones.",
        )
    if one_way > _ONE_WAY * len(shown):
        page.find(
            "one_way_edges",
            f"{one_way / len(shown):.0%} of the edges have no reverse, so their "
            "sources hear nothing.",
            "Unless that is meant, add the reverses: --data.reverse_edges, or --data.undirected.",
        )
    _check_relations(page, links)
    if graph.edge_weight is not None and graph.num_edges:
        _check_weights(page, graph.edge_weight)


def _draw_degrees(page: Page, degree: Tensor) -> None:
    values, counts = degree.unique(return_counts=True)
    page.facts["degrees"] = {"degree": values, "nodes": counts}
    with page.figure("Degrees") as axes:
        axes.plot(values, counts, ".")
        axes.set(xscale="symlog", yscale="log", xlabel="neighbours", ylabel="nodes", xlim=-0.2)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")


def _check_relations(page: Page, links: Links) -> None:
    if not links.typed:
        return
    counts, order = links.relation.bincount(minlength=len(links.relations)).sort(descending=True)
    rows = [
        {"relation": links.relations[n].name, "edges": c}
        for n, c in zip(order, counts, strict=True)
    ]
    page.table("relations", "Relations", rows)
    if (rare := counts[counts < _RARE]).sum() > len(links) / 5:
        page.find(
            "rare_relations",
            f"{len(rare):,} relations have under {_RARE} edges each, and hold "
            f"{rare.sum() / len(links):.0%} of all.",
            "RGCN merges them; to keep them apart, set --model.encoder.rare modulate.",
        )


def _check_weights(page: Page, weights: Tensor) -> None:
    low, middle, high = (float(x) for x in (weights.min(), weights.median(), weights.max()))
    page.listed("Edge weights", {"least_weight": low, "median_weight": middle, "most_weight": high})
    if high > _WEIGHT_RANGE * middle or not 1e-2 < middle < 1e2:
        page.find(
            "edge_weights",
            f"The edge weights have a median of {middle:g} and reach {high:g}.",
            "They compete with each other and with a self-loop of 1. Take their logarithm, "
            "or scale them.",
        )
