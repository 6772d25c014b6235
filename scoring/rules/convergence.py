"""Whether Markov chains have mixed, from draws of shape (quantities, chains, draws)."""

import math

import numpy as np
from scipy import special

from scoring.arrays import FloatArray

# Gelman et al. (2013), "Bayesian Data Analysis", section 11.5.
_RHAT_LIMIT = 1.1
# How often mixed chains may pass the limit by chance, if this many of their draws are worth one.
_FALSE_ALARMS, _DRAWS_PER_EFFECTIVE = 0.001, 3
_FEWEST_DRAWS = 8
# Ranking is slow, so only this many quantities of each kind of suspicion are ranked.
_SUSPECTS = 25
_BLOCK_CELLS = 1 << 20


def largest_rhat(draws: FloatArray) -> float:
    """Rank-normalized split R-hat (Vehtari et al. 2021); 1 where nothing can be told."""
    from arviz_stats.base import array_stats

    if draws.shape[1] == 1:
        draws = _halved(draws)
    if draws.shape[2] < _FEWEST_DRAWS or not draws.size:
        return 1.0
    blocks = np.array_split(draws, min(len(draws), math.ceil(draws.size / _BLOCK_CELLS)))
    with np.errstate(all="ignore"):
        suspicion = np.concatenate([_suspicion(_halved(block)) for block in blocks])
        suspects = np.unique(np.argsort(-suspicion, axis=0)[:_SUSPECTS])
        suspects = suspects[np.isfinite(draws[suspects]).all(axis=(1, 2))]
        rhat = array_stats.rhat(draws[suspects]) if suspects.size else []
    return float(np.nanmax([1.0, *rhat]))


def rhat_limit(quantities: int, chains: int, draws: int) -> float:
    """R-hat^2 is about 1 + (F - 1) / n, with F the variance ratio of half-chains of n draws."""
    if chains == 1:
        chains, draws = 2, draws // 2
    between, effective = 2 * chains - 1, max(draws / 2 / _DRAWS_PER_EFFECTIVE, 2)
    # Each quantity is tried twice: for its centre and for its spread.
    level = 1 - _FALSE_ALARMS / (2 * quantities)
    ratio = special.fdtri(between, 2 * chains * (effective - 1), level)
    return max(_RHAT_LIMIT, math.sqrt(1 + (ratio - 1) / effective))


def _halved(draws: FloatArray) -> FloatArray:
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, half : 2 * half]], axis=1)


def _suspicion(draws: FloatArray) -> FloatArray:
    """Quantities x 2: the share of variance that is between chains, in centre and in spread."""
    spread = np.abs(draws - draws.mean(axis=(1, 2), keepdims=True))
    shares = [each.mean(axis=2).var(axis=1) / each.var(axis=(1, 2)) for each in (draws, spread)]
    return np.asarray(np.nan_to_num(np.column_stack(shares), nan=0, posinf=0))
