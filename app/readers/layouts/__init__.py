"""A table's lines and columns as a fit's predictions."""
