"""Sets of graphs."""
