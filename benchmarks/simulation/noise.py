"""Gains with a true mean of zero. Each function returns runs x steps, or runs x steps x sites."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from scoring.arrays import FloatArray

Noise = Callable[[Generator, int, int], FloatArray]
_BURN_IN = 200


def independent(rng: Generator, runs: int, steps: int) -> FloatArray:
    return rng.normal(size=(runs, steps))


def heavy_tailed(rng: Generator, runs: int, steps: int) -> FloatArray:
    return rng.standard_t(3, size=(runs, steps))


def big_wins(rng: Generator, runs: int, steps: int) -> FloatArray:
    return rng.chisquare(1, size=(runs, steps)) - 1


def big_losses(rng: Generator, runs: int, steps: int) -> FloatArray:
    return -big_wins(rng, runs, steps)


def autoregressive(rho: float, shocks: Noise = independent) -> Noise:
    return partial(_autoregressive, rho, shocks)


def _autoregressive(rho: float, shocks: Noise, rng: Generator, runs: int, steps: int) -> FloatArray:
    series = lfilter([1.0], [1.0, -rho], shocks(rng, runs, steps + _BURN_IN))
    return np.asarray(series[:, _BURN_IN:])


def overlapping(rng: Generator, runs: int, steps: int) -> FloatArray:
    """Forecasts four steps ahead share three of their four shocks with their neighbours."""
    return np.asarray(lfilter(np.ones(4), [1.0], independent(rng, runs, steps + 3))[:, 3:])


def seasonal(rng: Generator, runs: int, steps: int) -> FloatArray:
    """The spread varies sevenfold over a year of 52 steps."""
    phase = np.arange(steps) / 52 + rng.random((runs, 1))
    return np.asarray(independent(rng, runs, steps) * np.exp(np.sin(2 * np.pi * phase)))


def common_shock(rng: Generator, runs: int, steps: int) -> FloatArray:
    """Fifty sites, each with its own noise and one of the same size that all share."""
    return rng.normal(size=(runs, steps, 50)) + rng.normal(size=(runs, steps, 1))


def rare_losses(rng: Generator, runs: int, steps: int) -> FloatArray:
    """A small steady gain, which a loss of 20 SD on one step in 50 takes back."""
    return independent(rng, runs, steps) + 0.4 - 20 * (rng.random((runs, steps)) < 0.02)


def accuracy(rng: Generator, runs: int, steps: int) -> FloatArray:
    """Two classifiers that disagree on a fifth of the rows, where each is as often right."""
    return rng.choice([-1.0, 0.0, 1.0], p=[0.1, 0.8, 0.1], size=(runs, steps))


def shifted(standard_errors: float) -> Noise:
    """Not zero: a challenger that is truly better by so many standard errors."""
    return partial(_shifted, standard_errors)


def _shifted(standard_errors: float, rng: Generator, runs: int, steps: int) -> FloatArray:
    return np.asarray(independent(rng, runs, steps) + standard_errors / np.sqrt(steps))
