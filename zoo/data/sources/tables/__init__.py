"""One graph from users' tables."""
