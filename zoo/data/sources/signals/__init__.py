"""Signals on a fixed graph."""
