"""Whether two sets of rows share more values than two samples of one population would.

`counts` holds how often each distinct value occurs in the larger set.
"""

import math

import numpy as np
from scipy import special

from scoring.arrays import IntArray


def rare_values_recur(counts: IntArray, recurring: int, smaller: int) -> bool:
    """`recurring` of the values that occur once are also among the `smaller` other rows."""
    twice = int(np.count_nonzero(counts == 2))
    return recurring > most_by_chance(int(counts.sum()), twice, smaller)


def most_by_chance(larger: int, twice: int, smaller: int) -> float:
    """Of the values that occur once in the `larger` rows, where so many others occur `twice`."""
    # By Good and Turing, the values seen once hold as much probability as the rows seen twice.
    scale = 2 * smaller / larger
    expected = scale * (twice + 0.5)
    return expected + 3 * math.sqrt(expected * (1 + scale))


def unmatched_by_chance(counts: IntArray, smaller: int) -> float:
    """How many of `smaller` unrelated rows would find no partner in the larger set."""
    many, values = np.unique(counts, return_counts=True)
    few = many * smaller / counts.sum()
    # Two Poisson counts differ by D, and E max(D, 0) = few P(D >= 0) - many P(D >= 2).
    level = 1 - special.chndtr(2 * many, 2, 2 * few)
    return max(float(values @ (few * level - many * special.chndtr(2 * few, 4, 2 * many))), 0.0)
