"""Families of counts.

Their CRPS is E|X - y| - E|X - X'| / 2, after Wei and Held (2014), "Calibration tests for count
data".
"""

import math
from typing import ClassVar

import numpy as np
from scipy import special

from scoring.arrays import FloatArray
from scoring.families.base import DEPTH, POSITIVE, PROBABILITY, CountFamily, Domain, Params
from scoring.families.recurrence import Recurrence
from scoring.families.stirling import log_binomial, log_negative_binomial, log_poisson
from scoring.rules.blocks import running_sum

# Counts stay well inside the whole numbers that a float can tell apart.
MEAN = Domain("between 0 and 1e12", lambda values: (values >= 0) & (values <= 1e12))
_TRIALS = Domain("a whole number up to 1e12", lambda n: MEAN.holds(n) & (n == np.floor(n)))


class Poisson(CountFamily):
    domains: ClassVar = {"mean": MEAN}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        return log_poisson(y, params[0])

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        return np.asarray(special.gammaincc(x + 1, params[0]))

    def variance(self, params: Params) -> FloatArray:
        return params[0]

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        return _bernstein(params[0], params[0], DEPTH / 3)

    def recurrence(self, params: Params) -> Recurrence:
        (mean,) = params
        return Recurrence(np.zeros_like(mean), mean, -mean, np.zeros_like(mean))

    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        return _run(self.log_density(counts[0], params), params[0] / counts[1:])

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        (mean,) = params
        spread = 2 * np.exp(log_poisson(y, mean)) - special.i0e(2 * mean) - special.i1e(2 * mean)
        return np.asarray((y - mean) * (2 * self.cdf(y, params) - 1) + mean * spread)


class NegativeBinomial(CountFamily):
    convention = "the variance is mean + mean^2 / size"
    domains: ClassVar = {"mean": MEAN, "size": POSITIVE}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        return log_negative_binomial(y, *params)

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        mean, size = params
        # Of p and 1 - p, only the smaller is known to full precision.
        flip = mean < size
        first, second = np.where(flip, x + 1, size), np.where(flip, size, x + 1)
        share = special.betainc(first, second, np.minimum(mean, size) / (mean + size))
        return np.asarray(np.where(flip, 1 - share, share))

    def variance(self, params: Params) -> FloatArray:
        mean, size = params
        return mean + mean**2 / size

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        mean, size = params
        return _bernstein(mean, self.variance(params), DEPTH * (1 / 3 + mean / size))

    def recurrence(self, params: Params) -> Recurrence:
        mean, size = params
        odds = mean / size
        a = odds / (1 + odds)
        # The first ratio is a + b = a x size, which a tiny size would leave with few digits.
        log_first = np.where(size > 1e-3, -size * np.log1p(odds), np.nan)
        return Recurrence(a, a * (size - 1), log_first, np.zeros_like(a))

    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        mean, size = params
        ratios = (counts[:-1] + size) / counts[1:] * (mean / (mean + size))
        return _run(self.log_density(counts[0], params), ratios)

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        mean, size = params
        step = 2 * mean * (1 + y / size) * np.exp(self.log_density(y, params))
        value = (y - mean) * (2 * self.cdf(y, params) - 1) + step - _half_spread(mean, size)
        # Far below the mean, it is a small difference of large terms.
        return np.where(value >= 1e-3 * mean, value, np.nan)


class Binomial(CountFamily):
    has_closed_form = False
    domains: ClassVar = {"trials": _TRIALS, "probability": PROBABILITY}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        return log_binomial(y, *params)

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        trials, chance = params
        return np.where(x < trials, 1 - special.betainc(x + 1, trials - x, chance), 1)

    def mean(self, params: Params) -> FloatArray:
        trials, chance = params
        return trials * chance

    def variance(self, params: Params) -> FloatArray:
        trials, chance = params
        return trials * chance * (1 - chance)

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        low, high = _bernstein(self.mean(params), self.variance(params), DEPTH / 3)
        return np.maximum(low - DEPTH // 1, 0), np.minimum(high, params[0])

    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        # A run cannot climb out of a probability of exactly 0.
        trials, chance = params[0], np.minimum(params[1], 1 - 2.0**-53)
        ratios = np.maximum(trials - counts[:-1], 0) / counts[1:] * (chance / (1 - chance))
        masses = _run(log_binomial(counts[0], trials, chance), ratios)
        return np.where(params[1] == 1, counts == trials, masses)


class Bernoulli(CountFamily):
    cdf_cost = 1
    has_closed_form = False
    domains: ClassVar = {"probability": PROBABILITY}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        return np.where(y == 0, np.log1p(-params[0]), np.log(params[0] * (y == 1)))

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        return np.where(x < 1, 1 - params[0], 1)

    def mean(self, params: Params) -> FloatArray:
        return params[0]

    def variance(self, params: Params) -> FloatArray:
        return params[0] * (1 - params[0])

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        return np.zeros_like(params[0]), np.ones_like(params[0])

    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        return np.where(counts == 0, 1 - params[0], params[0] * (counts == 1))


def _bernstein(
    mean: FloatArray, variance: FloatArray, skew: FloatArray | float
) -> tuple[FloatArray, FloatArray]:
    """Bounds from Bernstein's inequality; `skew` makes room for the longer upper tail."""
    reach = np.sqrt(2 * DEPTH * variance)
    return np.maximum(np.floor(mean - reach), 0), np.ceil(mean + reach + skew)


def _run(first_log: FloatArray, ratios: FloatArray) -> FloatArray:
    """Probabilities from the first one's log and each one's ratio to the one before."""
    logs = np.empty((len(ratios) + 1, *first_log.shape))
    logs[0] = first_log
    np.log(ratios, out=logs[1:])
    return np.exp(running_sum(logs), out=logs)


def _half_spread(mean: FloatArray, size: FloatArray) -> FloatArray:
    """E|X - X'| / 2 of a negative binomial, which is variance x 2F1(size + 1, 1/2; 2; -c).

    scipy's 2F1 fails at half-integer and at large sizes. Euler's integral of it has only positive
    terms: 4/pi times that of (1 + u^2)^-2 (1 + c u^2 / (1 + u^2))^-(size + 1) over u > 0. With
    u = width x sinh(s) it is smooth and even in s, so the trapezoid rule converges geometrically.
    """
    c = 4 * mean / size * (1 + mean / size)
    width_squared, power = 1 / (2 + c * (size + 1)), -(size + 1)
    step, total = 0.18, np.full(c.shape, 0.5)
    for node in step * np.arange(1, 60):
        # The cubic hastens the tail, which is long when the size is small.
        s, slope = node + node**3 / 60, 1 + node**2 / 20
        square = width_squared * math.sinh(s) ** 2
        damping = 1 / (1 + square)
        term = np.exp(power * np.log1p(c * square * damping))
        term *= damping * damping * (slope * math.cosh(s))
        total += term
        if term.max(initial=0) < 1e-13:
            break
    return np.asarray((mean + mean**2 / size) * np.sqrt(width_squared) * total * 4 * step / np.pi)
