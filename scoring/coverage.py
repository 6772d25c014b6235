"""How often a fit's intervals hold the outcome, at levels that it really has."""

import math
from dataclasses import dataclass

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.objectives import is_classifier
from scoring.trace import Trace
from scoring.weights import weighted_share


@dataclass(frozen=True)
class Band:
    """The interval between two quantile levels."""

    lower: float
    upper: float

    @property
    def level(self) -> float:
        return round(self.upper - self.lower, 6)

    @property
    def name(self) -> str:
        return f"{100 * self.level:g}% intervals"

    def holds(self, pit: FloatArray) -> BoolArray:
        return (pit >= self.lower) & (pit <= self.upper)

    def coverage(self, trace: Trace) -> float:
        pit = trace.scores.pit
        return math.nan if pit is None else weighted_share(self.holds(pit), trace.rows)


CENTRAL_90 = Band(0.05, 0.95)


def shared_band(*fits: Trace) -> Band | None:
    """The nearest to the central 90% that all of them have. A classifier has no intervals."""
    if any(map(is_classifier, fits)):
        return None
    sent = [set(np.round(fit.scores.levels or (), 6)) for fit in fits if fit.kind == "quantiles"]
    if not sent:
        return CENTRAL_90
    levels = sorted(map(float, set.intersection(*sent)))
    central = [Band(q, round(1 - q, 6)) for q in levels if q < 0.5 and round(1 - q, 6) in levels]
    widest = Band(levels[0], levels[-1]) if len(levels) > 1 else None
    return min(central, key=lambda band: abs(band.level - CENTRAL_90.level), default=widest)


def coverage_90(trace: Trace) -> float:
    """NaN unless the fit has 90% intervals."""
    return CENTRAL_90.coverage(trace) if shared_band(trace) == CENTRAL_90 else math.nan
