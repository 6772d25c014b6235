"""Signed events, from the transaction that raises them to their delivery."""
