"""Puts the champion and each challenger on the same rows, and groups those into steps."""
