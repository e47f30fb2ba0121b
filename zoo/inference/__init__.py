"""From a checkpoint to a table."""
