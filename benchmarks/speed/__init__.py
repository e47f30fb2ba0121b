"""Times zoo beside its peers. Run `python -m benchmarks.speed --help`."""
