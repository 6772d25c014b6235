"""Gains that swing so slowly that the usual number of cosines understates their variance."""

import math
from dataclasses import dataclass

from gate.pairing.pair import Pair
from gate.stats.variance import FEWEST_TERMS, cosine_terms, lag1_autocorrelation
from gate.testing import paired_test, serial_lines


@dataclass(frozen=True)
class Persistence:
    steps: int
    lag1_autocorr: float
    # Of the `auto` test on fewer cosines; NaN under another test, or with none to spare.
    cautious_p_value: float


def excess_persistence(pair: Pair) -> Persistence | None:
    """None unless the steps are a series that is short for its persistence."""
    gains, steps, policy = pair.gains, pair.steps, pair.policy
    if gains is None or gains.barred_rows or gains.constant or gains.negligible or steps.count < 2:
        return None
    sums = steps.sums(gains.values)
    lag1, usual = float(lag1_autocorrelation(sums)), cosine_terms(steps.count)
    usable = _unbiased_terms(lag1, steps.count) if lag1 > 0 else math.inf
    if usable >= usual or not serial_lines(sums[None, :], steps, policy)[0]:
        return None
    terms, p_value = max(FEWEST_TERMS, int(usable)), math.nan
    if policy.test == "auto" and terms < usual:
        p_value = paired_test(gains, steps, policy, terms).p_value
    return Persistence(steps.count, lag1, p_value)


def _unbiased_terms(lag1: float, size: int) -> float:
    """How many cosines are slow enough to show the long-run variance of an AR(1) series.

    Cosine j has frequency w = pi j / n, where the spectrum is 1 / (1 + rho w^2 / (1 - rho)^2) of
    its value at zero. This is the j at which it has fallen to a half.
    """
    # The sample autocorrelation is too low by about (1 + 3 r) / n.
    rho = min(lag1 + (1 + 3 * lag1) / size, 1)
    return size * (1 - rho) / (math.pi * math.sqrt(rho))
