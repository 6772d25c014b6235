"""The effect floor: is the gain large enough to be worth a change, or any loss small enough?"""

import math

from gate.checks.base import Finding, Objection, check
from gate.checks.multiplicity import unadjusted_level
from gate.codes import ReasonCode
from gate.pairing.margins import allowance, rows_needed, win_needs_cases
from gate.pairing.pair import Pair
from gate.pairing.significance import shifted_test
from gate.reuse.accounting import Adjustment
from gate.wording import amount, counted, gain_text, per_row
from scoring.wire import Number, Record

_MOST_ROWS = 1e15


class EffectEvidence(Record):
    delta: Number
    min_effect: Number
    # Like `min_effect`, in the objective's units.
    margin: Number = 0.0
    passed: bool


@check("Effect floor")
def check_effect(pair: Pair, adjustment: Adjustment) -> Finding:
    if pair.margin:
        return _within_margin(pair, adjustment)
    delta, floor = pair.test.delta, pair.min_effect
    evidence = EffectEvidence(delta=delta, min_effect=floor, passed=pair.reaches_min_effect)
    relation = "reaches" if evidence.passed else "is under"
    message = f"The gain of {delta:.6g}{per_row(pair.objective)} {relation} `min_effect` {floor:g}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    if not delta > 0:
        # The paired test has already said that there is no gain.
        return Finding("failed", message, evidence)
    gist = f"its gain of {gain_text(delta, pair.objective)} is under `min_effect`"
    remedy = "a larger gain is needed, or a lower floor in the policy"
    objection = Objection(ReasonCode.MIN_EFFECT, gist, remedy)
    return Finding("failed", message, evidence, objection)


def _within_margin(pair: Pair, adjustment: Adjustment) -> Finding:
    gain, needed = pair.superiority.test, rows_lacking(pair, unadjusted_level(pair, adjustment))
    passed = pair.test.delta > 0 and not needed
    evidence = EffectEvidence(delta=gain.delta, min_effect=0, margin=pair.margin, passed=passed)
    message = (
        f"The gain is {amount(gain.delta)}, and `margin` allows a loss of {amount(pair.margin)}"
    )
    if not needed:
        return Finding("passed" if passed else "failed", message, evidence)
    message += f", which losses too rare to show in {counted(_rows(pair), 'row')} could exceed"
    gist = "there are too few rows to show so small a margin"
    remedy = f"score {counted(needed, 'more row')}, or widen the margin"
    return Finding("failed", message, evidence, Objection(ReasonCode.MARGIN_TOO_FINE, gist, remedy))


def _rows(pair: Pair) -> int:
    return pair.timeline.rows if pair.timeline else len(pair.champion)


def rows_lacking(pair: Pair, level: float) -> int:
    """How many more it takes to believe a paired test that passes. Most wins need none."""
    if pair.gains is None or not pair.test.leads(level):
        return 0
    if pair.superiority.test.leads(level) and not win_needs_cases(pair.objective, pair.policy):
        return 0
    gains, margin, lead = pair.gains.values, pair.policy.margin, pair.test.delta
    needed = rows_needed(gains, lead, pair.challenger, pair.objective, level)
    if isinstance(margin, str) and not pair.superiority.test.leads(level):
        # The paired test took the champion's score, of which the margin is a share, for known.
        values = gains + allowance(margin, pair.champion, pair.objective)
        test = shifted_test(values, 0.0, pair.steps, pair.policy)
        needed = max(needed, len(gains) * ((test.delta - test.ci[0]) / lead) ** 2)
    return max(math.ceil(min(_MOST_ROWS, needed)) - _rows(pair), 0)
