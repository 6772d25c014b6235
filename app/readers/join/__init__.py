"""Fits and observations, paired row by row."""
