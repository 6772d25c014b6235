"""Short hashes of a forgotten batch's rows, which tell whether predictions are still the same."""

import secrets
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import HashArray
from scoring.hashing import combine
from scoring.outcomes import Outcomes, outcome_hashes

Marks = NDArray[np.uint16]


@dataclass(frozen=True, eq=False)
class RowMarks:
    """One of each for every scored row. The fits of a round share the first two arrays."""

    ids: HashArray
    outcomes: Marks | None
    predictions: Marks | None
    # Unknown to submitters, who could otherwise search for worse predictions with the same marks.
    salt: int
    # The rows that it predicted and that had no outcome yet, and those predictions' marks.
    awaited: HashArray | None = None
    awaited_predictions: Marks | None = None

    @classmethod
    def of(cls, ids: HashArray, y: Outcomes | None, fingerprints: HashArray | None) -> Self:
        salt = secrets.randbits(63)
        predictions = None if fingerprints is None else prediction_marks(ids, fingerprints, salt)
        return cls(ids, outcome_marks(ids, y), predictions, salt)

    def awaiting(self, ids: HashArray, fingerprints: HashArray) -> Self:
        marks = prediction_marks(ids, fingerprints, self.salt)
        return replace(self, awaited=ids, awaited_predictions=marks)


def placed_outcomes(ids: HashArray, y: Outcomes) -> HashArray:
    """In single precision, so that a file that was saved so has the same outcomes."""
    if isinstance(y, np.ndarray):
        with np.errstate(over="ignore"):
            y = y.astype(np.float32).astype(np.float64)
    return combine(ids, outcome_hashes(y))


def outcome_marks(ids: HashArray, y: Outcomes | None) -> Marks | None:
    return None if y is None else placed_outcomes(ids, y).astype(np.uint16)


def prediction_marks(ids: HashArray, fingerprints: HashArray, salt: int) -> Marks:
    return combine(ids ^ np.uint64(salt), fingerprints).astype(np.uint16)
