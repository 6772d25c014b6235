"""The challenger's gain on each row: positive where it is the better one."""

from dataclasses import dataclass, replace

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.errors import RefusalError
from scoring.metrics import METRICS
from scoring.objectives import has_row_scores, row_scores
from scoring.options import Objective
from scoring.trace import Trace
from scoring.weights import relative_weights, weighted

LEAST_GAIN_ON_IMPOSSIBLE = 10.0
# A score this bad counts as infinite, which keeps sums of squares within floating point.
LARGEST_SCORE = 1e100
_ROUNDING = 8 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Gains:
    # Each row's gain times its weight over the mean weight; -inf where it bars the challenger.
    values: FloatArray
    mean: float
    # A mean gain up to this size is the rounding of the scores, not a difference.
    resolution: float
    # Whether every row that counts has the same gain, weights and rounding aside.
    constant: bool
    # Rows whose outcome was impossible to the challenger alone, the champion alone, or both.
    barred_rows: int = 0
    champion_impossible: int = 0
    both_impossible: int = 0
    # In words, what has too few cases for a test of this objective.
    shortage: str | None = None
    # Whether they are of a classification metric, which a rare class's few rows may carry.
    of_classes: bool = False

    @property
    def negligible(self) -> bool:
        return abs(self.mean) <= self.resolution

    @property
    def identical(self) -> bool:
        return self.constant and self.negligible and not self.shortage


def with_margin(gains: Gains, margin: float, weights: FloatArray | None) -> Gains:
    """As if every row gained `margin` more. `weights` are over their mean."""
    if not margin or gains.barred_rows:
        return gains
    values = gains.values + (margin if weights is None else margin * weights)
    return replace(gains, values=values, mean=gains.mean + margin)


def has_vector(trace: Trace, objective: Objective) -> bool:
    return has_row_scores(trace, objective)


def direction(objective: Objective) -> float:
    return 1.0 if METRICS[objective].higher_is_better else -1.0


def gains_between(champion: Trace, challenger: Trace, objective: Objective) -> Gains | None:
    """None when either fit lacks the objective's pointwise vector."""
    if not (has_vector(champion, objective) and has_vector(challenger, objective)):
        return None
    metric, fits = METRICS[objective], (champion, challenger)
    shortage = metric.shortage(champion) or metric.shortage(challenger)
    if shortage and any(np.isnan(row_scores(fit, objective)[0]) for fit in fits):
        return Gains(np.zeros(len(champion)), 0.0, 0.0, constant=True, shortage=shortage)
    weights = relative_weights(champion.rows.described_as(challenger.rows))
    old, new = (_merits(trace, objective, weights) for trace in (champion, challenger))
    largest = float(np.max([old.max(), new.max(), -old.min(), -new.min()]))
    if not largest < LARGEST_SCORE:
        return _with_impossible(champion, challenger, objective, weights)
    values, resolution = new - old, _resolution(old, new, weights)
    if metric.resampled and not shortage:
        se = np.std(metric.resampled(challenger) - metric.resampled(champion), ddof=1)
        values = _widened(values, weights, float(se))
    spread = np.ptp(values if weights is None else values[weights > 0])
    # One enormous score that both fits share must not make every other gap look like rounding.
    constant = bool(spread <= _ROUNDING * largest and spread <= 1e3 * resolution)
    values = weighted(values, weights)
    return Gains(
        values,
        float(values.mean()),
        resolution,
        constant,
        shortage=shortage,
        of_classes=metric.of_classes,
    )


def _widened(values: FloatArray, weights: FloatArray | None, se: float) -> FloatArray:
    """With the same mean, and at least this standard error."""
    mean = weighted(values, weights).mean()
    own = weighted(values - mean, weights).std() / np.sqrt(len(values))
    return np.asarray(mean + (values - mean) * se / own) if 1e-12 < own < se else values


def _merits(trace: Trace, objective: Objective, weights: FloatArray | None) -> FloatArray:
    """Higher is better. A row of no weight has none, whatever its score."""
    scores = row_scores(trace, objective)
    merits = scores if direction(objective) > 0 else -scores
    return merits if weights is None else np.where(weights > 0, merits, 0)


def _with_impossible(
    champion: Trace, challenger: Trace, objective: Objective, weights: FloatArray | None
) -> Gains:
    old, new = (_merits(trace, objective, weights) for trace in (champion, challenger))
    old_lost, new_lost = (
        _impossible(champion, objective, old),
        _impossible(challenger, objective, new),
    )
    old, new = (np.where(old_lost | new_lost, 0, merits) for merits in (old, new))
    values, resolution = new - old, _resolution(old, new, weights)
    values[old_lost & ~new_lost] = max(LEAST_GAIN_ON_IMPOSSIBLE, values.max())
    values[new_lost & ~old_lost] = -np.inf
    values = weighted(values, weights)
    return Gains(
        values,
        float(values.mean()),
        resolution,
        constant=bool(np.abs(values).max() <= resolution),
        barred_rows=int(np.count_nonzero(new_lost & ~old_lost)),
        champion_impossible=int(np.count_nonzero(old_lost & ~new_lost)),
        both_impossible=int(np.count_nonzero(old_lost & new_lost)),
    )


def _resolution(old: FloatArray, new: FloatArray, weights: FloatArray | None) -> float:
    """A few ulp of the mean score, over the rows on which the fits differ at all."""
    differ = old != new
    total = sum(np.abs(weighted(merits, weights)).sum(where=differ) for merits in (old, new))
    return _ROUNDING * float(total) / max(2 * len(old), 1)


def _impossible(trace: Trace, objective: Objective, merit: FloatArray) -> BoolArray:
    unusable = ~(merit < LARGEST_SCORE)
    if unusable.any():
        raise RefusalError(
            "not_finite",
            f"Fit '{trace.name}' has a `{objective}` that is NaN or infinitely good on "
            f"{unusable.sum()} of {len(trace)} rows; look for a zero spread or a missing value.",
            trace.rows.describe(unusable),
        )
    return merit <= -LARGEST_SCORE
