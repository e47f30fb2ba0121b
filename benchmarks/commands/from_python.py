"""Calls each Python entry point, and prints their seconds. Its argument is the settings in JSON."""

import json
import sys
from time import perf_counter

import zoo

if __name__ == "__main__":
    task, data, epochs, commands, select = json.loads(sys.argv[1])
    calls = {
        "import": lambda: zoo.fit,
        "fit": lambda: zoo.fit(model=task, data=data, out="py", trainer={"max_epochs": epochs}),
        "load": lambda: zoo.load("py"),
        "predict": lambda: zoo.predict("py", select),
        "embed": lambda: zoo.embed("py"),
        "report": lambda: zoo.report("py"),
        "inspect": lambda: zoo.inspect(data),
    }
    seconds = {}
    for name in (name for name in calls if name in ("import", "load", *commands)):
        start = perf_counter()
        calls[name]()
        seconds[name] = perf_counter() - start
    print(json.dumps(seconds))
