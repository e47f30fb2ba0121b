"""Training on parts of a graph that is too large to read whole."""
