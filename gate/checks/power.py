"""What a tie means: the gain that these rows could show, and how many more would settle it."""

import math

import numpy as np
from scipy import special

from gate.checks.base import Finding, check
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.stats.diebold_mariano import critical_t, needed_t
from gate.stats.sequential import boundary_t, sequential_terms
from gate.stats.variance import cosine_terms, short_series_share
from gate.wording import amount, counted, gain_text
from scoring.wire import Number, Record

TARGET_POWER = 0.8
# Half of all runs have crossed the boundary at some look by the time that a third lie beyond it.
_POWER_AT_TYPICAL_WAIT = 1 / 3
_MOST_STEPS = 10**12


class PowerEvidence(Record):
    power: float
    # The smallest true gain per row that the test finds that often, at the verdict's level.
    detectable_gain: Number
    # For a positive gain that fell short: the further steps that would show a true gain that size.
    # Under `sequential`: the typical wait until a gain or a loss of that size is decided.
    more_steps: int | None


@check("Power")
def check_power(pair: Pair, adjustment: Adjustment) -> Finding:
    test = pair.test
    if math.isnan(test.se):
        return Finding("unavailable", "It needs the standard error of a paired test")
    sequential = pair.policy.test == "sequential"
    level = adjustment.level / (pair.look.rivals if pair.look else 1)
    evidence = PowerEvidence(
        power=TARGET_POWER,
        detectable_gain=_detectable(pair, test.steps, level),
        more_steps=(_steps_to_decision if sequential else _more_steps)(pair, adjustment),
    )
    message = (
        f"These rows could show a gain of {gain_text(evidence.detectable_gain, pair.objective)} "
        f"with {TARGET_POWER:.0%} power"
    )
    if math.isinf(evidence.detectable_gain):
        message = "These steps are too few to show any gain"
    if evidence.more_steps is not None:
        more = counted(evidence.more_steps, "more step")
        more += f" by `{pair.steps.column}`" if pair.steps.column else ""
        bound = "about" if test.steps + evidence.more_steps < _MOST_STEPS else "not even"
        message += f", and {bound} {more} would settle one of {amount(test.delta)}"
    message += ", counted from the margin" if pair.margin else ""
    return Finding("info", message, evidence)


def _detectable(
    pair: Pair, size: int, level: float, power: float = TARGET_POWER, *, of_loss: bool = False
) -> float:
    """The gain, or the loss, that `size` steps like these would show with that power."""
    test = pair.test
    df = size - 1
    if test.series and pair.policy.test == "auto":
        df, level = cosine_terms(size), level * short_series_share(test.lag1_autocorr, size)
    critical = float(critical_t(df, level))
    if pair.policy.test == "sequential":
        df = sequential_terms(size) if test.series else df
        if math.isinf(critical := boundary_t(size, test.series, level)):
            return math.inf
    shrink = math.sqrt(test.steps / size)
    skew = min(-test.skew if of_loss else test.skew, 0) * shrink
    bar = float(needed_t(np.array(critical), np.array(skew)))
    # The bar moves too: the SE is an estimate, and a large loss raises it as it lowers the mean.
    spread = math.sqrt(1 + bar**2 / df) * (1 - skew * bar / 2)
    return test.se * shrink * (bar + spread * float(special.stdtrit(df, power)))


def _more_steps(pair: Pair, adjustment: Adjustment) -> int | None:
    test, policy = pair.test, pair.policy
    if test.delta <= 0 or not pair.reaches_min_effect:
        return None
    short = policy.min_steps - pair.fewest_steps.effective_count
    if adjustment.p_adjusted < adjustment.level * test.level_share:
        return short if short > 0 else None
    # Either the new steps join these, or they are a fresh holdout with the full level.
    joined = _steps_needed(pair, adjustment.level) - test.steps
    least = 2 if pair.steps.unit in ("seed", "origin") else policy.min_steps
    fresh = max(_steps_needed(pair, policy.alpha), least)
    return max(min(joined, fresh), short) if joined > 0 else fresh


def _steps_to_decision(pair: Pair, adjustment: Adjustment) -> int | None:
    test, policy = pair.test, pair.policy
    short = policy.min_steps - pair.fewest_steps.effective_count
    if test.delta < 0 and test.p_value >= policy.alpha:
        return max(_typical_wait(pair, policy.alpha), short)
    if test.delta <= 0 or not pair.reaches_min_effect:
        return None
    if adjustment.p_adjusted < adjustment.level:
        return short if short > 0 else None
    return max(_typical_wait(pair, adjustment.level / adjustment.pool_size), short)


def _typical_wait(pair: Pair, level: float) -> int:
    """The steps so far have not crossed, so chance can only shorten the part that is left."""
    steps = pair.test.steps
    with_luck = _steps_needed(pair, level, _POWER_AT_TYPICAL_WAIT) - steps
    at_this_pace = _steps_needed(pair, level, power=0.5) - steps
    return max(with_luck, math.ceil(at_this_pace / 2), 1)


def _steps_needed(pair: Pair, level: float, power: float = TARGET_POWER) -> int:
    """The fewest steps at which the observed gain is detectable, by bisection."""
    low, high, delta = 1, _MOST_STEPS, pair.test.delta
    while high - low > 1:
        size = max(low + 1, math.isqrt(low * high))
        enough = _detectable(pair, size, level, power, of_loss=delta < 0) <= abs(delta)
        low, high = (low, size) if enough else (size, high)
    return high
