"""Which earlier rounds could share rows with this one, told without reading their footprints.

Timed rows are matched only at their own times. For others, each way in which `Footprint` finds a
match needs one of the following, so a change there needs one here:

- the one time that all the rows have;
- an outcome at the same place, or with the same prediction;
- rare outcomes that recur beyond chance;
- any outcome in both, if the rows are known only by how often each occurs;
- most outcomes, in the order of the keys.

All but the first need some outcome in both. So where chance repeats none, they alone are kept.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gate.reuse.outline import HashProbe, Outline
from gate.reuse.recurrence import most_by_chance
from scoring.arrays import HashArray

# An outline's `rest`: how many rows there are, and how many outcomes occur once, twice and at all.
# Then each outcome's low half, those that occur once first. Then a byte a row, if rows have keys.
_COUNTS = struct.Struct("<IIII")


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
    # Whether another round may have some of these outcomes by chance, though none repeats here.
    coarse: bool
    keyed: bool
    known_by_counts: bool

    def outline(self) -> Outline:
        once, repeated, twice = self._distinct
        if not (len(repeated) or self.coarse):
            return Outline.of(np.concatenate([self.time, once]), b"")
        rest = [
            _COUNTS.pack(len(self.outcomes), len(once), twice, len(once) + len(repeated)),
            *(np.sort(each.astype(np.uint32)).tobytes() for each in (once, repeated)),
            self._order.tobytes() if self.keyed else b"",
        ]
        return Outline.of(np.concatenate([self.time, *self.joint]), b"".join(rest))

    def may_match(self, earlier: Sequence[Outline]) -> list[bool]:
        if not any(each.rest for each in earlier):
            return self._outcome_probe.meets(earlier)
        return [
            (joint or self._may_match_by_rest(each)) if each.rest else self.may_match([each])[0]
            for each, joint in zip(earlier, self._joint_probe.meets(earlier), strict=True)
        ]

    def _may_match_by_rest(self, earlier: Outline) -> bool:
        size, once, twice, distinct = _COUNTS.unpack_from(earlier.rest)
        values = np.frombuffer(earlier.rest, np.uint32, distinct, _COUNTS.size)
        order = np.frombuffer(earlier.rest, np.uint8, offset=_COUNTS.size + values.nbytes)
        return (
            (self.known_by_counts and self._outcome_probe.has_more_than(0, values))
            or self._may_recur(values, size, once, twice)
            or self._may_be_in_order(order)
        )

    def _may_recur(self, values: NDArray[np.uint32], size: int, once: int, twice: int) -> bool:
        ours, (our_once, _, our_twice) = len(self.outcomes), self._distinct
        if ours < size:
            most = most_by_chance(size, twice, ours)
            return self._outcome_probe.has_more_than(most, values[:once])
        most = most_by_chance(ours, our_twice, size)
        return len(our_once) > most and self._once_probe.has_more_than(most, values)

    def _may_be_in_order(self, order: NDArray[np.uint8]) -> bool:
        theirs = order[: len(self.outcomes) if self.keyed else 0]
        return bool(np.count_nonzero(self._order[: len(theirs)] == theirs) >= self._fewest_in_order)

    @cached_property
    def _distinct(self) -> tuple[HashArray, HashArray, int]:
        """The outcomes that occur once, the others, and how many occur twice."""
        values, counts = np.unique(self.outcomes, return_counts=True)
        return values[counts == 1], values[counts > 1], int(np.count_nonzero(counts == 2))

    @cached_property
    def _outcome_probe(self) -> HashProbe:
        return HashProbe(np.concatenate([self.time, *self._distinct[:2]]))

    @cached_property
    def _once_probe(self) -> HashProbe:
        return HashProbe(self._distinct[0])

    @cached_property
    def _joint_probe(self) -> HashProbe:
        return HashProbe(np.concatenate([self.time, *self.joint]))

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


Screen = TimeSpan | UntimedRows
