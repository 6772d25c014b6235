"""Adjusts p-values for their number."""

import numpy as np

from scoring.arrays import FloatArray

_METHODS = {"bh": "fdr_bh", "by": "fdr_by", "bonferroni": "bonferroni"}


def adjusted_p_values(p_values: FloatArray, method: str) -> FloatArray:
    """NaN stays NaN and does not count in the pool's size."""
    adjusted, pooled = p_values.copy(), ~np.isnan(p_values)
    if np.count_nonzero(pooled) < 2:
        return adjusted
    if method == "holm":
        return holm(p_values)
    from statsmodels.stats.multitest import multipletests

    adjusted[pooled] = multipletests(p_values[pooled], method=_METHODS[method])[1]
    return adjusted


def holm(p_values: FloatArray) -> FloatArray:
    """As statsmodels has it, but without the full garbage collection that it runs on each call."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = p_values.copy()
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    adjusted[order] = np.minimum(stepped, 1)
    return adjusted
