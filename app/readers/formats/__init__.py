"""A file's bytes as a table."""
