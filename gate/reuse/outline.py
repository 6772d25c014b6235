"""A few bytes a row, which tell that a stored record has nothing in common with a round.

An outline may let an unrelated record through, which costs only the time to read it. It never holds
back a related one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import HashArray

# Up to here, two rounds' hashes seldom agree by chance in their low halves.
_MOST_HALVED = 1 << 14
_SLOTS_PER_HASH, _MOST_SLOTS = 32, 1 << 25


@dataclass(frozen=True, eq=False)
class Outline:
    # A related round has one of these, unless the `rest` tells otherwise.
    hashes: NDArray[np.unsignedinteger[Any]]
    rest: bytes

    @classmethod
    def of(cls, hashes: HashArray, rest: bytes) -> "Outline":
        return cls(hashes.astype(np.uint32) if len(hashes) <= _MOST_HALVED else hashes, rest)


class HashProbe:
    """One round's hashes, laid out to meet many outlines at a few nanoseconds a row."""

    def __init__(self, hashes: HashArray) -> None:
        self._mask = min(1 << (_SLOTS_PER_HASH * len(hashes)).bit_length(), _MOST_SLOTS) - 1
        self._taken = np.zeros(self._mask + 1, dtype=np.bool_)
        self._taken[hashes & np.uint64(self._mask)] = True
        self._whole, self._halved = np.sort(hashes), np.sort(hashes.astype(np.uint32))

    def meets(self, outline: Outline) -> bool:
        theirs = outline.hashes
        likely = theirs[self._taken.take((theirs & self._mask).astype(np.intp))]
        ours = self._halved if theirs.dtype == np.uint32 else self._whole
        return bool((ours.take(ours.searchsorted(likely), mode="clip") == likely).any())
