"""Gains whose mean over a slice is the difference in that slice's own metric."""

import numpy as np

from gate.pairing.gains import direction, gains_between
from scoring.arrays import FloatArray, IntArray
from scoring.classification import FEWEST_CASES
from scoring.metrics import METRICS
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
    values, sizes = np.full(len(of_row), np.nan), np.bincount(of_row)
    order, ends = np.argsort(of_row, kind="stable"), np.cumsum(sizes)
    largest = np.argsort(-sizes, kind="stable")[: None if guarded else MOST_UNGUARDED]
    for each in largest[sizes[largest] >= FEWEST_CASES].tolist():
        rows = order[ends[each] - sizes[each] : ends[each]]
        gains = gains_between(fits[0][rows], fits[1][rows], objective)
        if gains is not None and not gains.shortage:
            values[rows] = gains.values * weights[rows].mean()
    return values
