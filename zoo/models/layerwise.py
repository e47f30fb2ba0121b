"""A stack's exact outputs for a large graph, one layer at a time."""

from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from zoo import ops
from zoo.graph import Graph
from zoo.models.conv import Step
from zoo.models.layers import Linear
from zoo.models.sweep import reach, swept
from zoo.ops import Features

if TYPE_CHECKING:
    from zoo.models.stack import Stack


def layer_by_layer(
    stack: "Stack", graph: Graph, nodes: Tensor, head: Linear | None, device: torch.device
) -> Tensor:
    """Each layer is computed for the nodes that the later ones read."""
    wanted = [reach(graph, nodes, stack.end.hops)]
    for hops in reversed(stack.block_hops):
        wanted.insert(0, reach(graph, wanted[0], hops))
    # What each layer gave, with a row for every node. None stands for the features.
    stored: list[Tensor | None] = [None]
    if stack.project_input:
        stored = [
            swept(
                lambda part: ops.dense(stack.start(part)),
                graph,
                wanted[0],
                0,
                device,
                in_place=True,
            )
        ]

    def read(layer: int, part: Graph) -> Features:
        if (rows := stored[layer]) is None:
            return stack.start(part)
        origin = ops.on_host(part.origin) if rows.is_cpu else part.origin
        return ops.send(rows.index_select(0, origin), device)

    def block(index: int, part: Graph) -> Tensor:
        x = read(index, part)
        initial = x if stored[0] is None or not index else read(0, part)
        out: Tensor = stack.blocks[index](x, Step(part, 0, initial))
        return out

    def end(part: Graph) -> Tensor:
        layers = range(len(stored)) if stack.jump else [len(stored) - 1]
        x = stack.combine([read(max(n, bool(stack.jump)), part) for n in layers])
        out: Tensor = stack.end(x, Step(part, None if "sweep" in part else 0, x), head)
        return out

    for index, hops in enumerate(stack.block_hops):
        how = {"features": stored[index] is None, "in_place": True}
        stored.append(swept(partial(block, index), graph, wanted[index + 1], hops, device, **how))
        if index and not stack.jump:
            stored[index] = None
    if stack.end.hops > 1 and len(wanted[-1]) > graph.num_nodes / 4:
        # Many hops follow the head, on vectors no wider than its output.
        whole = ops.send(graph.replace(origin=torch.arange(graph.num_nodes)), device)
        return end(whole)[nodes]
    return swept(end, graph, nodes, stack.end.hops, device, features=stored[-1] is None)
