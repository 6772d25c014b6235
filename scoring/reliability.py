"""How a fit's stated confidence compares with what happened, group by group."""

import numpy as np

from scoring.arrays import FloatArray

_Z_95 = 1.959964


def pit_histogram(pit: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """The share of rows in each of 5, 10 or 20 equal bins, as many as the rows can fill."""
    bins = 5 if len(pit) < 50 else 10 if len(pit) < 2000 else 20
    counts = np.histogram(pit, bins, (0, 1), weights=weights)[0].astype(np.float64)
    return np.asarray(counts / counts.sum())


def reliability_curve(
    said: FloatArray, happened: FloatArray, weights: FloatArray | None = None
) -> FloatArray:
    """For each tenth of probability that occurs: its mean, and the share found with its bounds."""
    group = np.minimum(said * 10, 9).astype(np.intp)
    weights = np.ones(len(said)) if weights is None else weights
    mass = np.bincount(group, weights)
    used = mass > 0
    mean, found, typical = (
        np.bincount(group, each * weights)[used] / mass[used] for each in (said, happened, weights)
    )
    # Unequal weights leave fewer rows in effect: (sum w)^2 / sum w^2.
    return np.array([mean, found, *wilson_interval(np.minimum(found, 1), mass[used] / typical)])


def wilson_interval(share: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """At 95%."""
    weight = _Z_95**2 / rows
    centre = (share + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return centre - reach, centre + reach
