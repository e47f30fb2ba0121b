"""PyG's R-GCN layer. As a script, it times the path that pyg-lib gives on a saved graph."""

import sys
from time import perf_counter

import torch
import torch_geometric
from torch_geometric.nn import RGCNConv

WIDTH = 128


def pyg_layer(nodes, edge_index, edge_type, device="cpu"):
    """Returns a function that runs it forward and backward."""
    edge_type, order = edge_type.to(device).sort()
    conv, edge_index = (
        RGCNConv(WIDTH, WIDTH, int(edge_type.max()) + 1, is_sorted=True).to(device),
        edge_index.to(device)[:, order],
    )
    x = torch.randn(nodes, WIDTH, requires_grad=True, device=device)
    return lambda: conv(x, edge_index, edge_type).square().sum().backward()


if __name__ == "__main__":
    if not torch_geometric.typing.WITH_SEGMM:
        sys.exit("pyg-lib is not installed here.")
    torch.set_num_threads(int(sys.argv[2]))
    torch_geometric.backend.use_segment_matmul = True
    run = pyg_layer(*torch.load(sys.argv[1]))
    run()
    start = perf_counter()
    run()
    print(perf_counter() - start)
