"""Deletion and pruning. Each decides on a `Loss`, and `loss.py` carries it out."""
