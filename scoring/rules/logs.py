"""The log scale, and averages of densities that stay in logs."""

from typing import TYPE_CHECKING

import numpy as np

from scoring.arrays import FloatArray
from scoring.rules.blocks import in_blocks

if TYPE_CHECKING:
    from scoring.options import Scale


def rescaled(values: FloatArray, scale: "Scale") -> FloatArray:
    return np.log1p(values) if scale == "log" else values


def log_sum_exp(logs: FloatArray) -> FloatArray:
    """Over each row's columns. A row of nothing but -inf gives -inf."""
    top = logs.max(axis=1)
    shift = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(shift + np.log(np.exp(logs - shift[:, None]).sum(axis=1)))


def log_mean_exp(logs: FloatArray) -> FloatArray:
    rows, count = logs.shape
    return in_blocks(lambda block: log_sum_exp(logs[block]) - np.log(count), rows, count)


def jackknife_se(replicates: FloatArray) -> float:
    """The Monte Carlo SE of the sum over rows of `log_mean_exp`, leaving out one column a time."""
    rows, count = replicates.shape

    def changes(block: slice) -> FloatArray:
        logs = replicates[block] - log_sum_exp(replicates[block])[:, None]
        # Both sides are accumulated, since subtracting a dominant replicate leaves only rounding.
        others = np.full(logs.shape, -np.inf)
        others[:, 1:] = np.logaddexp.accumulate(logs[:, :-1], axis=1)
        after = np.logaddexp.accumulate(logs[:, :0:-1], axis=1)[:, ::-1]
        others[:, :-1] = np.logaddexp(others[:, :-1], after)
        # A row that every replicate rules out is -inf without any noise.
        return np.asarray(others[~np.isnan(logs[:, 0])].sum(axis=0, keepdims=True))

    totals = in_blocks(changes, rows, count).sum(axis=0)
    if not np.isfinite(totals).all():
        return float("inf")
    return float(np.sqrt((count - 1) * totals.var()))
