"""Chooses between the whole graph and a sampler, and refuses what cannot fit."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from zoo.data.samplers.plan import SEEDS, Plan
from zoo.errors import UserError
from zoo.graph import Graph, Needs
from zoo.ops import SparseMatrix
from zoo.registry import small_part

# From so many nodes on, sampled steps learn node labels sooner than whole ones, whatever fits.
SAMPLED_FROM = 500_000
# Deeper neighbourhoods are most of any graph.
_MOST_HOPS = 3
# The edge list; and the adjacency, its transpose and their weights.
_LIST_BYTES, _MATRIX_BYTES = 16, 40


def memory_of(device: torch.device) -> int:
    """In bytes: a GPU's, or the machine's unless a container has less."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    if device.type == "mps":
        return int(torch.mps.recommended_max_memory())
    total = int(psutil.virtual_memory().total)
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def step_bytes(graph: Graph, needs: Needs, nodes: float, edges: float) -> float:
    """About what a training step on so much of this graph takes."""
    x = graph.features
    stored = 2 * len(x.values) / graph.num_nodes if isinstance(x, SparseMatrix) else None
    features = graph.num_node_features if stored is None else stored
    structure = _LIST_BYTES + _MATRIX_BYTES * (needs.hops != 0 and not needs.selective)
    return nodes * (needs.node_bytes + 4 * features) + edges * (needs.edge_bytes + structure)


def settled(plan: Plan, graph: Graph, units: str, trains: bool) -> Plan:
    """With the sampler chosen, if the user has not. `trains` is false for a prediction."""
    needs, asked, memory = plan.needs, plan.sampler, memory_of(plan.device)
    whole = step_bytes(graph, needs, graph.num_nodes, graph.num_edges)
    able = _able(needs, units)
    is_large = whole > memory / 2 or (units == "nodes" and graph.num_nodes >= SAMPLED_FROM)
    is_cut = bool(plan.batch_size) and units == "nodes"
    samples = asked not in (None, "whole")
    if not trains:
        sweeps = bool(able) and needs.hops is not None and (is_large or samples)
        return replace(plan, sampler=None, sweeps=sweeps)
    if samples and not (able and small_part("sampler", str(asked)).serves(needs)):
        others = f"Use {' or '.join(able)}." if able else "Leave out --data.sampler."
        raise UserError(f"The {asked} sampler cannot serve this model and task. {others}")
    able = [name for name in able if name != "cluster" or find_spec("pymetis")]
    sampler = able[0] if asked is None and able and is_large and not is_cut else asked
    if sampler in (None, "whole"):
        if whole > memory and not (is_cut or needs.selective):
            remedy = f"--data.sampler {able[0]}" if able else "a narrower or shallower encoder"
            raise UserError(f"{_too_much('The whole graph', whole, memory)} Use {remedy}.")
        return replace(plan, sampler=None)
    plan = replace(plan, sampler=sampler, sweeps=needs.hops is not None)
    if needs.hops is None and whole / 4 > memory:
        what = "Evaluating this encoder, which looks at the whole graph,"
        raise UserError(f"{_too_much(what, whole / 4, memory)} Use one that declares its hops.")
    if sampler == "neighbour":
        _refuse_large_batches(plan, graph, units, memory)
    return plan


def _able(needs: Needs, units: str) -> list[str]:
    """Our own samplers that can serve, the best first. If none can, no other can."""
    if needs.selective or not needs.takes_steps or units not in ("nodes", "links", "matches"):
        return []
    if needs.hops is None:
        return ["cluster", "saint"]
    return (
        ["neighbour", "cluster", "saint"]
        if needs.hops <= _MOST_HOPS
        else ["cluster", "saint", "neighbour"]
    )


def _refuse_large_batches(plan: Plan, graph: Graph, units: str, memory: int) -> None:
    def taken(size: int) -> float:
        degree, ring = graph.num_edges / graph.num_nodes, size * (1.0 if units == "nodes" else 4)
        nodes, edges = ring, 0.0
        for fanout in plan.fanouts:
            ring *= min(fanout or degree, degree)
            # The last hop's nodes are only read.
            nodes, edges = nodes + ring / 4, edges + ring
        return step_bytes(
            graph, plan.needs, min(nodes, graph.num_nodes), min(edges, graph.num_edges)
        )

    size = asked = plan.batch_size or SEEDS
    while size and taken(size) > memory:
        size //= 2
    if size < asked:
        remedy = f"--data.batch_size {size}" if size else "a lower --data.fanout"
        raise UserError(f"{_too_much(f'A batch of {asked:,}', taken(asked), memory)} Use {remedy}.")


def _too_much(what: str, needed: float, memory: int) -> str:
    return f"{what} needs about {needed / 1e9:.3g} GB, and the device has {memory / 1e9:.3g} GB."
