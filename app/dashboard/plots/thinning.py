"""Fewer points for the same picture. Whatever is highest or lowest around it is kept."""

from itertools import pairwise

import numpy as np

from scoring.arrays import FloatArray, IntArray


def extremes(x: FloatArray, y: FloatArray, strips: int) -> IntArray:
    """The two ends, and the lowest and highest point in each strip of the sorted `x`."""
    if len(x) <= 2 * strips:
        return np.arange(len(x))
    starts = _strip_starts(x, strips)
    sizes = np.diff(starts, append=len(x))
    kept = [np.array([0, len(x) - 1])]
    for reduce in (np.minimum, np.maximum):
        at_extreme = np.flatnonzero(y == np.repeat(reduce.reduceat(y, starts), sizes))
        kept.append(at_extreme[np.searchsorted(at_extreme, starts)])
    return np.unique(np.concatenate(kept))


def envelope(
    x: FloatArray, lower: FloatArray, upper: FloatArray, strips: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """One interval for each strip of the sorted `x`, which holds all of the strip's intervals."""
    known = ~(np.isnan(lower) | np.isnan(upper))
    x, lower, upper = x[known], lower[known], upper[known]
    if len(x) <= 2 * strips:
        return x, lower, upper
    starts = _strip_starts(x, strips)
    middles = (x[starts] + x[np.append(starts[1:], len(x)) - 1]) / 2
    return middles, np.minimum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)


def one_per_cell(x_share: FloatArray, y_share: FloatArray, side: int) -> IntArray:
    """One point from each occupied cell of a grid on the unit square, so that no outlier goes."""
    if len(x_share) <= side * side // 4:
        return np.arange(len(x_share))
    column, row = (
        np.minimum(share * side, side - 1).astype(np.intp) for share in (x_share, y_share)
    )
    occupant = np.full(side * side, -1)
    occupant[column * side + row] = np.arange(len(column))
    edges = [pick(share) for share in (x_share, y_share) for pick in (np.argmin, np.argmax)]
    return np.union1d(occupant[occupant >= 0], edges)


def stretches(x: FloatArray, strips: int) -> list[slice]:
    """The sorted `x` cut at its gaps, if it is evenly spaced but for them and they can be seen."""
    steps = np.diff(x)
    if len(steps) < 3:
        return [slice(None)]
    usual = np.quantile(steps, 0.5, method="lower")
    regular = np.mean(np.abs(steps - usual) <= 0.11 * usual) >= 0.6
    gaps = steps > max(1.5 * usual, (x[-1] - x[0]) / strips)
    cuts = [0, *(np.flatnonzero(gaps & regular) + 1).tolist(), len(x)]
    return [slice(*ends) for ends in pairwise(cuts)]


def _strip_starts(x: FloatArray, strips: int) -> IntArray:
    return np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], strips, endpoint=False)))
