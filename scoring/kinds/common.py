"""Checks and summaries that several kinds share."""

import numpy as np

from scoring.arrays import FloatArray
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds.base import ObservedRows
from scoring.labels import Labels
from scoring.options import Objective, Scale, ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rules.blocks import in_blocks
from scoring.rules.quantiles import HUB_LEVELS, interval_score

# Squares and sums of anything smaller stay finite.
_LARGEST = 1e100


def outcomes(observed: ObservedRows) -> Outcomes:
    if observed.y is None:
        raise RefusalError(
            "no_observations", "These predictions need observations; send a `dataset` with `y`."
        )
    return observed.y


def numeric_outcomes(observed: ObservedRows, scale: Scale) -> FloatArray:
    """On the natural scale, but checked against `scale`."""
    y = outcomes(observed)
    if isinstance(y, Labels):
        raise RefusalError(
            "bad_outcome",
            "The observations hold text, but these predictions are of numbers; "
            "mend the observations, or send `probabilities` or `labels` for classes.",
        )
    check_values(y, "y", scale)
    return y


def check_values(values: FloatArray, name: str, scale: Scale = "natural") -> None:
    lowest, highest = values.min(), values.max()
    if not -_LARGEST <= lowest <= highest <= _LARGEST:
        refuse_rows(~np.isfinite(values), "not_finite", f"NaN or infinity in `{name}`")
        refuse_rows(np.abs(values) > _LARGEST, "not_finite", f"`{name}` beyond {_LARGEST:g}")
    if scale == "log" and lowest <= -1:
        problem = f"`{name}` at or below -1, which `scale: log` cannot take the log1p of,"
        refuse_rows(values <= -1, "outside_log_scale", problem)


def check_logs(values: FloatArray, name: str) -> None:
    """-inf is a real log score: the outcome was held to be impossible."""
    refuse_rows(~(values < np.inf), "not_finite", f"NaN or +inf in `{name}`")


def wis_levels(options: ScoringOptions) -> FloatArray:
    """The levels at which to take a full forecast's quantiles: none unless WIS may be wanted."""
    if "wis" not in options.objectives and options.levels is None:
        return np.empty(0)
    return np.sort(options.levels or HUB_LEVELS)


def interval_objectives(y: FloatArray, interval: FloatArray) -> dict[Objective, FloatArray]:
    """What follows from the 5%, 50% and 95% quantiles, as far as the forecast has them."""
    lower, median, upper = interval.T
    found: dict[Objective, FloatArray] = {}
    if not np.isnan(median[0]):
        found["absolute_error"] = np.abs(median - y)
    if not np.isnan(lower[0] + upper[0]):
        found["interval_score"] = in_blocks(
            lambda block: interval_score(y[block], lower[block], upper[block]), len(y)
        )
    return found


def check_shares(values: FloatArray, name: str) -> None:
    """Rows of probabilities. The caller divides by each sum, so rounding up earns nothing."""
    check_values(values, name)
    refuse_rows(values < 0, "bad_probabilities", f"a negative probability in `{name}`")
    # Each may have been rounded to three decimals.
    tolerance = min(0.000501 * values.shape[1], 0.02)
    off = np.abs(values.sum(axis=1) - 1) > tolerance
    refuse_rows(off, "bad_probabilities", f"probabilities in `{name}` that do not sum to 1")
