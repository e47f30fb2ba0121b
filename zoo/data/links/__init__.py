"""Pairs of nodes as a task's units: their split, their negatives and their batches."""
