"""Batches of signals: one graph, whose `x` is `[nodes, samples, features]`."""

import torch
from torch import Tensor

from zoo.graph.graph import Graph, hosted, is_supervision


@hosted
def tiled(graph: Graph, copies: int) -> Graph:
    """The graph so many times over, with no features. Each copy's `n_id` is the original's."""
    nodes, device = graph.num_nodes, graph.edge_index.device
    starts = torch.arange(copies + 1, device=device) * nodes
    attributes = {
        name: value.repeat(copies, *[1] * (value.dim() - 1))
        for name, value in graph.stored.items()
        if isinstance(value, Tensor)
        and name not in ("x", "edge_index")
        and not is_supervision(name)
    }
    edges = (graph.edge_index[:, None] + starts[:-1, None]).flatten(1)
    batch = torch.arange(copies, device=device).repeat_interleave(nodes)
    return Graph(None, edges, num_nodes=copies * nodes, batch=batch, ptr=starts, **attributes)
