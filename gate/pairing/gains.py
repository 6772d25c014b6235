"""The challenger's gain on each row: positive where it is the better one."""

from dataclasses import dataclass

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.errors import RefusalError
from scoring.options import HIGHER_IS_BETTER, Objective
from scoring.trace import Trace

LEAST_GAIN_ON_IMPOSSIBLE = 10.0
# A score this bad counts as infinite, which keeps sums of squares within floating point.
LARGEST_SCORE = 1e100
_ROUNDING = 8 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Gains:
    # -inf on the rows that bar the challenger.
    values: FloatArray
    mean: float
    # A mean gain up to this size is the rounding of the scores, not a difference.
    resolution: float
    # Whether every row has the same gain, rounding aside.
    constant: bool
    # Rows whose outcome was impossible to the challenger alone, the champion alone, or both.
    barred_rows: int = 0
    champion_impossible: int = 0
    both_impossible: int = 0

    @property
    def negligible(self) -> bool:
        return abs(self.mean) <= self.resolution

    @property
    def identical(self) -> bool:
        return self.constant and self.negligible


def has_vector(trace: Trace, objective: Objective) -> bool:
    return objective in trace.scores.objectives


def direction(objective: Objective) -> float:
    return 1.0 if objective in HIGHER_IS_BETTER else -1.0


def gains_between(champion: Trace, challenger: Trace, objective: Objective) -> Gains | None:
    """None when either fit lacks the objective's pointwise vector."""
    if not (has_vector(champion, objective) and has_vector(challenger, objective)):
        return None
    old, new = (trace.scores.objectives[objective] for trace in (champion, challenger))
    sign = direction(objective)
    largest = float(np.max([old.max(), new.max(), -old.min(), -new.min()]))
    if largest < LARGEST_SCORE:
        values = new - old if sign > 0 else old - new
        constant = bool(np.ptp(values) <= _ROUNDING * largest)
        resolution = _resolution(old, new)
        # One enormous score that both fits share must not make every other gap look like rounding.
        constant = constant and bool(np.ptp(values) <= 1e3 * resolution)
        return Gains(values, float(values.mean()), resolution, constant)
    old_lost, new_lost = _impossible(champion, objective), _impossible(challenger, objective)
    finite = ~(old_lost | new_lost)
    values = np.zeros(len(old))
    values[finite] = sign * (new[finite] - old[finite])
    values[old_lost & ~new_lost] = max(LEAST_GAIN_ON_IMPOSSIBLE, values.max())
    values[new_lost & ~old_lost] = -np.inf
    resolution = _resolution(old[finite], new[finite])
    return Gains(
        values,
        float(values.mean()),
        resolution,
        constant=bool(np.abs(values).max() <= resolution),
        barred_rows=int(np.count_nonzero(new_lost & ~old_lost)),
        champion_impossible=int(np.count_nonzero(old_lost & ~new_lost)),
        both_impossible=int(np.count_nonzero(old_lost & new_lost)),
    )


def _resolution(old: FloatArray, new: FloatArray) -> float:
    """A few ulp of the mean score, over the rows on which the fits differ at all."""
    differ = old != new
    total = np.abs(old).sum(where=differ) + np.abs(new).sum(where=differ)
    return _ROUNDING * float(total) / max(2 * len(old), 1)


def _impossible(trace: Trace, objective: Objective) -> BoolArray:
    merit = direction(objective) * trace.scores.objectives[objective]
    unusable = ~(merit < LARGEST_SCORE)
    if unusable.any():
        raise RefusalError(
            "not_finite",
            f"Fit '{trace.name}' has a `{objective}` that is NaN or infinitely good on "
            f"{unusable.sum()} of {len(trace)} rows; look for a zero spread or a missing value.",
            trace.rows.describe(unusable),
        )
    return merit <= -LARGEST_SCORE
