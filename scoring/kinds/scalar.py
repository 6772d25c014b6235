"""An objective's mean, with no rows behind it."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from scoring.arrays import FloatArray
from scoring.errors import RefusalError
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.options import ScoringOptions
from scoring.trace import Scores
from scoring.wire import Number


class Scalar(RowPredictions):
    """A summary score. It allows no test, so it never promotes."""

    kind: Literal["scalar"] = "scalar"
    value: Number = Field(description="The objective's mean, in the objective's own direction.")

    @property
    def _columns(self) -> dict[str, FloatArray]:
        return {"value": np.array(self.value)}

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        if not math.isfinite(self.value):
            raise RefusalError("not_finite", "A scalar's `value` must be a finite number.")
        return Scores(scalar=self.value)
