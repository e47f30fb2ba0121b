"""PyG's R-GCN layer."""

import sys

import torch
import torch_geometric
from torch_geometric.nn import RGCNConv

from benchmarks.speed.harness import repeat

WIDTH = 128


def pyg_layer(nodes, edge_index, edge_type, device="cpu", make=RGCNConv):
    """Returns a function that runs it forward and backward."""
    edge_type, order = edge_type.to(device).sort()
    conv, edge_index = (
        make(WIDTH, WIDTH, int(edge_type.max()) + 1, is_sorted=True).to(device),
        edge_index.to(device)[:, order],
    )
    x = torch.randn(nodes, WIDTH, requires_grad=True, device=device)
    return lambda: conv(x, edge_index, edge_type).square().sum().backward()


def with_pyg_lib(*graph):
    if not torch_geometric.typing.WITH_SEGMM:
        sys.exit("pyg-lib is not installed here.")
    torch_geometric.backend.use_segment_matmul = True
    run = pyg_layer(*graph)
    run()
    return repeat(run)
