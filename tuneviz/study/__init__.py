"""Experiments, the study folder, and the controller that reads and steers it."""
