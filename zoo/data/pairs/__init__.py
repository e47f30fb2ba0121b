"""Two graphs, and the pairs of nodes that are known to be the same."""
