"""Two noisy copies of a small knowledge graph, under unrelated names."""

import numpy as np
import pandas as pd


def pair_frames(nodes=200, triples=1000, seed=0):
    """`l7` is `r7`. Each copy lacks a tenth of the triples."""
    random = np.random.default_rng(seed)
    head, relation, tail = (random.integers(size, size=triples) for size in (nodes, 6, nodes))

    def copy(mark, relations):
        names = {"head": head, "relation": relations, "tail": tail}
        frame = pd.DataFrame({k: [f"{mark}{n}" for n in values] for k, values in names.items()})
        return frame[random.random(triples) > 0.1]

    left, right = copy("l", relation), copy("r", 5 - relation)
    both = [
        n
        for n in range(nodes)
        if all(f"{m}{n}" in {*f["head"], *f["tail"]} for m, f in (("l", left), ("r", right)))
    ]
    pairs = pd.DataFrame({"left": [f"l{n}" for n in both], "right": [f"r{n}" for n in both]})
    return {"left": left, "right": right, "pairs": pairs}
