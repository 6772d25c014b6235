"""A table's cells as numbers, times and labels."""
