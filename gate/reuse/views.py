"""A round's rows as hashes, and the four views of them that make up its footprint.

A footprint is one sorted array of hashes. Their top two bits name the view, because no one identity
survives everything that happens to a holdout between two runs of a CI job. No view depends on the
order in which the rows were sent, or on the names of the key columns.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.hashing import digest, hash_numbers, mix
from scoring.rows import Rows, time_hashes
from scoring.times import TimeArray

# Odd multipliers, which keep a hash's role apart from the others' when they are added.
_TIME, OUTCOME, CHAMPION, CHALLENGER = (mix(np.arange(4, dtype=np.uint64)) | np.uint64(1)).flat
_TAG_SHIFT = np.uint64(62)


class RowView(IntEnum):
    PLACE = 0  # time and keys
    PLACED_OUTCOME = 1  # the observation, with its time and the keys that vary, or without keys
    PREDICTED_OUTCOME = 2  # the observation and the champion's prediction
    OUTCOME = 3  # the observation


@dataclass(frozen=True, eq=False)
class Multiset:
    """One view of a round's rows, as a sorted multiset."""

    hashes: HashArray
    view: RowView

    @classmethod
    def of(cls, hashes: HashArray, view: RowView) -> "Multiset":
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

    def part_of(self, footprint: HashArray) -> "Multiset":
        """The same view of an earlier round."""
        first = np.uint64(self.view) << _TAG_SHIFT
        last = first | (np.uint64(1) << _TAG_SHIFT) - np.uint64(1)
        part = footprint[footprint.searchsorted(first) : footprint.searchsorted(last, "right")]
        return Multiset(part, self.view)

    def found_in(self, footprint: HashArray) -> BoolArray:
        """The k-th copy of a hash is found if the footprint has at least k of them."""
        if not len(footprint):
            return np.zeros(len(self.hashes), dtype=np.bool_)
        if np.array_equal(self.hashes, self.part_of(footprint).hashes):
            return np.ones(len(self.hashes), dtype=np.bool_)
        at = footprint.searchsorted(self.hashes) + self._repeat
        return np.asarray((at < len(footprint)) & (footprint.take(at, mode="clip") == self.hashes))


@dataclass(frozen=True, eq=False)
class HashedRows:
    """In the rows' order. Each view is sorted when it is first needed."""

    # Hashes, or the numbers that give them, which a stored round has already.
    outcomes: HashArray | FloatArray
    times: HashArray | None
    # Of the keys that vary, and the one number that the others add. None if there are no such keys.
    keys: HashArray | None
    constant_keys: HashArray | None
    # The champion's. None if there are several times, which know a row better.
    predictions: HashArray | None

    @classmethod
    def of(
        cls, rows: Rows, outcomes: HashArray | FloatArray, predictions: HashArray
    ) -> "HashedRows":
        varying: list[HashArray] = []
        constant: list[HashArray] = []
        for column in rows.keys.values():
            if (column.codes != column.codes[0]).any():
                varying.append(column.hashes())
            else:
                constant.append(column[:1].hashes())
        times = None if rows.time is None else _time_places(rows.time)
        return cls(
            outcomes, times, _sum(*varying), _sum(*constant), None if rows.timed else predictions
        )

    @cached_property
    def outcome_hashes(self) -> HashArray:
        if self.outcomes.dtype == np.uint64:
            return np.asarray(self.outcomes, np.uint64)
        return hash_numbers(np.asarray(self.outcomes, np.float64))

    @cached_property
    def places(self) -> HashArray:
        places = _sum(self.times, self.keys)
        return np.zeros(len(self.outcomes), np.uint64) if places is None else places

    @cached_property
    def views(self) -> dict[RowView, Multiset]:
        outcomes, views = self.outcome_hashes * OUTCOME, {}
        if self.times is not None or self._keyed:
            views[RowView.PLACE] = self.places
            views[RowView.PLACED_OUTCOME] = self.places + outcomes
        if self.predictions is not None:
            views[RowView.PREDICTED_OUTCOME] = outcomes + self.predictions * CHAMPION
            views[RowView.OUTCOME] = outcomes
        return {view: Multiset.of(hashes, view) for view, hashes in views.items()}

    @cached_property
    def full_places(self) -> Multiset | None:
        """With a time, all the keys name a row for good, even if its observation is revised."""
        if self.times is None:
            return None
        if self.constant_keys is None:
            return self.views[RowView.PLACE]
        return Multiset.of(self.places + self.constant_keys, RowView.PLACE)

    @cached_property
    def without_keys(self) -> Multiset | None:
        return self._outcomes_in_order(0) if self._keyed else None

    @cached_property
    def lagged(self) -> Multiset:
        return self._outcomes_in_order(1)

    def footprint(self) -> HashArray:
        parts = filter(None, {*self.views.values(), self.full_places, self.without_keys})
        hashes = np.concatenate([each.hashes for each in sorted(parts, key=lambda m: m.view)])
        # Only the parts of one view are out of order, and a stable sort just merges them.
        hashes.sort(kind="stable")
        return hashes

    def to_keep(self) -> "KeptRows":
        """A panel's times and keys repeat, so they take far less room than its footprint."""
        is_panel = self.predictions is None and 2 * _runs(self._steps) <= len(self.outcomes)
        # The copy leaves the views behind.
        return replace(self) if is_panel else self.footprint()

    def digest(self) -> str:
        return digest(self.outcomes, self.times, self.keys, self.constant_keys, self.predictions)

    @property
    def _keyed(self) -> bool:
        return self.keys is not None or self.constant_keys is not None

    @property
    def _steps(self) -> HashArray:
        """Each row's time or, with none that tells rows apart, its rank."""
        if self.times is None or self.predictions is not None:
            return _time_places(np.arange(len(self.outcomes), dtype=np.float64))
        return self.times

    def _outcomes_in_order(self, lag: int) -> Multiset:
        """Each outcome at its step: all that respelled keys leave."""
        steps = self._steps
        outcomes = np.roll(self.outcome_hashes, lag * (len(steps) // _runs(steps)))
        return Multiset.of(mix(steps + outcomes), RowView.PLACED_OUTCOME)


# A footprint, or the rows that give it.
KeptRows = HashArray | HashedRows


def footprint_of(rows: KeptRows) -> HashArray:
    # The copy takes the views, which whoever keeps the rows has no room for.
    return replace(rows).footprint() if isinstance(rows, HashedRows) else rows


def _time_places(time: TimeArray) -> HashArray:
    return time_hashes(time) * _TIME


def _sum(*parts: HashArray | None) -> HashArray | None:
    given = [part for part in parts if part is not None]
    return sum(given[1:], given[0]) if given else None


def _runs(hashes: HashArray) -> int:
    return 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
