"""Whether, and how much, the rows of a group move together. Residuals are gains less their mean."""

import numpy as np
import pandas as pd
from scipy import special

from scoring.arrays import FloatArray, IntArray


def shared_luck_p_value(residuals: FloatArray, group: IntArray, shares: FloatArray) -> float:
    """One-sided, of "the groups' sums vary no more than sums of independent rows would".

    It is one-way ANOVA's question, for rows of unequal variance and groups of unequal `shares` of
    the weight. The sum of the squared group sums is matched to a scaled chi-square by its mean and
    variance (Satterthwaite 1946).
    """
    squares = residuals * residuals
    sums, own = np.bincount(group, residuals), np.bincount(group, squares)
    # Centring takes each group's share s of the total from its sum, so the sums' covariance is
    # diag(own) - s u' - u s'. A row's square with itself is known, and adds no variance.
    u = own - own.sum() * shares / 2
    expected = own.sum() - 2 * shares @ u
    spread = own @ own - 4 * own @ (shares * u) + 2 * (shares @ u) ** 2
    spread += 2 * (shares @ shares) * (u @ u)
    known = np.bincount(group, squares * squares) @ (1 - 2 * shares + shares @ shares) ** 2
    variance = 2 * (spread - known)
    if not variance > 1e-12 * expected**2:
        return 1.0
    df = 2 * expected**2 / variance
    return float(special.chdtrc(df, df * (sums @ sums) / expected))


def crossing_variance(residuals: FloatArray, step: IntArray, group: IntArray) -> float:
    """What rows that share a group, but not a step, add to the variance of the total.

    This is the second term of two-way clustering (Cameron, Gelbach and Miller 2011). The steps'
    means are taken out first, so that groups which only follow the steps add nothing.
    """
    within = residuals - (np.bincount(step, residuals) / np.bincount(step))[step]
    sums = np.bincount(group, within)
    cells = np.bincount(pd.factorize(step * len(sums) + group)[0], within)
    return max(float(sums @ sums - cells @ cells), 0.0) * len(sums) / (len(sums) - 1)
