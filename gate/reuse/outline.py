"""A few bytes a row, which tell that a stored record has nothing in common with a round.

An outline may let an unrelated record through, which costs only the time to read it. It never holds
back a related one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import BoolArray, HashArray, IntArray

_HALF = np.uint64(32)
_HASHES_PER_BUCKET, _SLOTS_PER_HASH, _MOST_SLOT_BITS = 32, 48, 25


@dataclass(frozen=True, eq=False)
class Outline:
    """A related round has one of its hashes, unless the `rest` tells otherwise.

    It keeps the hashes' low halves, in buckets by their top bits. Those bits make a match by chance
    rare at any size, and take next to no room.
    """

    halves: NDArray[np.uint32]
    # Where each bucket starts. Their number is a power of two.
    starts: NDArray[np.uint32]
    rest: bytes

    @classmethod
    def of(cls, hashes: HashArray, rest: bytes) -> "Outline":
        bits, ordered = (len(hashes) // _HASHES_PER_BUCKET).bit_length(), np.sort(hashes)
        edges = np.arange(1 << bits, dtype=np.uint64) << np.uint64(32 - bits) << _HALF
        return cls(ordered.astype(np.uint32), ordered.searchsorted(edges).astype(np.uint32), rest)


class HashProbe:
    """One round's hashes, laid out to meet many outlines at a few nanoseconds a row."""

    def __init__(self, hashes: HashArray) -> None:
        # A Bloom filter of two tables, which spares nearly all of the binary searches.
        bits = min((_SLOTS_PER_HASH * len(hashes)).bit_length(), _MOST_SLOT_BITS)
        self._mask, self._shift = np.uint32((1 << bits) - 1), np.uint32(32 - bits)
        halves = hashes.astype(np.uint32)
        self._by_end, self._by_start = np.zeros((2, 1 << bits), dtype=np.bool_)
        self._by_end[halves & self._mask] = self._by_start[halves >> self._shift] = True
        self._swapped = np.sort(hashes << _HALF | hashes >> _HALF)
        self._halves = (self._swapped >> _HALF).astype(np.uint32)

    def has_more_than(self, most: float, halves: NDArray[np.uint32]) -> bool:
        """Of the hashes with these low halves. It may err toward yes."""
        if np.count_nonzero(self._may_have(halves)) <= most:
            return False
        likely = self._likely(halves)
        return len(likely) > most and len(self._confirmed(halves, likely)) > most

    def meets(self, outlines: Sequence[Outline]) -> list[bool]:
        """Several at once, since a small one takes less time than the calls to numpy."""
        halves = [each.halves for each in outlines]
        every = np.concatenate(halves)
        found = self._confirmed(every, self._likely(every))
        starts = np.cumsum([0, *map(len, halves)])
        cuts = found.searchsorted(starts).tolist()
        return [
            first < last and self._agrees_in_top_bits(each, found[first:last] - start)
            for each, start, (first, last) in zip(
                outlines, starts[:-1], pairwise(cuts), strict=True
            )
        ]

    def _agrees_in_top_bits(self, outline: Outline, likely: IntArray) -> bool:
        unknown = 33 - len(outline.starts).bit_length()
        buckets = outline.starts.searchsorted(likely.astype(np.uint32), "right") - 1
        known = outline.halves[likely].astype(np.uint64) << _HALF
        known |= (buckets << unknown).view(np.uint64)
        nearest = self._swapped.take(self._swapped.searchsorted(known), mode="clip")
        return not ((nearest ^ known) >> unknown).all()

    def _may_have(self, halves: NDArray[np.uint32]) -> BoolArray:
        return self._by_end.take(halves & self._mask, mode="wrap")

    def _likely(self, halves: NDArray[np.uint32]) -> IntArray:
        (likely,) = self._may_have(halves).nonzero()
        return np.asarray(likely[self._by_start.take(halves.take(likely) >> self._shift)])

    def _confirmed(self, halves: NDArray[np.uint32], likely: IntArray) -> IntArray:
        theirs = halves.take(likely)
        nearest = self._halves.take(self._halves.searchsorted(theirs), mode="clip")
        return np.asarray(likely[nearest == theirs])
