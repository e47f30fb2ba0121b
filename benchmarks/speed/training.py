"""What the peers' models share, in torch alone."""

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.speed.harness import device

HEADS = 4


def epoch(model, inputs, y, train, val):
    """Returns a function that runs one training step and one validation pass."""
    model, y, train, val, *inputs = (each.to(device()) for each in (model, y, train, val, *inputs))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True)

    def run():
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(*inputs)[train], y[train]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            return float((model(*inputs)[val].argmax(1) == y[val]).float().mean())

    return run


class Deep(nn.Module):
    """Convolutions, each with a ReLU and dropout, and a linear head."""

    def __init__(self, convs, call, width, classes):
        super().__init__()
        self.convs, self.call, self.head = nn.ModuleList(convs), call, nn.Linear(width, classes)

    def forward(self, x, graph):
        for conv in self.convs:
            x = F.dropout(self.call(conv, x, graph).relu(), 0.5, self.training)
        return self.head(x)
