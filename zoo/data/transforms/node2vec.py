"""node2vec (Grover and Leskovec, 2016): skip-gram with negative sampling, on random walks."""

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from zoo.graph import Graph, undirected_adjacency
from zoo.ops import Walker
from zoo.ops.dispatch import Array, Kernel

_WALKS, _LENGTH, _WINDOW, _NEGATIVES = 10, 40, 5, 3
_RATE = 0.025
_WALKS_AT_ONCE = 20_000


def node2vec(
    graph: Graph, width: int = 64, p: float = 1.0, q: float = 1.0, seed: int = 0
) -> Tensor:
    """A vector for each node, whatever the edges' direction. An isolated node gets zeros."""
    matrix, generator = graph.derived(undirected_adjacency), torch.Generator().manual_seed(seed)
    degree = matrix.row_sums()
    linked = degree.nonzero()[:, 0]
    vectors, contexts = torch.zeros(graph.num_nodes, width), torch.zeros(graph.num_nodes, width)
    if not len(linked):
        return vectors
    vectors[linked] = (torch.rand(len(linked), width, generator=generator) - 0.5) / width
    # Negatives are drawn from a table in which a node stands by its degree to the power 3/4.
    shares = degree.double().pow(0.75).cumsum(0)
    slots = max(8 * len(linked), 1 << 16)
    noise = torch.searchsorted(shares, (torch.arange(slots) + 0.5) / slots * shares[-1]).int()
    rounds = [linked[torch.randperm(len(linked), generator=generator)] for _ in range(_WALKS)]
    chunks = torch.cat(rounds).split(min(_WALKS_AT_ONCE, len(linked)))
    walker = Walker(matrix, generator, p, q)
    for number, starts in enumerate(tqdm(chunks, "node2vec", leave=False, disable=None)):
        rate = np.float32(_RATE * (1 - number / len(chunks)))
        state = np.uint64(torch.randint(1 << 62, (), generator=generator))
        # On one thread: with several, the result would depend on their timing.
        _learn(walker.walks(starts, _LENGTH).int(), noise, vectors, contexts, rate, state, work=0)
    return vectors


@Kernel
def _learn(
    walks: Array, noise: Array, vectors: Array, contexts: Array, rate: float, state: np.uint64
) -> None:
    width = vectors.shape[1]
    change = np.empty(width, np.float32)
    for walk in walks:
        for position in range(len(walk)):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            reach = 1 + int(np.int64(state >> np.uint64(40))) % _WINDOW
            for near in range(max(position - reach, 0), min(position + reach + 1, len(walk))):
                if near == position:
                    continue
                node, change[:] = walk[near], 0
                for sample in range(1 + _NEGATIVES):
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    slot = ((state >> np.uint64(32)) * np.uint64(len(noise))) >> np.uint64(32)
                    other = noise[slot] if sample else walk[position]
                    score = np.float32(0)
                    for k in range(width):
                        score += vectors[node, k] * contexts[other, k]
                    step = rate * (
                        np.float32(sample == 0) - np.float32(1) / (np.float32(1) + np.exp(-score))
                    )
                    for k in range(width):
                        change[k] += step * contexts[other, k]
                        contexts[other, k] += step * vectors[node, k]
                for k in range(width):
                    vectors[node, k] += change[k]
