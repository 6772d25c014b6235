"""One number per row."""

from typing import Literal

import numpy as np
from pydantic import Field

from scoring.kinds.base import ObservedRows, ValuesByRow
from scoring.kinds.common import check_values, numeric_outcomes
from scoring.kinds.fields import Vector
from scoring.options import ScoringOptions
from scoring.rules.logs import rescaled
from scoring.trace import Scores


class Point(ValuesByRow):
    """A point forecast, with no uncertainty."""

    kind: Literal["point"] = "point"
    values: Vector = Field(description="One prediction per row.")

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = numeric_outcomes(observed, options.scale)
        check_values(self.values, "values", options.scale)
        error = rescaled(self.values, options.scale) - rescaled(y, options.scale)
        interval = np.full((len(y), 3), np.nan)
        interval[:, 1] = self.values
        return Scores({"absolute_error": abs(error), "squared_error": error**2}, interval=interval)
