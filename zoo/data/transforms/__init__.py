"""What is fitted on the training data, and applied to any."""
