"""Pointwise elpd from a log-likelihood of shape (rows, draws), every value of it finite."""

import math

import numpy as np
from scipy.special import logsumexp

from scoring.arrays import FloatArray

# The tail that PSIS fits is a fifth of the draws, and needs five of them.
FEWEST_DRAWS = 25
# Vehtari, Gelman and Gabry (2017), section 2.2.
WAIC_VARIANCE_LIMIT = 0.4
# Past this many draws, the tail grows with their square root.
_LONG_RUN = 240


def psis_loo(log_likelihood: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each row's leave-one-out elpd, and its Pareto k: NaN where there is no tail to smooth.

    Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the draws taken as independent.
    """
    from arviz_stats.base import array_stats

    draws = log_likelihood.shape[1]
    tail = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    # ArviZ rounds the tail's length down and R's loo rounds it up. `r_eff` sets nothing but that
    # length, so this value gives R's numbers.
    r_eff = 9 * draws / (tail + 0.5) ** 2 if draws > _LONG_RUN else 1.0
    tail = tail if draws > _LONG_RUN else draws // 5
    # Where the largest weights are all equal there is no tail to smooth, and no need to.
    lowest = np.partition(log_likelihood, tail - 1, axis=1)[:, :tail]
    flat = np.ptp(lowest, axis=1) < 1e-12
    elpd = math.log(draws) - logsumexp(-log_likelihood, axis=1)
    pareto_k = np.full(len(elpd), np.nan)
    if not flat.all():
        with np.errstate(all="ignore"):
            smoothed, fitted, _ = array_stats.loo(log_likelihood[~flat, None, :], r_eff=r_eff)
        elpd[~flat] = np.where(np.isfinite(smoothed), smoothed, elpd[~flat])
        pareto_k[~flat] = np.where(np.isnan(fitted), np.inf, fitted)
    return elpd, pareto_k


def pareto_k_limit(draws: int) -> float:
    """The largest k at which this many draws give a reliable estimate (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(draws), 0.7)


def waic(log_likelihood: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each row's log mean exp(log-likelihood) - var(log-likelihood), and that variance.

    Vehtari, Gelman and Gabry (2017), equations 11 and 12.
    """
    variance = log_likelihood.var(axis=1, ddof=1)
    mean_density = logsumexp(log_likelihood, axis=1) - math.log(log_likelihood.shape[1])
    return mean_density - variance, variance
