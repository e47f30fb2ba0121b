"""Many graphs, with a label each."""
