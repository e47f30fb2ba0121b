"""PyG's `NeighborLoader`. It runs in `.peers/pyg-lib`."""

import sys
from time import perf_counter

import torch
import torch_geometric
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

FANOUT, BATCH, WIDTH, CLASSES = [15, 10, 5], 1024, 128, 8


def passes(saved, trains):
    if not torch_geometric.typing.WITH_PYG_LIB:
        sys.exit("pyg-lib is not installed here.")
    data = Data(saved["x"], saved["edge_index"], y=saved["y"])
    loader = NeighborLoader(data, FANOUT, saved["train"], batch_size=BATCH, shuffle=True)
    model = GraphSAGE(data.num_features, WIDTH, len(FANOUT), dropout=0.5)
    head = torch.nn.Linear(WIDTH, CLASSES)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], fused=True)
    while True:
        start, edges = perf_counter(), 0
        for batch in loader:
            edges += batch.num_edges
            if trains:
                counts = {
                    "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
                    "num_sampled_edges_per_hop": batch.num_sampled_edges,
                }
                h = model(batch.x, batch.edge_index, **counts)[: batch.batch_size]
                optimizer.zero_grad()
                F.cross_entropy(head(F.dropout(h.relu())), batch.y[: len(h)]).backward()
                optimizer.step()
        yield (perf_counter() - start) / (1 if trains else edges / 1e6)
