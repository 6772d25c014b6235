"""Standard errors of the mean of a series. Time runs along the last axis."""

import math

import numpy as np
from scipy import fft, special

from scoring.arrays import FloatArray

FEWEST_TERMS = 5
# From this many steps, a series with a lag-1 autocorrelation of 0.5 has five unbiased cosines.
LONG_SERIES = 26
_SHORTEST_SERIES = 8


def newey_west_lag(size: int) -> int:
    return min(size - 1, math.floor(4 * (size / 100) ** (2 / 9)))


def newey_west_se(values: FloatArray, lag: int) -> FloatArray:
    """Bartlett weights up to `lag`, divided by sqrt((n - 1) / n). Lag 0 is the textbook SE."""
    size = values.shape[-1]
    centred = values - values.mean(axis=-1, keepdims=True)
    total = np.vecdot(centred, centred)
    for shift in range(1, lag + 1):
        weight = 1 - shift / (lag + 1)
        total = total + 2 * weight * np.vecdot(centred[..., shift:], centred[..., :-shift])
    return np.asarray(np.sqrt(np.maximum(total, 0) / (size * (size - 1))))


def cosine_terms(size: int) -> int:
    """0.4 n^(2/3) (Lazarus, Lewis, Stock and Watson 2018), and at least 5 where n allows."""
    return min(size - 1, max(FEWEST_TERMS, math.floor(0.4 * size ** (2 / 3))))


def unbiased_terms(lag1: float, size: int) -> float:
    """How many cosines are slow enough to show the long-run variance of an AR(1) series.

    Cosine j has frequency w = pi j / n, where the spectrum is 1 / (1 + rho w^2 / (1 - rho)^2) of
    its value at zero. This is the j at which it has fallen to a half.
    """
    if not lag1 > 0:
        return math.inf
    # The sample autocorrelation is too low by about (1 + 3 r) / n.
    rho = min(lag1 + (1 + 3 * lag1) / size, 1)
    return size * (1 - rho) / (math.pi * math.sqrt(rho))


def short_series_share(lag1: float, size: int) -> float:
    """The share of the level that a series may use: (m / 26)^2, and at most 1.

    A short series cannot show its own persistence, so m is its length. Where it does show some, m
    is five steps for each unbiased cosine, if that is fewer. The square was found by simulation.
    """
    length = min(size, max(_SHORTEST_SERIES, 5 * unbiased_terms(lag1, size)))
    return min(1.0, (length / LONG_SERIES) ** 2)


def cosine_se(centred: FloatArray, terms: int) -> FloatArray:
    """The equal-weighted cosine SE: sqrt(V / n), with V the mean square of DCT terms 1 to k."""
    lowest = fft.dct(centred, norm="ortho")[..., 1 : terms + 1]
    return np.asarray(np.sqrt(np.vecdot(lowest, lowest) / (terms * centred.shape[-1])))


def lag1_autocorrelation(values: FloatArray) -> FloatArray:
    """NaN for a constant series."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return ratio(np.vecdot(centred[..., 1:], centred[..., :-1]), np.vecdot(centred, centred))


def ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    """Division in which x / 0 is infinite and 0 / 0 is NaN, both without a warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(top / bottom)


def sparse_widening(steps: FloatArray, alpha: float) -> float:
    """The factor on an SE that rests on a few of the steps, as those with a rare class's cases.

    It trades the t-test's degrees of freedom for Satterthwaite's, taken from the steps' squares.
    """
    squares = (steps - steps.mean()) ** 2
    usual = len(steps) - 1
    if not squares.any():
        return 1.0
    squares /= squares.max()
    df = min(2 * float(squares.sum() ** 2 / (squares @ squares)), usual)
    critical = special.stdtrit([df, usual], max(alpha, 1e-3) / 2)
    return float(critical[0] / critical[1] * np.sqrt((1 + 1 / df) / (1 + 1 / usual)))
