"""The usual PyG script for a GCN on Cora. Its arguments: root, epochs, width and dropout."""

import sys

from torch_geometric.datasets import Planetoid
from torch_geometric.transforms import NormalizeFeatures

from benchmarks.speed import peers
from benchmarks.speed.training import epoch
from zoo.memory import keep_freed_memory


def cora_epoch(root, hidden, dropout):
    data = Planetoid(root, "Cora", transform=NormalizeFeatures())[0]
    model = peers.CitationGCN(data.num_features, hidden, 7, dropout)
    return epoch(model, (data.x, data.edge_index), data.y, data.train_mask, data.val_mask)


if __name__ == "__main__":
    keep_freed_memory()
    run = cora_epoch(sys.argv[1], int(sys.argv[3]), float(sys.argv[4]))
    print(max(run() for _ in range(int(sys.argv[2]))))
