"""Cuts batches of windows from a series."""

import torch
from torch import Tensor

from zoo.graph import Graph
from zoo.ops import send


class Windows:
    """They are views of a series on the device, until a batch copies some.

    A window is named by its end: the first step after it. A node's features are its window's
    readings, step by step; then, if training had gaps, which of them were missing; and then the
    time of the window's end.
    """

    def __init__(self, graph: Graph, window: int, horizon: int, device: torch.device) -> None:
        graph, self.window, self.horizon = send(graph, device), window, horizon
        self.inputs, self.values = graph.signal_inputs, graph.signal_values
        self.clock, self.slot = graph.signal_clock, graph.signal_slot
        # A batch must not hold its own future.
        self.graph = graph.replace(signal_inputs=None, signal_values=None, signal_clock=None)

    def batch(self, ends: Tensor) -> Graph:
        ends, channels = send(ends, self.values.device), self.values.size(2)
        views = [part.unfold(1, self.window * channels, channels) for part in self.inputs]
        clock = self.clock[ends - 1].expand(self.graph.num_nodes, -1, -1)
        x = torch.cat([*(view[:, ends - self.window] for view in views), clock], 2)
        return self.graph.replace(x=x, num_samples=len(ends), signal_slot=self.slot[ends - 1])

    def future(self, ends: Tensor, channels: list[int]) -> Tensor:
        """`[samples, nodes, horizon, channels]`, in the user's units."""
        views = self.values.unfold(0, self.horizon, 1)
        ends, chosen = send((ends, torch.tensor(channels)), views.device)
        ahead: Tensor = views[ends][:, :, chosen].transpose(2, 3)
        return ahead
