"""Some of the other cases on a GPU, where runs are longer since steps are so much shorter."""

from functools import partial

from benchmarks.speed import graphs, nodes, relations
from benchmarks.speed.harness import Case

on_gpu = partial(Case, rounds=3, gpu=True)
CASES = {
    "gpu_cora": on_gpu(
        "GPU: epoch of `node/cora/gcn`",
        {"zoo": partial(nodes.zoo_epochs, 200, config=nodes.CORA), "PyG": nodes.pyg_cora},
    ),
    **{
        f"gpu_{family.lower()}": on_gpu(
            f"GPU: epoch of {family}, 3 layers of 128, 100k nodes, 1.4M edges",
            {
                "zoo": partial(nodes.zoo_deep, family, 100),
                "PyG": partial(nodes.pyg_deep, family, 50),
            },
        )
        for family in ("GCN", "GraphSAGE", "GAT")
    },
    "gpu_nci1": on_gpu(
        "GPU: epoch of GIN on NCI1, 4 layers of 64, batches of 128",
        {"zoo": partial(graphs.zoo_graphs, "NCI1"), "PyG": partial(graphs.pyg_graphs, "NCI1")},
    ),
    "gpu_rgcn": on_gpu(
        "GPU: R-GCN layer, forward and backward, on zh_en",
        {
            "zoo": partial(relations.zoo_layer, relations.zh_en),
            "PyG's loop": partial(relations.pyg_loop, relations.zh_en),
        },
    ),
}
