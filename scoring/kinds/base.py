"""What every prediction kind provides."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

from scoring.arrays import FloatArray, HashArray
from scoring.kinds.fields import Parameter
from scoring.options import ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rows import Index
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
    @abstractmethod
    def size(self) -> int | None:
        """The number of rows, or None when one prediction serves any number."""

    @property
    def from_posterior(self) -> bool:
        return False

    @abstractmethod
    def take(self, index: Index) -> Self:
        """These rows of the predictions, in this order."""

    @abstractmethod
    def fingerprints(self, size: int) -> HashArray:
        """One hash per row, equal exactly where the predictions are."""

    @abstractmethod
    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        """Raises `BadRowsError` for values that make no prediction."""


class ValuesByRow(RowPredictions):
    """A kind whose only field with rows is `values`."""

    values: Parameter

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, index: Index) -> Self:
        return self.model_copy(update={"values": self.values[index]})
