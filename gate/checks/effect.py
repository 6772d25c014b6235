"""The effect floor: is the gain large enough to be worth a change?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import amount
from scoring.wire import Number, Record


class EffectEvidence(Record):
    delta: Number
    min_effect: Number
    passed: bool


@check("Effect floor")
def check_effect(pair: Pair, _: Adjustment) -> Finding:
    delta, floor = pair.test.delta, pair.policy.min_effect
    evidence = EffectEvidence(delta=delta, min_effect=floor, passed=pair.reaches_min_effect)
    relation = "reaches" if evidence.passed else "is under"
    message = f"The gain of {delta:.6g} per row {relation} `min_effect` {floor:g}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    if not delta > 0:
        # The paired test has already said that there is no gain.
        return Finding("failed", message, evidence)
    gist = f"its gain of {amount(delta)} per row is under `min_effect`"
    remedy = "a larger gain is needed, or a lower floor in the policy"
    objection = Objection(ReasonCode.MIN_EFFECT, gist, remedy)
    return Finding("failed", message, evidence, objection)
