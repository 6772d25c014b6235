"""Each row's predictive quantiles at shared levels."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, ValuesByRow, common_size, fingerprint
from scoring.kinds.fields import Matrix, Vector
from scoring.options import Scale, ScoringOptions
from scoring.rules.logs import rescaled
from scoring.rules.quantiles import INTERVAL_LEVELS, quantile_pit, weighted_interval_score
from scoring.trace import Scores
from scoring.wire import Omittable

# Wide enough for levels that were saved in single precision.
_LEVEL_TOLERANCE = 1e-7
# Quantiles that should tie may differ in their last digits.
_CROSSING_TOLERANCE = 1e-12
# Levels that are fitted apart cross by chance, and so in at most about half of the rows.
_MISLABELLED = 2 / 3


class Quantiles(ValuesByRow):
    """A forecast as the hubs collect it."""

    kind: Literal["quantiles"] = "quantiles"
    levels: Vector = Field(description="Distinct levels between 0 and 1, in any order.")
    values: Matrix = Field(description="Rows x levels.")
    point: Omittable[Vector] = Field(None, description="The point forecast, for `squared_error`.")

    @property
    def _columns(self) -> dict[str, FloatArray]:
        return {"values": self.values} | ({} if self.point is None else {"point": self.point})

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
        common_size(self._columns)
        return self

    def fingerprints(self, size: int) -> HashArray:
        levels, values = self._ascending()
        tag = f"{self.kind} {levels.round(6).tolist()}"
        return fingerprint(tag, {"values": values}, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = common.numeric_outcomes(observed, options.scale)
        levels, values = self._ascending()
        point = self.point
        common.check_values(values, "values")
        values = _uncrossed(values)
        if _is_floored(y, options.scale):
            values, point = np.maximum(values, 0), None if point is None else np.maximum(point, 0)
        elif options.scale == "log":
            common.check_values(values, "values", options.scale)
        central = _positions(levels, INTERVAL_LEVELS)
        interval = np.where(central >= 0, values[:, central], np.nan)
        if options.levels is not None:
            levels, values = _select(levels, values, sorted(options.levels))
        target = rescaled(y, options.scale)
        wis = weighted_interval_score(target, rescaled(values, options.scale), levels)
        errors = common.interval_objectives(target, rescaled(interval, options.scale))
        if point is not None:
            common.check_values(point, "point", options.scale)
            errors["squared_error"] = (rescaled(point, options.scale) - target) ** 2
        pit = quantile_pit(y, values, levels, observed.uniforms)
        return Scores({"wis": wis, **errors}, pit, interval, levels=tuple(levels.tolist()))

    def repairs(self, observed: ObservedRows, options: ScoringOptions) -> dict[str, str]:
        """What scoring changed, by the code of its caveat. Each completes "Fit 'x' has ..."."""
        values, found = self._ascending()[1], {}
        if count := np.count_nonzero(_crossed(values).any(axis=1)):
            found["crossing_quantiles"] = (
                f"quantiles that cross on {count:,} of {len(values):,} rows; they were sorted"
            )
        floored = _is_floored(common.numeric_outcomes(observed, "natural"), options.scale)
        if floored and (count := np.count_nonzero(values.min(axis=1) < 0)):
            found["negative_quantiles"] = (
                f"negative quantiles on {count:,} of {len(values):,} rows; they were raised to 0, "
                "since no outcome is negative"
            )
        return found

    def _ascending(self) -> tuple[FloatArray, FloatArray]:
        if (np.diff(self.levels) > 0).all():
            return self.levels, self.values
        order = np.argsort(self.levels)
        return self.levels[order], self.values.take(order, axis=1)


def _crossed(values: FloatArray) -> BoolArray:
    """Rows x gaps: where a higher level has a lower value."""
    lower, upper = values[:, :-1], values[:, 1:]
    crossed = upper < lower
    if crossed.any():
        crossed[crossed] = ~np.isclose(upper[crossed], lower[crossed], _CROSSING_TOLERANCE, 0)
    return crossed


def _uncrossed(values: FloatArray) -> FloatArray:
    """Sorting never raises the pinball loss (Chernozhukov, Fernandez-Val and Galichon 2010)."""
    crossed = _crossed(values)
    if not crossed.any():
        return values
    problem = "quantiles that cross so often that their levels must be mislabelled,"
    refuse_rows(crossed & (crossed.mean(axis=0) > _MISLABELLED), "crossing_quantiles", problem)
    return np.sort(values, axis=1)


def _is_floored(y: FloatArray, scale: Scale) -> bool:
    """Outcomes that are never negative have no quantile below 0, unlike a normal interval."""
    return scale == "log" and bool(y.min() >= 0)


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
