"""The probability integral transform, and how far it is from uniform."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import FloatArray

# The inner edges; the outer ones are 0 and 1.
PIT_EDGES: FloatArray = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PIT_WIDTHS: FloatArray = np.diff(PIT_EDGES, prepend=0, append=1)


def randomized_pit(below: FloatArray, through: FloatArray, uniforms: FloatArray) -> FloatArray:
    """P(X < y) + v P(X = y), from P(X < y) and P(X <= y)."""
    return np.clip(below + uniforms * (through - below), 0, 1)


def pit_bins(pit: FloatArray) -> NDArray[np.int8]:
    """Each value's bin, 0 to 5. The four inner bins make up the closed interval [0.05, 0.95]."""
    bins = (pit > PIT_EDGES[-1]).astype(np.int8)
    # For so few edges, comparing is faster than searching.
    for edge in PIT_EDGES[:-1]:
        bins += (pit >= edge).view(np.int8)
    return np.asarray(bins)


def pit_counts(pit: FloatArray, weights: FloatArray | None) -> FloatArray:
    return np.bincount(pit_bins(pit), weights, len(PIT_WIDTHS)).astype(np.float64)


def calibration_error(bin_counts: NDArray[Any]) -> FloatArray:
    """The sum of share x ln(share / width) over the last axis's six bins, in nats."""
    with np.errstate(invalid="ignore"):
        shares = bin_counts / bin_counts.sum(axis=-1, keepdims=True)
    return np.asarray((shares * np.log(np.where(shares > 0, shares, 1) / PIT_WIDTHS)).sum(axis=-1))
