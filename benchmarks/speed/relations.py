"""Cases on R-GCN and on alignment."""

from functools import partial

import torch

import zoo
from benchmarks.speed.elsewhere import elsewhere
from benchmarks.speed.harness import Case, device, repeat
from benchmarks.speed.problems import served
from benchmarks.speed.pyg_rgcn import WIDTH, pyg_layer
from zoo.models import Step


def generated(nodes, edges, relations=500):
    torch.manual_seed(0)
    return nodes, torch.randint(nodes, (2, edges)), torch.randint(relations, (edges,))


def zh_en():
    """With inverse relations, and the rare ones merged for every contender."""
    data, encoder = zoo.GraphPair("DBP15K/zh_en"), zoo.RGCN(id_embeddings=True, num_layers=1)
    encoder.build(served(data, "matches").info)
    return (
        data.problem.graph().num_nodes,
        data.problem.graph().edge_index,
        encoder.groups[data.problem.graph().edge_type],
    )


def zoo_encoder(make_graph, layers):
    nodes, edge_index, edge_type = make_graph()
    encoder = zoo.RGCN(hidden_channels=WIDTH, num_layers=layers, rare_below=0, project_input=False)
    encoder.build(zoo.GraphInfo(WIDTH, num_relations=int(edge_type.max()) + 1))
    graph = zoo.Graph(torch.randn(nodes, WIDTH), edge_index, edge_type=edge_type)
    return encoder.to(device()), zoo.ops.send(graph, device())


def zoo_layer(make_graph, times=2):
    encoder, graph = zoo_encoder(make_graph, 1)
    conv, x = encoder.blocks[0].conv, graph.x.clone().requires_grad_()
    run = lambda: conv(x, Step(graph, None, x)).square().sum().backward()  # noqa: E731
    # The peers are given sorted edges, so our sorting is not timed either.
    run()
    return repeat(run, times)


def zoo_step():
    encoder, graph = zoo_encoder(partial(generated, 500_000, 5_000_000), 2)
    optimizer = torch.optim.Adam(encoder.parameters(), fused=True)

    def step():
        encoder(graph).square().mean().backward()
        optimizer.step()

    return repeat(step)


def pyg_loop(make_graph):
    return repeat(pyg_layer(*make_graph(), device()))


def pyg_lib():
    return elsewhere("pyg-lib", "pyg_rgcn.with_pyg_lib", *zh_en())


def dgl_layer():
    return elsewhere("dgl", "dgl_peers.relational_layer", *zh_en(), WIDTH)


def zoo_nearest():
    first, second = torch.randn(2, 400_000, WIDTH)
    return repeat(partial(zoo.ops.nearest, first, second, 10))


HELD_BY_THE_LOOP = partial(generated, 15_000, 150_000)
CASES = {
    "rgcn_loop": Case(
        "R-GCN layer, forward and backward, 15k nodes, 150k edges, 500 relations",
        {
            "zoo": partial(zoo_layer, HELD_BY_THE_LOOP),
            "PyG's loop": partial(pyg_loop, HELD_BY_THE_LOOP),
        },
        rounds=0,
        memory=True,
    ),
    "rgcn": Case(
        "R-GCN layer, forward and backward, on zh_en",
        {"zoo": partial(zoo_layer, zh_en), "PyG with pyg-lib": pyg_lib, "DGL": dgl_layer},
        rounds=1,
        warm_up=False,
    ),
    "rgcn_large": Case(
        "First training step of R-GCN, 2 layers, 500k nodes, 5M edges, 500 relations",
        {"zoo": zoo_step},
        rounds=0,
        memory=True,
    ),
    "nearest": Case(
        "Top 10 among 400k vectors of 128, for each of 400k others; they take 410 MB",
        {"zoo": zoo_nearest},
        rounds=0,
        memory=True,
    ),
}
