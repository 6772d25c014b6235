"""Each row's predictive quantiles at shared levels."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, ValuesByRow, fingerprint
from scoring.kinds.fields import Matrix, Vector
from scoring.options import ScoringOptions
from scoring.rules.logs import rescaled
from scoring.rules.quantiles import INTERVAL_LEVELS, quantile_pit, weighted_interval_score
from scoring.trace import Scores

# Wide enough for levels that were saved in single precision.
_LEVEL_TOLERANCE = 1e-7
# Quantiles that should tie may differ in their last digits.
_CROSSING_TOLERANCE = 1e-12


class Quantiles(ValuesByRow):
    """A forecast as the hubs collect it."""

    kind: Literal["quantiles"] = "quantiles"
    levels: Vector = Field(description="Distinct levels between 0 and 1, in any order.")
    values: Matrix = Field(description="Rows x levels.")

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        outside = self.levels[~((self.levels > 0) & (self.levels < 1))]
        if outside.size:
            message = f"Quantile levels must lie strictly between 0 and 1, unlike {outside[0]:g}."
            raise RefusalError("bad_levels", message)
        ordered = np.sort(self.levels)
        repeated = ordered[1:][np.diff(ordered) <= _LEVEL_TOLERANCE]
        if repeated.size:
            raise RefusalError("bad_levels", f"The quantile level {repeated[0]:g} appears twice.")
        if self.values.shape[1] != len(ordered):
            raise RefusalError(
                "bad_shape",
                f"There are {len(ordered)} `levels`, but the rows of `values` have "
                f"{self.values.shape[1]} quantiles; `values` is rows x levels.",
            )
        return self

    def fingerprints(self, size: int) -> HashArray:
        levels, values = self._ascending()
        tag = f"{self.kind} {levels.round(6).tolist()}"
        return fingerprint(tag, {"values": values}, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = common.numeric_outcomes(observed, options.scale)
        levels, values = self._ascending()
        common.check_values(values, "values", options.scale)
        _check_order(values)
        central = _positions(levels, INTERVAL_LEVELS)
        interval = np.where(central >= 0, values[:, central], np.nan)
        if options.levels is not None:
            levels, values = _select(levels, values, sorted(options.levels))
        target = rescaled(y, options.scale)
        wis = weighted_interval_score(target, rescaled(values, options.scale), levels)
        errors = common.interval_objectives(target, rescaled(interval, options.scale))
        pit = quantile_pit(y, values, levels, observed.uniforms)
        return Scores({"wis": wis, **errors}, pit, interval, levels=tuple(levels.tolist()))

    def _ascending(self) -> tuple[FloatArray, FloatArray]:
        if (np.diff(self.levels) > 0).all():
            return self.levels, self.values
        order = np.argsort(self.levels)
        return self.levels[order], self.values.take(order, axis=1)


def _check_order(values: FloatArray) -> None:
    lower, upper = values[:, :-1], values[:, 1:]
    crossed = upper < lower
    if crossed.any():
        crossed[crossed] = ~np.isclose(upper[crossed], lower[crossed], _CROSSING_TOLERANCE, 0)
        problem = "quantiles that cross (a higher level has a lower value)"
        refuse_rows(crossed, "crossing_quantiles", problem)


def _positions(levels: FloatArray, wanted: Sequence[float]) -> IntArray:
    """Where each wanted level is among the ascending `levels`; -1 where it is not."""
    nearest = np.searchsorted((levels[:-1] + levels[1:]) / 2, wanted)
    return np.where(np.abs(levels[nearest] - wanted) <= _LEVEL_TOLERANCE, nearest, -1)


def _select(
    levels: FloatArray, values: FloatArray, wanted: Sequence[float]
) -> tuple[FloatArray, FloatArray]:
    found, chosen = _positions(levels, wanted), np.array(wanted)
    if (found < 0).any():
        missing = ", ".join(f"{level:g}" for level in chosen[found < 0][:8])
        raise RefusalError(
            "missing_levels",
            f"It lacks {np.count_nonzero(found < 0)} of the champion's quantile levels "
            f"({missing}); WIS is comparable only on the same levels, so add them.",
        )
    return chosen, values if len(found) == len(levels) else values.take(found, axis=1)
