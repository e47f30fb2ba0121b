"""What a graph is like before training, and what became of a run."""
