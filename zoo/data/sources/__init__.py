"""Data modules, and the readers of their raw data."""
