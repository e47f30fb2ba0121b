"""Files as typed columns. Nothing here knows of graphs as tensors."""
