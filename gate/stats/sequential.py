"""The sequential test: a Diebold-Mariano t turned into an e-value, so it may be run at every step.

The e-value is exact for independent normal steps. A series' long-run variance is an estimate, so
there it is an approximation, and `benchmarks/sequential.py` measures its error rates.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from gate.stats.diebold_mariano import LARGEST_T, MeanTests, tests_against
from gate.stats.variance import cosine_terms
from scoring.arrays import BoolArray, FloatArray

# The prior on the mean gain in SDs is a mixture of half-normals: each variance, and its share.
# A short series often looks like a huge gain, so it gives those next to nothing.
SERIES_PRIOR = {0.1: 0.999, 50.0: 0.001}
INDEPENDENT_PRIOR = {0.001: 0.2, 0.1: 0.75, 10.0: 0.05}
# More cosines than this add little power, and much bias for persistent gains.
_ENOUGH_TERMS = 20
_LOG_LARGEST_E = 300 * math.log(10)


def sequential_terms(size: int) -> int:
    """n/3 + 1 cosines, up to 20, and no fewer than `auto` has. A high bar needs a steady SE."""
    return max(cosine_terms(size), min(size // 3 + 1, size - 1, _ENOUGH_TERMS))


def e_values(t: FloatArray | float, size: int, series: bool) -> FloatArray:
    """The evidence against "the mean gain is at most zero", from a t on n steps.

    It is the likelihood ratio of t, averaged over a half-normal prior of variance g on the mean in
    SDs (Wang and Ramdas 2023, arXiv 2310.03722). With k = 1 + g n, and T Student's CDF,

    E = 2 T(s; v + 1) k^(-1/2) ((1 + t^2 / v) / (1 + t^2 / (v k)))^((v + 1) / 2),
    s = t sqrt((k - 1) / k * (v + 1) / (v + t^2 / k)).
    """
    df = sequential_terms(size) if series else size - 1
    t = np.clip(t, -LARGEST_T, LARGEST_T)
    total = np.zeros_like(t)
    for variance, share in (SERIES_PRIOR if series else INDEPENDENT_PRIOR).items():
        k = 1 + variance * size
        s = t * np.sqrt((k - 1) / k * (df + 1) / (df + t * t / k))
        growth = (df + 1) / 2 * (np.log1p(t * t / df) - np.log1p(t * t / (df * k)))
        with np.errstate(divide="ignore"):
            log_e = np.log(2 * special.stdtr(df + 1, s)) - math.log(k) / 2 + growth
        total = total + share * np.exp(np.minimum(log_e, _LOG_LARGEST_E))
    return np.asarray(total)


def anytime_p_values(t: FloatArray | float, size: int, series: bool) -> FloatArray:
    """Two-sided: 2 / E for whichever fit leads, and at most 1 (Ville's inequality)."""
    return np.asarray(np.minimum(2 / e_values(np.abs(t), size, series), 1))


@lru_cache(maxsize=4096)
def boundary_t(size: int, series: bool, level: float) -> float:
    """The t at which the p-value falls to `level`; infinite where too few steps allow none."""

    def excess(log_t: float) -> float:
        return math.log(float(e_values(math.exp(log_t), size, series)) * level / 2)

    if excess(math.log(LARGEST_T)) <= 0:
        return math.inf
    return math.exp(optimize.brentq(excess, -20, math.log(LARGEST_T), xtol=1e-12))


def sequential_test(steps: FloatArray, serial: BoolArray, alpha: float) -> MeanTests:
    """Anytime-valid p-values, and the confidence sequence that inverts them."""
    size = steps.shape[1]
    bar = np.where(serial, boundary_t(size, True, alpha), boundary_t(size, False, alpha))
    tests = tests_against(steps, serial, sequential_terms(size), np.minimum(bar, LARGEST_T))
    p_value = np.empty(len(steps))
    for series in set(serial.tolist()):
        lines = serial == series
        p_value[lines] = anytime_p_values(tests.statistic[lines], size, series)
    return replace(
        tests,
        p_value=p_value,
        lower=np.where(np.isinf(bar), -np.inf, tests.lower),
        upper=np.where(np.isinf(bar), np.inf, tests.upper),
    )
