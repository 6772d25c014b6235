"""All of a count forecast's scores from one pass over its probabilities, many rows in step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import BoolArray, FloatArray, IntArray

# A pass may end once this share of the probability above 0 is left. The rest enters squared, and
# as a geometric series, which leaves the CRPS right to nine digits.
_TAIL = 1e-4
# A smaller probability may have lost digits.
_SMALLEST = 1e-290
# Closed forms are quicker than the long climb from a lower ln p(0).
_LEAST_LOG_FIRST = -250


@dataclass(frozen=True, eq=False)
class Recurrence:
    """p(k) = (a + b / k) p(k - 1), the class of Panjer (1981), and then an extra chance of zero."""

    a: FloatArray
    b: FloatArray
    # ln p(0) without that extra chance. NaN where the recurrence would lose digits.
    log_first: FloatArray
    zero: FloatArray

    def __getitem__(self, index: IntArray) -> "Recurrence":
        return Recurrence(
            *(each.take(index) for each in (self.a, self.b, self.log_first, self.zero))
        )

    @cached_property
    def mean(self) -> FloatArray:
        """Without the extra chance of zero."""
        return (self.a + self.b) / (1 - self.a)

    @cached_property
    def reach(self) -> FloatArray:
        """A guess at the count where the pass may end."""
        dispersion = 1 / (1 - self.a)
        spread = 3.8 * np.sqrt(self.mean * dispersion) + 5 * dispersion
        return np.asarray(self.mean + np.maximum(spread, 8 * dispersion))

    def ends_within(self, steps: int) -> BoolArray:
        return (self.reach <= steps) & (self.log_first > _LEAST_LOG_FIRST)


def walk(recurrence: Recurrence, y: FloatArray, levels: FloatArray, steps: int) -> list[FloatArray]:
    """ln p(y), F(y), the CRPS and each quantile.

    ln p(y) is NaN on the rows that need another route, or more than so many `steps`.
    """
    usable = recurrence.ends_within(steps) & (y <= steps)
    lengths = np.where(usable, np.maximum(recurrence.reach, y), 0).astype(np.int16)
    # Longest first, so that the rows still under way are always the first ones.
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(usable)]
    if not len(order):
        return list(np.full((3 + len(levels), len(y)), np.nan))
    places = np.zeros(len(y), np.intp)
    places[order] = np.arange(len(order))
    walked = _walk_sorted(recurrence[order], y.take(order), levels, lengths.take(order))
    table = [values.take(places).astype(np.float64, copy=False) for values in walked]
    table[0][~usable] = np.nan
    return table


def _walk_sorted(
    recurrence: Recurrence, y: FloatArray, levels: FloatArray, lengths: NDArray[np.int16]
) -> list[NDArray[Any]]:
    """With S = 1 - F, the CRPS is the sum of S^2, plus y, less twice the mean of min(X, y)."""
    a, b, zero = recurrence.a, recurrence.b, recurrence.zero
    mass = (1 - zero) * np.exp(recurrence.log_first)
    beyond = (zero - 1) * np.expm1(recurrence.log_first)
    least = np.minimum(_TAIL * beyond, 1 - levels.max())
    under_way = np.cumsum(np.bincount(lengths)[::-1])[::-1].tolist()
    outcomes = y.astype(np.int16)
    ends = np.cumsum(np.bincount(outcomes, minlength=len(under_way)))
    observed_at = np.split(np.argsort(outcomes, kind="stable"), ends[:-1])
    mass_at_y, beyond_y, squares, spare = np.zeros((4, len(y)))
    quantiles, sought = np.zeros((len(levels), len(y)), np.int16), list(range(len(levels)))
    for count, (rows, observed) in enumerate(zip(under_way, observed_at, strict=True)):
        own, tail, work = mass[:rows], beyond[:rows], spare[:rows]
        if count:
            np.multiply(b[:rows], 1 / count, out=work)
            work += a[:rows]
            own *= work
            tail -= own
        squares[:rows] += np.square(tail, out=work)
        mass_at_y[observed], beyond_y[observed] = mass[observed], beyond[observed]
        for level in sought.copy():
            if (short := tail > 1 - levels[level]).any():
                quantiles[level, :rows] += short
            else:
                sought.remove(level)
    following = np.maximum(beyond - mass * (a + b / (lengths + 1)), 0)
    # Far out, `beyond` is only rounding error, and so is this ratio.
    ratio = np.fmin(following / beyond, 0.999)
    squares += following**2 / (1 - ratio**2)
    # The mean of max(X - y, 0), from summing k p(k) = (a k + b) p(k - 1) over k > y.
    excess = (recurrence.mean - y) * beyond_y + (a * (y + 1) + b) / (1 - a) * mass_at_y
    crps = squares + (y > 0) * (y - 2 * ((1 - zero) * recurrence.mean - excess))
    chance = mass_at_y + zero * (y == 0)
    log_chance = np.log(np.where((chance > _SMALLEST) & (beyond <= least), chance, np.nan))
    return [log_chance, 1 - beyond_y, crps, *quantiles]
