"""Graphs from users' tables."""
