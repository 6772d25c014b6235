"""Recognizes rows that an earlier round was judged on."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Protocol

import numpy as np

from gate.pairing.steps import is_classification
from gate.reuse.recurrence import rare_values_recur, unmatched_by_chance
from gate.reuse.screening import Screen, TimeSpan, UntimedRows
from gate.reuse.views import (
    CHALLENGER,
    CHAMPION,
    OUTCOME,
    HashedRows,
    KeptRows,
    Multiset,
    RowView,
    footprint_of,
)
from scoring.arrays import BoolArray, FloatArray, HashArray
from scoring.hashing import mix
from scoring.labels import Labels
from scoring.outcomes import Outcomes
from scoring.rules.blocks import each_block
from scoring.trace import Trace

_FEWEST_MATCHES = 8


class EarlierFootprint(Protocol):
    @property
    def rows(self) -> KeptRows:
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
        self._fingerprints = champion.fingerprints
        self.hashed = HashedRows.of(rows, _outcomes(champion), self._fingerprints)

    @cached_property
    def screen(self) -> Screen:
        rows, times = self._rows, self.hashed.times
        if rows.timed and rows.span:
            return TimeSpan(*rows.span)
        outcomes = self.hashed.outcome_hashes * OUTCOME
        placed = [outcomes + self.hashed.places] if rows.identified else []
        return UntimedRows(
            self.hashed.outcome_hashes,
            joint=(outcomes + self._fingerprints * CHAMPION, *placed),
            time=self.hashed.places[:0] if times is None else times[:1].copy(),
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
            places = Multiset.tagged(self.hashed.places, RowView.PLACE)
            found = footprint.take(footprint.searchsorted(places), mode="clip") == places
            return self._digests(challenger, found)
        earlier = self.hashed.views[RowView.OUTCOME].part_of(footprint)
        return self._digests(challenger, slice(len(earlier.hashes)))

    def _digests(self, challenger: Trace, rows: BoolArray | slice) -> tuple[str, ...]:
        place, outcomes = self.hashed.places[rows], self.hashed.outcome_hashes[rows]
        champions, challengers = self._fingerprints[rows], challenger.fingerprints[rows]

        def sums(block: slice) -> list[np.uint64]:
            predictions = place[block] + champions[block] * CHAMPION
            predictions += challengers[block] * CHALLENGER
            return [mix(predictions + outcomes[block] * OUTCOME).sum(), mix(predictions).sum()]

        totals = np.array(each_block(sums, len(place)), dtype=np.uint64).sum(axis=0)
        count = 2 if self._rows.timed else 1
        return tuple(f"{len(place)}-{int(total):016x}" for total in totals[:count])

    def overlap(self, earlier: Iterable[EarlierFootprint]) -> tuple[list[bool], float]:
        """Whether each earlier one shares rows with this one, and the share of rows in none."""
        shares: dict[Hashable, bool] = {}
        seen: dict[Multiset, BoolArray] = {}
        met = []
        for each in earlier:
            if each.rows_key not in shares:
                footprint = footprint_of(each.rows)
                matches = self._matches(footprint) if len(footprint) else []
                shares[each.rows_key] = bool(matches)
                for multiset, found in matches:
                    seen[multiset] = seen[multiset] | found if multiset in seen else found
            met.append(shares[each.rows_key])
        most = max((int(np.count_nonzero(found)) for found in seen.values()), default=0)
        return met, 1 - most / self._size

    def _matches(self, footprint: HashArray) -> list[tuple[Multiset, BoolArray]]:
        matches, hashed, views = [], self.hashed, self.hashed.views
        if hashed.full_places is not None:
            matches.append((hashed.full_places, hashed.full_places.found_in(footprint)))
            if matches[0][1].all():
                return matches
        if RowView.PLACE in views:
            matches.append((views[RowView.PLACE], self._same_places(footprint)))
        # Values are a guess at identity, for when the places tell nothing or were numbered afresh.
        placed = any(2 * np.count_nonzero(found) >= self._size for _, found in matches)
        for view in () if placed else (RowView.PREDICTED_OUTCOME, RowView.OUTCOME):
            if view in views:
                matches.append((views[view], self._same_values(views[view], footprint)))
        if not placed and (unkeyed := hashed.without_keys):
            matches.append((unkeyed, self._same_without_keys(unkeyed, footprint)))
        return [(multiset, found) for multiset, found in matches if found.any()]

    def _same_without_keys(self, ours: Multiset, footprint: HashArray) -> BoolArray:
        """Most rows must match, beyond those that match as well one step out of place."""
        found = ours.found_in(footprint)
        by_chance = np.count_nonzero(self.hashed.lagged.found_in(footprint)) if found.any() else 0
        beyond = np.count_nonzero(found) - by_chance
        return found & bool(beyond >= max(_FEWEST_MATCHES, 0.75 * (self._size - by_chance)))

    def _same_places(self, footprint: HashArray) -> BoolArray:
        """Ids such as 1..n return in fresh holdouts, so the observations must agree as well."""
        found = self.hashed.views[RowView.PLACE].found_in(footprint)
        if not found.any():
            return found
        agreeing = np.count_nonzero(self.hashed.views[RowView.PLACED_OUTCOME].found_in(footprint))
        halfway = (1 + self._chance_of_agreeing) / 2
        return found & bool(agreeing >= halfway * np.count_nonzero(found))

    @cached_property
    def _chance_of_agreeing(self) -> float:
        shares = Multiset.of(self.hashed.outcome_hashes, RowView.OUTCOME).counts / self._size
        return float(shares @ shares)

    def _same_values(self, multiset: Multiset, footprint: HashArray) -> BoolArray:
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

    def _same_counts(self, large: Multiset, small: Multiset, matched: int) -> bool:
        """Rows with no ids and few distinct values can be known only by how often each occurs."""
        more, fewer = len(large.hashes), len(small.hashes)
        if large.view == RowView.PREDICTED_OUTCOME or self._stochastic:
            # No other view says more, so rows that could be a part of the others count as such.
            return fewer - matched <= unmatched_by_chance(large.counts, fewer) / 2
        # Stratified holdouts have equal class counts by construction.
        if self._classification or len(large.counts) < 6:
            return False
        return more + fewer - 2 * matched <= 0.6 * unmatched_by_chance(large.counts, more)


def _outcomes(champion: Trace) -> HashArray | FloatArray:
    if (y := champion.y) is not None:
        return y.hashes() if isinstance(y, Labels) else y
    # With no observations, the champion's ready-made scores are all that is known of a row.
    return np.zeros(len(champion), np.uint64) if _is_stochastic(champion) else champion.fingerprints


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
