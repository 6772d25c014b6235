"""Which earlier rounds could share rows with this one, told without reading their footprints.

Timed rows are matched only at their own times. For others, each way in which `Footprint` finds a
match needs one of the following, so a change there needs one here:

- the one time that all the rows have;
- an outcome in both rounds that one of them has just once;
- any other outcome in both, at the same place or with the same prediction;
- any outcome in both, if the rows are known only by how often each occurs;
- most outcomes, in the order of the keys.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gate.reuse.outline import HashProbe, Outline
from scoring.arrays import BoolArray, HashArray

# Marks an outcome that a round has more than once.
_REPEATED = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class TimeSpan:
    first: float
    last: float


@dataclass(frozen=True, eq=False)
class UntimedRows:
    """A round's rows as hashes, in the order of their keys."""

    outcomes: HashArray
    # Of each outcome with its prediction and, if rows have places, with its place.
    joint: tuple[HashArray, ...]
    # One hash, or none if they have no time.
    time: HashArray
    keyed: bool
    known_by_counts: bool

    def outline(self) -> Outline:
        once, repeated = self._distinct
        joint = [each[self._repeats] for each in self.joint]
        order = self._order.tobytes() if self.keyed and len(repeated) else b""
        return Outline.of(np.concatenate([self.time, once, repeated ^ _REPEATED, *joint]), order)

    def may_match(self, earlier: Outline) -> bool:
        return self._may_be_in_order(earlier.rest) or self._probe.meets(earlier)

    @cached_property
    def _distinct(self) -> tuple[HashArray, HashArray]:
        """The outcomes that occur once, and the others."""
        values, counts = np.unique(self.outcomes, return_counts=True)
        return values[counts == 1], values[counts > 1]

    @cached_property
    def _repeats(self) -> BoolArray:
        repeated = self._distinct[1]
        if not len(repeated):
            return np.zeros(len(self.outcomes), dtype=np.bool_)
        found = repeated.take(repeated.searchsorted(self.outcomes), mode="clip")
        return np.asarray(found == self.outcomes)

    @cached_property
    def _probe(self) -> HashProbe:
        once, repeated = self._distinct
        telling = [once, repeated] if self.known_by_counts else [once]
        marked = [each ^ _REPEATED for each in telling]
        return HashProbe(np.concatenate([self.time, once, repeated, *marked, *self.joint]))

    @cached_property
    def _order(self) -> NDArray[np.uint8]:
        return self.outcomes.astype(np.uint8)

    @cached_property
    def _fewest_in_order(self) -> float:
        """`found` of n rows match if found >= (3 n + lagged) / 4.

        Where `alike` outcomes equal the one before them, lagged >= alike - (n - found).
        """
        alike = np.count_nonzero(self.outcomes == np.roll(self.outcomes, 1))
        return (2 * len(self.outcomes) + int(alike)) / 3

    def _may_be_in_order(self, order: bytes) -> bool:
        if not (self.keyed and order):
            return False
        theirs = np.frombuffer(order, np.uint8)[: len(self.outcomes)]
        return bool(np.count_nonzero(self._order[: len(theirs)] == theirs) >= self._fewest_in_order)


Screen = TimeSpan | UntimedRows
