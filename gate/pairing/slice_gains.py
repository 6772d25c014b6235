"""Scores and gains whose mean over a slice is of that slice's own metric."""

import numpy as np

from gate.pairing.gains import direction, gains_between
from scoring.arrays import FloatArray, IntArray
from scoring.classification import FEWEST_CASES
from scoring.metrics import METRICS
from scoring.objectives import row_scores
from scoring.options import Objective
from scoring.trace import Trace
from scoring.weights import unit_weights

# Each costs a pass of its own, and an unguarded one decides nothing.
MOST_UNGUARDED = 60


def own_gains(
    fits: tuple[Trace, Trace], objective: Objective, of_row: IntArray, *, guarded: bool
) -> FloatArray:
    """For a metric of the whole sample. They are weighted, and NaN in a slice that has none."""
    by_slice, weights = METRICS[objective].values_by_slice, unit_weights(fits[0].rows)
    if by_slice is not None:
        old, new = (by_slice(fit, of_row) for fit in fits)
        return direction(objective) * (new - old) * weights
    values, slices = np.full(len(of_row), np.nan), rows_by_slice(of_row)
    for rows in sorted(slices, key=len, reverse=True)[: None if guarded else MOST_UNGUARDED]:
        if len(rows) < FEWEST_CASES:
            break
        gains = gains_between(fits[0][rows], fits[1][rows], objective)
        if gains is not None and not gains.shortage:
            values[rows] = gains.values * weights[rows].mean()
    return values


def own_scores(fit: Trace, objective: Objective, of_row: IntArray) -> FloatArray:
    """Unweighted, and NaN in a slice that has none."""
    metric = METRICS[objective]
    if not metric.of_whole_sample:
        return row_scores(fit, objective)
    if metric.values_by_slice is not None:
        return metric.values_by_slice(fit, of_row)
    values = np.full(len(of_row), np.nan)
    for rows in rows_by_slice(of_row):
        if len(rows) >= FEWEST_CASES:
            values[rows] = row_scores(fit[rows], objective)
    return values


def rows_by_slice(of_row: IntArray) -> list[IntArray]:
    return np.split(np.argsort(of_row, kind="stable"), np.cumsum(np.bincount(of_row))[:-1])
