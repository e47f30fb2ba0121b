"""What is supervised, how it is split, and the guard against leaks."""
