"""Measures the named cases, or all of them, and updates their rows in the results."""

import argparse
import json
from pathlib import Path

from benchmarks.speed import graph_bert, graphs, links, nodes, relations, sampling, tables
from benchmarks.speed.harness import measure
from benchmarks.speed.page import machine, rewrite, shown

MODULES = (nodes, tables, links, graphs, relations, graph_bert, sampling)
CASES = {name: case for module in MODULES for name, case in module.CASES.items()}
RESULTS = Path(__file__).with_name("results.json")


def rows(case, measured):
    for unit in ("seconds", "megabytes") if case.memory else ("seconds",):
        values = {name: result[unit] for name, result in measured.items()}
        ours = [shown(name, x, unit) for name, x in values.items() if name not in case.peers]
        peers = [shown(name, values[name], unit) for name in case.peers]
        rivals = [values[name] for name in case.peers if name not in case.references]
        ratio = f"{min(rivals) / values['zoo']:.1f}×" if rivals else ""
        work = case.work if unit == "seconds" else "Its peak memory"
        yield f"| {work} | {'; '.join(ours)} | {'; '.join(peers)} | {ratio} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in options.cases or CASES:
        measured = measure(CASES[name], options.threads)
        results[name] = {"machine": machine(options.threads), "measured": measured}
        print(*rows(CASES[name], measured), sep="\n", flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    table = ["| Work | zoo | Peers | Best peer ÷ zoo |", "|---|---|---|---|"]
    table += [row for n in CASES if n in results for row in rows(CASES[n], results[n]["measured"])]
    machines = dict.fromkeys(result["machine"] for result in results.values())
    rewrite("speed.md", table, machines)


if __name__ == "__main__":
    main()
