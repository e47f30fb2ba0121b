"""Finding the same entity in two graphs."""
