"""How a fit's stated confidence compares with what happened, group by group."""

import numpy as np

from scoring.arrays import FloatArray

_Z_95 = 1.959964


def pit_histogram(pit: FloatArray) -> FloatArray:
    """The share of rows in each of 5, 10 or 20 equal bins, as many as the rows can fill."""
    bins = 5 if len(pit) < 50 else 10 if len(pit) < 2000 else 20
    return np.histogram(pit, bins, (0, 1))[0].astype(np.float64) / len(pit)


def reliability_curve(confidence: FloatArray, right: FloatArray) -> FloatArray:
    """For each tenth of confidence that occurs: its mean, the accuracy, and the latter's bounds."""
    group = np.minimum(confidence * 10, 9).astype(np.intp)
    rows = np.bincount(group)
    used = rows > 0
    said, found = (np.bincount(group, each)[used] / rows[used] for each in (confidence, right))
    return np.array([said, found, *wilson_interval(found, rows[used].astype(np.float64))])


def wilson_interval(share: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """At 95%."""
    weight = _Z_95**2 / rows
    centre = (share + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return centre - reach, centre + reach
