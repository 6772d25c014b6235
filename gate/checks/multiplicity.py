"""Does the win survive the number of challengers in the round?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import counted, p_text
from scoring.wire import Number, Record


class MultiplicityEvidence(Record):
    method: str
    pool_size: int
    p_value: Number
    p_adjusted: Number


def unadjusted_level(pair: Pair, adjustment: Adjustment) -> float:
    """The p-value at which the adjusted one reaches the level."""
    p_value, adjusted = pair.test.p_value, adjustment.p_adjusted
    pooling = adjusted / p_value if p_value > 0 and adjusted < 1 else max(adjustment.pool_size, 1)
    return adjustment.level / pooling


@check("Multiplicity")
def check_multiplicity(pair: Pair, adjustment: Adjustment) -> Finding:
    test, policy = pair.test, pair.policy
    if not test.ran:
        return Finding("unavailable", "There is no p-value to adjust")
    method = "bonferroni" if pair.look else policy.multiplicity
    evidence = MultiplicityEvidence(
        method=method,
        pool_size=adjustment.pool_size,
        p_value=test.p_value,
        p_adjusted=adjustment.p_adjusted,
    )
    if test.delta <= 0:
        return Finding("info", "With no gain, the challenger enters the pool as p = 1", evidence)
    if adjustment.p_kept:
        message = (
            f"These predictions keep the adjusted {p_text(adjustment.p_adjusted)} of the round "
            "that first judged them on these rows"
        )
    elif adjustment.pool_size == 1:
        return Finding("info", "One comparison needs no adjustment", evidence)
    else:
        message = (
            f"Adjusted for {counted(adjustment.pool_size, 'challenger')} by "
            f"`{method}`, {p_text(test.p_value)} becomes {adjustment.p_adjusted:.3g}"
        )
    if adjustment.p_adjusted < policy.alpha:
        return Finding("passed", message, evidence)
    if test.p_value >= policy.alpha:
        return Finding("info", message, evidence)
    gist = f"its win could be the luck of many tries (adjusted {p_text(adjustment.p_adjusted)})"
    remedy = "let the trial run on" if pair.look else "confirm this challenger on fresh rows"
    objection = Objection(ReasonCode.MULTIPLICITY, gist, remedy)
    return Finding("failed", f"{message}, not under `alpha` {policy.alpha:g}", evidence, objection)
