"""The ELPD band: does the challenger also lead by two standard errors of LOO or WAIC?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.significance import total_se
from gate.reuse.accounting import Adjustment
from gate.wording import amount
from scoring.wire import Number, Record


class ElpdEvidence(Record):
    # Summed over rows; positive favours the challenger.
    elpd_diff: Number
    se: Number
    passed: bool


@check("ELPD band")
def check_elpd(pair: Pair, _: Adjustment) -> Finding:
    old, new = pair.champion.elpd_pointwise, pair.challenger.elpd_pointwise
    if old is None or new is None or min(len(old), len(new)) < 2:
        return Finding("unavailable", "It runs when both fits carry `elpd_pointwise`")
    differences = pair.steps.weighted(new - old)
    total = float(differences.sum())
    se = total_se(differences, pair.steps, pair.policy)[0]
    # Under a margin no lead is asked for, so only a clear loss counts.
    passed = total >= -2 * se if pair.margin else total > 0 and total >= 2 * se
    evidence = ElpdEvidence(elpd_diff=total, se=se, passed=passed)
    message = f"The ELPD difference is {amount(total)} with SE {amount(se)}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    gist = f"its ELPD {'is behind' if pair.margin else 'does not lead'} by two standard errors"
    message += ", a loss of over 2 SE" if pair.margin else ", short of a lead of 2 SE"
    remedy = "fit on more data, or improve the model"
    objection = Objection(ReasonCode.ELPD_BAND, gist, remedy)
    return Finding("failed", message, evidence, objection)
