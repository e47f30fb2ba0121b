"""On zh_en: what aligning only the new entities loses, and what a confidence is worth.

Of the 15,000 pairs, 4,500 are known. The left entities of 500 others, with their edges, arrive
after the run.
"""

import tempfile
import time

import pandas as pd

import zoo
from zoo.files import data_folder

folder = data_folder(None) / "DBP15K" / "zh_en"
left, right, pairs = (
    pd.read_csv(folder / name, sep="\t", header=None, dtype=str)
    for name in ("triples_1", "triples_2", "ref_ent_ids")
)
pairs = pairs.sample(frac=1, random_state=0)
known, truth, late = pairs[:4500], pairs[4500:].set_index(0)[1], set(pairs[0][-500:])


def fit(edges):
    seeds = known[known[0].isin(edges[0]) | known[0].isin(edges[2])]
    with tempfile.TemporaryDirectory() as out:
        data = zoo.GraphPair(left=edges, right=right, pairs=seeds)
        return zoo.fit(model="Alignment", data=data, out=out).task


def align(name, make_task, select):
    start = time.perf_counter()
    found = zoo.predict(make_task(), select, left=left, right=right, pairs=known).set_index("id")
    found["right"] = found.candidate == truth.reindex(found.index)
    share = found.right[found.index.isin(late)].sum() / len(late)
    print(f"{name}: {share:.3f} of the new entities, in {time.perf_counter() - start:.1f} s")
    return found[found.problem.graph() == "left"]


before = fit(left[~left[0].isin(late) & ~left[2].isin(late)])
align("Only the new entities", lambda: before, "new")
found = align("A new run", lambda: fit(left), "all")
scored, others = found[found.index.isin(truth.index)], found[~found.index.isin(pairs[0])]
print(
    scored.groupby(pd.cut(scored.confidence, [-1, 0.25, 0.5, 0.75, 0.9, 1])).right.agg(
        ["size", "mean"]
    )
)
print(
    f"No match for {others.prediction.isna().mean():.3f} of the entities that have no listed one."
)
