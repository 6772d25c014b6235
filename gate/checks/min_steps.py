"""Were there enough steps for a test to be believed?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import counted
from scoring.wire import Record


class MinStepsEvidence(Record):
    steps: int
    min_steps: int
    passed: bool


@check("Enough steps")
def check_min_steps(pair: Pair, _: Adjustment) -> Finding:
    if pair.gains is None:
        return Finding("unavailable", "A mean alone has no steps to count")
    steps, least = pair.test.steps, pair.policy.min_steps
    evidence = MinStepsEvidence(steps=steps, min_steps=least, passed=steps >= least)
    rows = len(pair.champion)
    grouped = f" ({rows:,} rows, summed by {pair.steps.unit})" if rows > steps else ""
    message = f"The round has {counted(steps, 'step')}{grouped}, and `min_steps` is {least:,}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    gist = f"it was scored on {counted(steps, 'step')}, and `min_steps` is {least:,}"
    objection = Objection(ReasonCode.MIN_STEPS, gist, f"score at least {least - steps:,} more")
    return Finding("failed", message, evidence, objection)
