"""Runs a contender in a peer's own environment. As a script, it is the process there."""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import torch

from benchmarks.speed.harness import measured

ROOT = Path(__file__).parents[2]


def elsewhere(environment, contender, *inputs):
    """Yields the seconds and the peak megabytes of `contender`, named as `module.function`."""
    python = ROOT / ".peers" / environment / "bin" / "python"
    settings = os.environ | {"DGLBACKEND": "pytorch", "PYTHONPATH": str(ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        torch.save(inputs, file := Path(folder) / "inputs.pt")
        command = [python, "-m", __name__, contender, file, str(torch.get_num_threads())]
        with subprocess.Popen(command, env=settings, **pipes) as peer:
            while True:
                print(file=peer.stdin, flush=True)
                yield tuple(map(float, peer.stdout.readline().split()))


if __name__ == "__main__":
    name, file, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    module, function = name.split(".")
    contender = getattr(import_module(f"benchmarks.speed.{module}"), function)
    repeats = measured(lambda: contender(*torch.load(file)))
    for _ in sys.stdin:
        print(*next(repeats), flush=True)
