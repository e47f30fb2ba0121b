"""From examples to batches. Importing a sampler registers it."""

from zoo.data.samplers import negatives, neighbour, subgraphs, whole

__all__ = ["negatives", "neighbour", "subgraphs", "whole"]
