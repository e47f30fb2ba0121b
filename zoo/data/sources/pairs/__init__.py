"""Two graphs to align."""
