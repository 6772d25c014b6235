"""All of a count forecast's scores in one pass over its probabilities, compiled by numba.

It serves families with p(k) = (a + b / k) p(k - 1), the class of Panjer (1981), and an extra chance
of zero. The CRPS is the sum over k of (F(k) - [k >= y])^2.
"""

import math

import numba
import numpy as np

from scoring.arrays import FloatArray

# The tail is squared, so what lies beyond this share of it adds nothing that a float can hold.
_TAIL = 1e-8
# Below this, a probability may have passed through numbers that have lost digits.
_SMALLEST = 1e-290


def _walk(
    y: FloatArray,
    terms: FloatArray,
    levels: FloatArray,
    reciprocals: FloatArray,
    table: FloatArray,
) -> None:
    """`terms` has a, b, ln p(0) and the extra chance of zero, and `levels` ascend.

    Fills `table` with p(y), F(y), the CRPS and each quantile. The rows are along the last axis of
    both. p(y) is NaN where the pass gives up: at a NaN in `terms`, or once `reciprocals` run out.
    """
    last = len(reciprocals) - 1
    for row in range(len(y)):
        table[0, row] = math.nan
        a, b, log_first, zero = terms[0, row], terms[1, row], terms[2, row], terms[3, row]
        mass = (1 - zero) * math.exp(log_first)
        if not (mass > _SMALLEST and y[row] < last):
            continue
        # Each of F and 1 - F is summed on its own, since either may be tiny.
        through, beyond = zero + mass, (zero - 1) * math.expm1(log_first)
        outcome, least = int(y[row]), _TAIL * beyond
        count, found, crps, own = 0, 0, 0.0, through
        while count < last:
            while found < len(levels) and through >= levels[found]:
                table[3 + found, row] = count
                found += 1
            if count < outcome:
                crps += through * through
            else:
                crps += beyond * beyond
                if count == outcome:
                    own, table[1, row] = (mass if count else through), through
                if found == len(levels):
                    break
            count += 1
            mass *= a + b * reciprocals[count]
            through += mass
            beyond -= mass
        while beyond > least and count < last:
            count += 1
            mass *= a + b * reciprocals[count]
            beyond -= mass
            crps += beyond * beyond
        if count < last and own > _SMALLEST:
            table[0, row], table[2, row] = own, crps


_compiled = numba.njit(nogil=True, error_model="numpy")(_walk)


def walk(y: FloatArray, terms: FloatArray, levels: FloatArray, steps: int) -> FloatArray:
    """The table of `_walk`, for levels in any order, with at most so many `steps` a row."""
    order = np.argsort(levels)
    table = np.zeros((3 + len(levels), len(y)))
    # A fresh copy is always writable and contiguous, so that one compilation serves every call.
    _compiled(np.array(y), terms, levels[order], 1 / np.arange(steps + 1.0), table)
    table[3 + order] = table[3:].copy()
    return table
