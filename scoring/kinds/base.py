"""What every prediction kind provides."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from scoring.arrays import BoolArray, FloatArray, HashArray
from scoring.errors import RefusalError
from scoring.hashing import combine, hash_numbers, hash_texts
from scoring.kinds.fields import Parameter
from scoring.options import Scale, ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rows import Index
from scoring.rules.blocks import each_block
from scoring.trace import Scores
from scoring.wire import Record


@dataclass(frozen=True, eq=False)
class ObservedRows:
    """The rows that a kind is asked to score."""

    size: int
    # None when the round has no observations, which only ready-made scores can do without.
    y: Outcomes | None
    # The v of the randomized PIT, fixed by the seed and each row's identity.
    uniforms: FloatArray


class RowPredictions(Record):
    """Predictions that the submitter computed, one per row.

    Array fields take JSON lists or numpy arrays. Shapes are checked when a kind is built, and
    values when it is scored: a row that is left out may hold anything.
    """

    kind: str

    @property
    def _columns(self) -> dict[str, FloatArray]:
        """The arrays that hold the predictions, by name. A single number serves every row."""
        raise NotImplementedError

    @property
    def size(self) -> int | None:
        """The number of rows, or None when one prediction serves any number."""
        return common_size(self._columns)

    @property
    def from_posterior(self) -> bool:
        return False

    def is_quick(self, scale: Scale) -> bool:
        """Whether scoring them again takes about as long as reading stored scores would."""
        return False

    def take(self, index: Index) -> Self:
        """These rows of the predictions, in this order."""
        rows = {name: cells[index] for name, cells in self._columns.items() if cells.ndim}
        return self.model_copy(update=rows)

    def missing(self, size: int) -> BoolArray:
        """The rows that hold a null in place of a prediction."""
        gaps = np.zeros(size, dtype=np.bool_)
        for cells in self._columns.values():
            gaps |= np.isnan(cells).any(axis=tuple(range(1, cells.ndim)))
        return gaps

    def fingerprints(self, size: int) -> HashArray:
        """One hash per row, equal exactly where the predictions are."""
        return fingerprint(self.kind, self._columns, size)

    @abstractmethod
    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        """Raises `BadRowsError` for values that make no prediction."""


class ValuesByRow(RowPredictions):
    """A kind whose only field with rows is `values`."""

    values: Parameter

    @property
    def _columns(self) -> dict[str, FloatArray]:
        return {"values": self.values}


def common_size(columns: Mapping[str, FloatArray]) -> int | None:
    """The number of rows that the arrays share; None if each is a single number."""
    sizes = {name: len(column) for name, column in columns.items() if column.ndim}
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"`{name}` has {size}" for name, size in sizes.items())
        raise RefusalError("length_mismatch", f"The numbers of rows must be equal, but {listed}.")
    return next(iter(sizes.values()), None)


def fingerprint(tag: str, columns: Mapping[str, FloatArray], size: int) -> HashArray:
    """One hash per row of named arrays. A single number counts as repeated on every row."""
    names = sorted(columns)
    salts = hash_texts(pa.array([tag, *names], pa.large_string()))
    hashes = np.full(size, salts[0])

    def fill(block: slice) -> None:
        for name, salt in zip(names, salts[1:], strict=True):
            cells = columns[name][block] if columns[name].ndim else columns[name][None]
            hashes[block] = combine(hashes[block] ^ salt, hash_numbers(cells))

    each_block(fill, size, max((math.prod(each.shape[1:]) for each in columns.values()), default=1))
    return hashes
