"""Precision, recall and F1 of chosen classes, as pseudo-values with the jackknife's spread."""

import numpy as np

from scoring.arrays import FloatArray, IntArray
from scoring.rules.influence import around
from scoring.settings import Average


def hit_rate(
    chosen: IntArray,
    actual: IntArray,
    weights: FloatArray,
    recall_share: float,
    over: Average | int,
) -> FloatArray:
    """A class's hits over a mix of its observed and its chosen rows; 0 where it has none.

    A `recall_share` of 1 gives recall, 0 precision and 1/2 F1. `over` is a class, or an average.
    """
    hit: FloatArray = (chosen == actual).astype(np.float64)
    if over == "micro":
        return hit
    count = max(chosen.max(), actual.max(), over if isinstance(over, int) else 0) + 1
    hits, observed = (np.bincount(actual, each, count) for each in (weights * hit, weights))
    said, total = np.bincount(chosen, weights, count), weights.sum()
    mixed = recall_share * observed + (1 - recall_share) * said
    rates = hits / np.where(mixed > 0, mixed, np.inf)
    if isinstance(over, int):
        shares = (np.arange(count) == over).astype(np.float64)
    else:
        shares = observed if over == "weighted" else (observed + said > 0).astype(np.float64)
        shares = shares / shares.sum()
    value = float(shares @ rates)

    def moved(of_class: IntArray, gained: FloatArray | float, mass: FloatArray) -> FloatArray:
        rest = mixed[of_class] - mass * weights
        rest = np.where(rest > 1e-9 * mixed[of_class], rest, mixed[of_class])
        change = shares[of_class] * (gained - mass * rates[of_class])
        return np.asarray(change * total / np.where(rest > 0, rest, np.inf))

    influence = moved(actual, hit, recall_share + (1 - recall_share) * hit)
    influence += moved(chosen, 0, (1 - recall_share) * (1 - hit))
    if over == "weighted":
        influence += rates[actual] - value
    return around(value, influence, weights)
