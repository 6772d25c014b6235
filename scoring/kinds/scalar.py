"""An objective's mean, with no rows behind it."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field

from scoring.arrays import HashArray
from scoring.errors import RefusalError
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.kinds.common import fingerprint
from scoring.options import ScoringOptions
from scoring.rows import Index
from scoring.trace import Scores
from scoring.wire import Number


class Scalar(RowPredictions):
    """A summary score. It allows no test, so it never promotes."""

    kind: Literal["scalar"] = "scalar"
    value: Number = Field(description="The objective's mean, in the objective's own direction.")

    @property
    def size(self) -> None:
        return None

    def take(self, index: Index) -> Self:
        return self

    def fingerprints(self, size: int) -> HashArray:
        return fingerprint(self.kind, {"value": np.array(self.value)}, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        if not math.isfinite(self.value):
            raise RefusalError("not_finite", "A scalar's `value` must be a finite number.")
        return Scores(scalar=self.value)
