"""Scores of a forecast that is a set of quantiles, ascending in each row."""

import numpy as np

from scoring.arrays import FloatArray
from scoring.rules.blocks import in_blocks
from scoring.rules.pit import randomized_pit

# The 23 levels that the forecast hubs ask for.
HUB_LEVELS = (0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)
INTERVAL_LEVELS = (0.05, 0.5, 0.95)
# numpy alone takes 2 to 3 times as long, and misses the speed target. But compiling takes a
# process about a second, once, which a smaller job would notice.
_COMPILED_FROM_CELLS = 1 << 24


def weighted_interval_score(y: FloatArray, values: FloatArray, levels: FloatArray) -> FloatArray:
    """The mean over levels of twice the pinball loss (Bracher, Ray, Gneiting and Reich 2021)."""
    # Twice the pinball loss of an error e is |e| + (1 - 2 level) e.
    tilt, ones = 1 - 2 * levels, np.ones(len(levels))
    if values.size >= _COMPILED_FROM_CELLS:
        from scoring.rules.pinball import mean_double_pinball

        return in_blocks(lambda block: mean_double_pinball(y[block], values[block], tilt), len(y))

    def kernel(block: slice) -> FloatArray:
        # Repeating y is faster than broadcasting it along so short an axis.
        errors = np.repeat(y[block, None], len(levels), axis=1)
        np.subtract(values[block], errors, out=errors)
        tilted = errors @ tilt
        return np.asarray((np.abs(errors, out=errors) @ ones + tilted) / len(levels))

    return in_blocks(kernel, len(y), len(levels))


def interval_score(y: FloatArray, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Of the central 90% interval: its width, plus 2 / 0.1 times the distance of a miss."""
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return np.asarray(upper - lower + 20 * miss)


def quantile_pit(
    y: FloatArray, values: FloatArray, levels: FloatArray, uniforms: FloatArray
) -> FloatArray:
    """Uniform between the levels whose quantiles enclose y.

    Quantiles that equal y mark an atom. It begins somewhere in the bin before them and ends
    somewhere in the bin after, so it is taken to reach the middle of each. Neighbouring atoms
    then neither overlap nor leave a gap, as with the counts' own distribution.
    """
    edges = np.r_[0, levels, 1]
    middles = (edges[:-1] + edges[1:]) / 2

    def kernel(block: slice) -> FloatArray:
        below = np.count_nonzero(values[block] < y[block, None], axis=1)
        through = np.count_nonzero(values[block] <= y[block, None], axis=1)
        tied = through > below
        start = np.where(tied, middles[below], edges[below])
        end = np.where(tied, middles[through], edges[below + 1])
        return randomized_pit(start, end, uniforms[block])

    return in_blocks(kernel, len(y), len(levels))
