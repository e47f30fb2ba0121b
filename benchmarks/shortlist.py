"""How many of the exact top 10 links the shortlist finds. Takes the options of `zoo fit`."""

import sys
import tempfile
import time

import numpy as np

import zoo
from zoo.cli.main import main
from zoo.tasks.links import suggestions

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as run:
        main(["fit", "--model", "LinkPrediction", "--out", run, *sys.argv[1:]])
        nodes = np.random.default_rng(0).choice(zoo.embed(run).id, 200, replace=False)
        lists = {}
        for name, limit in (("shortlist", 0), ("exact", sys.maxsize)):
            suggestions.EXACT_UP_TO, start = limit, time.perf_counter()
            lists[name] = zoo.predict(run, nodes)
            print(f"{name}: {time.perf_counter() - start:.1f} s")
    found = lists["exact"].merge(lists["shortlist"], on=["source", "target"])
    print(f"Found {len(found) / len(lists['exact']):.3f} of the exact links.")
