"""Times commands and Python entry points as processes: `python -m benchmarks.commands`."""
