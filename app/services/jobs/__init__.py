"""Rounds that take too long for a request to wait."""
