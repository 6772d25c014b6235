"""Could the difference be the Monte Carlo noise of a stochastic filter?"""

import math

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import amount
from scoring.wire import Number, Record


class FilterNoiseEvidence(Record):
    delta_elpd: Number
    # Of the difference: the root sum of squares of the two fits' own.
    mc_se: Number
    passed: bool


@check("Filter noise")
def check_filter_noise(pair: Pair, _: Adjustment) -> Finding:
    if pair.objective != "log_score" or pair.gains is None or math.isnan(pair.mc_se):
        return Finding("unavailable", "It runs on log scores that come with their filter noise")
    total = (pair.gains.mean + pair.margin) * len(pair.gains.values)
    passed = abs(total) >= 2 * pair.mc_se
    evidence = FilterNoiseEvidence(delta_elpd=total, mc_se=pair.mc_se, passed=passed)
    message = f"The elpd differs by {amount(total)}, with Monte Carlo SE {amount(pair.mc_se)}"
    if passed:
        return Finding("passed", message, evidence)
    gist = "the difference is within the filter's noise"
    remedy = "run more particles or replicates"
    objection = Objection(ReasonCode.FILTER_NOISE, gist, remedy)
    return Finding("failed", f"{message}, which is within 2 SE of no gain", evidence, objection)
