"""One number per row: a quantity, a class, or a probability of one of two classes."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from scoring.arrays import FloatArray
from scoring.classes import ObservedClasses, chosen_among, find, negative_and_positive
from scoring.kinds.base import ObservedRows, ValuesByRow
from scoring.kinds.common import check_values, numeric_outcomes, outcomes
from scoring.kinds.fields import Vector
from scoring.kinds.probabilities import class_forecast
from scoring.labels import Labels
from scoring.options import Objective, Scale, ScoringOptions
from scoring.rules.logs import rescaled
from scoring.trace import Scores

# Whole numbers may be classes if there are at most this many, or this many rows to each.
_FEW_VALUES = 20
_ROWS_PER_VALUE = 10


class Point(ValuesByRow):
    """A point forecast, with no uncertainty, or a classifier's one column."""

    kind: Literal["point"] = "point"
    values: Vector = Field(description="One prediction per row.")

    def is_quick(self, scale: Scale) -> bool:
        return True

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        check_values(self.values, "values")
        two = negative_and_positive(outcomes(observed), options.positive_class)
        if two is None:
            quantities = self._as_quantities(observed, options.scale)
            return self._with_accuracy(quantities, observed, options)
        probability = self._probability(two, observed)
        if probability is not None:
            scores = _of_two_classes(probability, two, observed, options)
            return replace(scores, interval=self._as_medians())
        # Any real score ranks the rows, whatever the classes are called.
        ranks = isinstance(observed.y, Labels) and options.of_classes
        scores = Scores() if ranks else self._as_quantities(observed, options.scale)
        both = np.column_stack([-self.values, self.values])
        return replace(scores, classes=two.names, actual=two.actual, class_scores=both)

    def _probability(self, two: ObservedClasses, observed: ObservedRows) -> FloatArray | None:
        """Of the positive class. The outcome's own values name a class, as 1 does among 1 and 2."""
        if not isinstance(observed.y, Labels):
            negative, positive = (self.values == float(name) for name in two.names)
            if (negative | positive).all():
                return np.asarray(positive, dtype=np.float64)
        return self.values if self.values.min() >= 0 and self.values.max() <= 1 else None

    def _as_quantities(self, observed: ObservedRows, scale: Scale) -> Scores:
        y = numeric_outcomes(observed, scale)
        check_values(self.values, "values", scale)
        return Scores(point_errors(self.values, y, scale), interval=self._as_medians())

    def _as_medians(self) -> FloatArray:
        interval = np.full((len(self.values), 3), np.nan)
        interval[:, 1] = self.values
        return interval

    def _with_accuracy(
        self, scores: Scores, observed: ObservedRows, options: ScoringOptions
    ) -> Scores:
        """Where the numbers may be classes."""
        y = numeric_outcomes(observed, options.scale)
        if any((each != np.rint(each)).any() for each in (self.values, y)):
            return scores
        seen = ObservedClasses.of(y)
        few = len(seen.names) <= max(_FEW_VALUES, len(y) / _ROWS_PER_VALUE)
        asked = options.of_classes or "accuracy" in options.objectives
        # A rare class may be predicted and happen not to occur.
        if not (asked or (few and np.isin(self.values, y).mean() >= 0.9)):
            return scores
        objectives = {**scores.objectives, "accuracy": (self.values == y).astype(np.float64)}
        said = ObservedClasses.of(self.values)
        chosen = chosen_among(said, find(said.names, seen.names), len(seen.names))
        return replace(
            scores, objectives=objectives, classes=seen.names, actual=seen.actual, chosen=chosen
        )


def point_errors(values: FloatArray, y: FloatArray, scale: Scale) -> dict[Objective, FloatArray]:
    error = rescaled(values, scale) - rescaled(y, scale)
    return {"absolute_error": abs(error), "squared_error": error**2}


def _of_two_classes(
    probability: FloatArray, two: ObservedClasses, observed: ObservedRows, options: ScoringOptions
) -> Scores:
    """The errors are those of an outcome coded 0 and 1."""
    both = np.column_stack([1 - probability, probability])
    scores = class_forecast(both, two, observed.uniforms, options)
    errors = point_errors(probability, two.actual.astype(np.float64), options.scale)
    objectives = {**scores.objectives, **errors}
    if (probability != np.rint(probability)).any():
        return replace(scores, objectives=objectives)
    # Hard choices state no uncertainty: they have no calibration, and no log score worth showing.
    if "log_score" not in options.objectives:
        del objectives["log_score"]
    details = {name: each for name, each in scores.details.items() if name != "confidence"}
    return replace(scores, objectives=objectives, pit=None, details=details)
