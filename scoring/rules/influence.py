"""Metrics of the whole sample, as one pseudo-value per row.

A row's pseudo-value is the metric plus the row's influence on it. Their weighted mean is the
metric, and the variance of that mean is the metric's. `actual` numbers each row's class from 0.
"""

import numpy as np

from scoring.arrays import BoolArray, FloatArray, IntArray


def around(value: float, influence: FloatArray, weights: FloatArray) -> FloatArray:
    return np.asarray(value + (influence - np.average(influence, weights=weights)))


def auc(scores: FloatArray, positive: BoolArray, weights: FloatArray) -> FloatArray:
    """The chance that a positive row outscores another; a tie counts half.

    The variance is that of DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44.
    """
    order = np.argsort(scores)
    ordered, sought, weights = scores[order], positive[order], weights[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    found = weights * sought
    # The share of the other class that a row is ranked rightly against.
    placements = _share_below(weights - found, starts)
    np.subtract(1, _share_below(found, starts), out=placements, where=~sought)
    means, deviations = _within_classes(placements, sought.astype(np.intp), weights)
    placements[order] = np.add(deviations, means[1], out=deviations)
    return placements


def _share_below(mass: FloatArray, starts: IntArray) -> FloatArray:
    """For sorted rows, whose runs of ties begin at `starts` and count half."""
    tied = len(starts) < len(mass)
    runs = np.add.reduceat(mass, starts) if tied else mass
    below = runs.cumsum()
    total = below[-1]
    below -= runs / 2
    below /= total
    return np.repeat(below, np.diff(starts, append=len(mass))) if tied else below


def mean_over_classes(values: FloatArray, actual: IntArray, weights: FloatArray) -> FloatArray:
    """The mean of the means of the classes that occur. Of hits, it is the balanced accuracy."""
    means, deviations = _within_classes(values, actual, weights)
    return np.asarray(means.mean() + deviations / len(means))


def _within_classes(
    values: FloatArray, actual: IntArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean of each class that occurs, and each row's influence on the mean of its own."""
    mass = np.bincount(actual, weights)
    cases = np.bincount(actual, weights > 0)
    occurs, total = mass > 0, cases.sum()
    divisor = np.where(occurs, mass, np.inf)
    means = np.bincount(actual, values * weights) / divisor
    # The root makes the plain variance over all rows the sum of the classes' unbiased ones.
    scale = mass.sum() / divisor * np.sqrt((total - 1) / total * cases / np.maximum(cases - 1, 1))
    return means[occurs], (values - means[actual]) * scale[actual]
