"""Recognizes rows that an earlier round was judged on.

A footprint is one sorted array of hashes. Their top two bits name one of four views of the rows,
because no one identity survives everything that happens to a holdout between two runs of a CI job.
No view depends on the rows' order or on the names of the key columns.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Protocol

import numpy as np

from gate.pairing.steps import is_classification
from gate.reuse.recurrence import rare_values_recur, unmatched_by_chance
from gate.reuse.screening import Screen, TimeSpan, UntimedRows
from scoring.arrays import BoolArray, HashArray, IntArray
from scoring.hashing import hash_numbers, mix
from scoring.outcomes import Outcomes, outcome_hashes
from scoring.rows import Rows
from scoring.rules.blocks import each_block
from scoring.times import TimeArray, is_calendar
from scoring.trace import Trace

# Odd multipliers, which keep a hash's role apart from the others' when they are added.
_TIME, _OUTCOME, _CHAMPION, _CHALLENGER = (mix(np.arange(4, dtype=np.uint64)) | np.uint64(1)).flat
_TAG_SHIFT = np.uint64(62)
_FEWEST_MATCHES = 8


class RowView(IntEnum):
    PLACE = 0  # time and keys
    PLACED_OUTCOME = 1  # the observation, with its time and the keys that vary, or without keys
    PREDICTED_OUTCOME = 2  # the observation and the champion's prediction
    OUTCOME = 3  # the observation


@dataclass(frozen=True, eq=False)
class _Multiset:
    """One view of a round's rows, as a sorted multiset."""

    hashes: HashArray
    view: RowView

    @classmethod
    def of(cls, hashes: HashArray, view: RowView) -> "_Multiset":
        tagged = cls.tagged(hashes, view)
        tagged.sort()
        return cls(tagged, view)

    @staticmethod
    def tagged(hashes: HashArray, view: RowView) -> HashArray:
        tagged = hashes >> np.uint64(2)
        tagged |= np.uint64(view) << _TAG_SHIFT
        return tagged

    @cached_property
    def _repeat(self) -> IntArray:
        return np.arange(len(self.hashes)) - np.repeat(self.firsts, self.counts)

    @cached_property
    def firsts(self) -> IntArray:
        """Where each distinct hash begins."""
        return np.flatnonzero(np.r_[True, self.hashes[1:] != self.hashes[:-1]][: len(self.hashes)])

    @cached_property
    def counts(self) -> IntArray:
        return np.diff(self.firsts, append=len(self.hashes))

    def part_of(self, footprint: HashArray) -> "_Multiset":
        """The same view of an earlier round."""
        first = np.uint64(self.view) << _TAG_SHIFT
        last = first | (np.uint64(1) << _TAG_SHIFT) - np.uint64(1)
        part = footprint[footprint.searchsorted(first) : footprint.searchsorted(last, "right")]
        return _Multiset(part, self.view)

    def found_in(self, footprint: HashArray) -> BoolArray:
        """The k-th copy of a hash is found if the footprint has at least k of them."""
        if not len(footprint):
            return np.zeros(len(self.hashes), dtype=np.bool_)
        if np.array_equal(self.hashes, self.part_of(footprint).hashes):
            return np.ones(len(self.hashes), dtype=np.bool_)
        at = footprint.searchsorted(self.hashes) + self._repeat
        return np.asarray((at < len(footprint)) & (footprint.take(at, mode="clip") == self.hashes))


class EarlierFootprint(Protocol):
    @property
    def rows(self) -> HashArray:
        """It may have to be read each time."""

    @property
    def rows_key(self) -> Hashable:
        """Where two are equal, so are the rows."""


class Footprint:
    """The judged rows of one round."""

    def __init__(self, champion: Trace) -> None:
        rows, y = champion.rows, champion.y
        self._size, self._rows = len(rows), rows
        self._classification = is_classification(champion)
        self._y = y
        self._stochastic = _is_stochastic(champion)
        # With no observations, the champion's ready-made scores are all that is known of a row.
        self._outcomes = outcome_hashes(y) if y is not None else champion.fingerprints
        if y is None and self._stochastic:
            self._outcomes = np.zeros(self._size, dtype=np.uint64)
        place, constants = _places(rows)
        self._place = place
        outcomes = self._outcomes * _OUTCOME
        self._fingerprints = champion.fingerprints
        self._views: dict[RowView, _Multiset] = {}
        # With a time, all the keys name a row for good, even if its observation is revised.
        self._full_place: _Multiset | None = None
        if rows.identified:
            self._add(RowView.PLACE, place)
            self._add(RowView.PLACED_OUTCOME, place + outcomes)
        if rows.time is not None:
            same = self._views[RowView.PLACE]
            self._full_place = (
                same if constants is None else _Multiset.of(place + constants, RowView.PLACE)
            )
        if not rows.timed:
            self._add(RowView.PREDICTED_OUTCOME, outcomes + self._fingerprints * _CHAMPION)
            self._add(RowView.OUTCOME, outcomes)

    def _add(self, view: RowView, hashes: HashArray) -> None:
        self._views[view] = _Multiset.of(hashes, view)

    def hashes(self) -> HashArray:
        parts = filter(None, {*self._views.values(), self._full_place, self._without_keys})
        hashes = np.concatenate([each.hashes for each in sorted(parts, key=lambda m: m.view)])
        # Only the parts of one view are out of order, and a stable sort just merges them.
        hashes.sort(kind="stable")
        return hashes

    @cached_property
    def screen(self) -> Screen:
        rows, time = self._rows, self._rows.time
        if rows.timed and rows.span:
            return TimeSpan(*rows.span)
        outcomes = self._outcomes * _OUTCOME
        placed = [outcomes + self._place] if rows.identified else []
        return UntimedRows(
            self._outcomes,
            joint=(outcomes + self._fingerprints * _CHAMPION, *placed),
            time=self._place[:0] if time is None else _time_place(time[:1]),
            coarse=self._y is not None and _is_coarse(self._y),
            keyed=bool(rows.keys),
            known_by_counts=not rows.identified and (self._stochastic or not self._classification),
        )

    def digests(self, challenger: Trace) -> tuple[str, ...]:
        """Equal for the same two fits' predictions on the same rows, in any order.

        Timed rows have a second one, which stays the same when their outcomes are revised.
        """
        return self._digests(challenger, slice(None))

    def digests_within(self, challenger: Trace, footprint: HashArray) -> tuple[str, ...]:
        """The digests that an earlier round gave it, if these rows only add to that round's."""
        if self._rows.identified:
            places = _Multiset.tagged(self._place, RowView.PLACE)
            found = footprint.take(footprint.searchsorted(places), mode="clip") == places
            return self._digests(challenger, found)
        earlier = self._views[RowView.OUTCOME].part_of(footprint)
        return self._digests(challenger, slice(len(earlier.hashes)))

    def _digests(self, challenger: Trace, rows: BoolArray | slice) -> tuple[str, ...]:
        place, outcomes = self._place[rows], self._outcomes[rows]
        champions, challengers = self._fingerprints[rows], challenger.fingerprints[rows]

        def sums(block: slice) -> list[np.uint64]:
            predictions = place[block] + champions[block] * _CHAMPION
            predictions += challengers[block] * _CHALLENGER
            return [mix(predictions + outcomes[block] * _OUTCOME).sum(), mix(predictions).sum()]

        totals = np.array(each_block(sums, len(place)), dtype=np.uint64).sum(axis=0)
        count = 2 if self._rows.timed else 1
        return tuple(f"{len(place)}-{int(total):016x}" for total in totals[:count])

    def overlap(self, earlier: Iterable[EarlierFootprint]) -> tuple[list[bool], float]:
        """Whether each earlier one shares rows with this one, and the share of rows in none."""
        shares: dict[Hashable, bool] = {}
        seen: dict[_Multiset, BoolArray] = {}
        met = []
        for each in earlier:
            if each.rows_key not in shares:
                footprint = each.rows
                matches = self._matches(footprint) if len(footprint) else []
                shares[each.rows_key] = bool(matches)
                for multiset, found in matches:
                    seen[multiset] = seen[multiset] | found if multiset in seen else found
            met.append(shares[each.rows_key])
        most = max((int(np.count_nonzero(found)) for found in seen.values()), default=0)
        return met, 1 - most / self._size

    def _matches(self, footprint: HashArray) -> list[tuple[_Multiset, BoolArray]]:
        matches = []
        if self._full_place is not None:
            matches.append((self._full_place, self._full_place.found_in(footprint)))
            if matches[0][1].all():
                return matches
        if RowView.PLACE in self._views:
            matches.append((self._views[RowView.PLACE], self._same_places(footprint)))
        # Values are a guess at identity, for when the places tell nothing or were numbered afresh.
        placed = any(2 * np.count_nonzero(found) >= self._size for _, found in matches)
        for view in () if placed else (RowView.PREDICTED_OUTCOME, RowView.OUTCOME):
            if view in self._views:
                matches.append((self._views[view], self._same_values(self._views[view], footprint)))
        if not placed and self._without_keys:
            matches.append(
                (self._without_keys, self._same_without_keys(self._without_keys, footprint))
            )
        return [(multiset, found) for multiset, found in matches if found.any()]

    def _outcomes_in_order(self, lag: int) -> _Multiset:
        """Each outcome at its time or, with none, its rank: all that respelled keys leave."""
        time = self._rows.time if self._rows.timed else np.arange(self._size, dtype=np.float64)
        assert time is not None
        per_time = self._size // (1 + np.count_nonzero(time[1:] != time[:-1]))
        outcomes = np.roll(self._outcomes, lag * per_time)
        return _Multiset.of(mix(_time_place(time) + outcomes), RowView.PLACED_OUTCOME)

    @cached_property
    def _without_keys(self) -> _Multiset | None:
        return self._outcomes_in_order(0) if self._rows.keys else None

    @cached_property
    def _lagged(self) -> _Multiset:
        return self._outcomes_in_order(1)

    def _same_without_keys(self, ours: _Multiset, footprint: HashArray) -> BoolArray:
        """Most rows must match, beyond those that match as well one step out of place."""
        found = ours.found_in(footprint)
        by_chance = np.count_nonzero(self._lagged.found_in(footprint)) if found.any() else 0
        beyond = np.count_nonzero(found) - by_chance
        return found & bool(beyond >= max(_FEWEST_MATCHES, 0.75 * (self._size - by_chance)))

    def _same_places(self, footprint: HashArray) -> BoolArray:
        """Ids such as 1..n return in fresh holdouts, so the observations must agree as well."""
        found = self._views[RowView.PLACE].found_in(footprint)
        if not found.any():
            return found
        agreeing = np.count_nonzero(self._views[RowView.PLACED_OUTCOME].found_in(footprint))
        halfway = (1 + self._chance_of_agreeing) / 2
        return found & bool(agreeing >= halfway * np.count_nonzero(found))

    @cached_property
    def _chance_of_agreeing(self) -> float:
        shares = _Multiset.of(self._outcomes, RowView.OUTCOME).counts / self._size
        return float(shares @ shares)

    def _same_values(self, multiset: _Multiset, footprint: HashArray) -> BoolArray:
        theirs = multiset.part_of(footprint)
        found = multiset.found_in(theirs.hashes)
        if not found.any():
            return found
        large, small = (
            (multiset, theirs) if self._size >= len(theirs.hashes) else (theirs, multiset)
        )
        paired = found if large is multiset else large.found_in(small.hashes)
        recurring = int(np.count_nonzero(paired[large.firsts[large.counts == 1]]))
        if rare_values_recur(large.counts, recurring, len(small.hashes)):
            return found
        matched = int(np.count_nonzero(found))
        return found & (not self._rows.identified and self._same_counts(large, small, matched))

    def _same_counts(self, large: _Multiset, small: _Multiset, matched: int) -> bool:
        """Rows with no ids and few distinct values can be known only by how often each occurs."""
        more, fewer = len(large.hashes), len(small.hashes)
        if large.view == RowView.PREDICTED_OUTCOME or self._stochastic:
            # No other view says more, so rows that could be a part of the others count as such.
            return fewer - matched <= unmatched_by_chance(large.counts, fewer) / 2
        # Stratified holdouts have equal class counts by construction.
        if self._classification or len(large.counts) < 6:
            return False
        return more + fewer - 2 * matched <= 0.6 * unmatched_by_chance(large.counts, more)


def _is_stochastic(champion: Trace) -> bool:
    """Whether running the champion again is likely to give other numbers."""
    return (
        champion.kind == "samples"
        or champion.provenance == "posterior"
        or champion.scores.replicates is not None
        or "particles" in champion.scores.derivation
    )


def _is_coarse(y: Outcomes) -> bool:
    """Whether its values are labels, rounded, or in single precision. A few of them tell."""
    if not isinstance(y, np.ndarray):
        return True
    first = y[:10]
    single = not (first.view(np.uint64) & np.uint64(2**29 - 1)).any()
    return single or all(float(f"{value:.10g}") == value for value in first)


def _time_place(time: TimeArray) -> HashArray:
    return (mix(time.view(np.uint64)) if is_calendar(time) else hash_numbers(time)) * _TIME


def _places(rows: Rows) -> tuple[HashArray, HashArray | None]:
    """A hash of each row's time and varying keys, and what its constant keys add to that."""
    place = np.zeros(len(rows), dtype=np.uint64) if rows.time is None else _time_place(rows.time)
    constants = None
    for column in rows.keys.values():
        if (column.codes != column.codes[0]).any():
            place += column.hashes()
        else:
            own = column[:1].hashes()
            constants = own if constants is None else constants + own
    return place, constants
