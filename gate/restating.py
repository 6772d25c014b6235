"""Findings that would mislead beside the decision, restated once every check has run.

Nothing here changes a decision. A second pass changes nothing, so verdicts that an earlier release
stored can be shown through it too.
"""

import math
from typing import TypeVar

from gate.codes import CheckName, ReasonCode, Status
from gate.effect_size import relative_gain
from gate.verdict import Verdict
from gate.wording import gain_text
from scoring.metrics import METRICS

# A tie that needs this many times its steps again is not worth settling.
_HOPELESS = 10
# A few steps can show only a gain of many standard errors, but further steps soon mend that.
_MOST_SES = 4
# It is a likeness only if the interval is within this share of the score, or has no share and
# rests on this many steps.
_NARROW, _MANY_STEPS = 0.05, 100
# An interval within this share of the score leaves nothing worth settling, from this many steps on.
_NEGLIGIBLE, _ENOUGH_STEPS = 0.0025, 30
VerdictT = TypeVar("VerdictT", bound=Verdict)


def restated(verdict: VerdictT) -> VerdictT:
    checks = {each.name: each for each in verdict.checks}
    reasons, evidence = verdict.reasons, verdict.evidence
    if evidence.effect and not verdict.required_gain:
        unset = {"outcome": "unavailable", "message": "The policy sets no `min_effect`."}
        checks[CheckName.EFFECT] = checks[CheckName.EFFECT].model_copy(update=unset)
    if (power := evidence.power) and is_beyond_settling(verdict):
        # Neither the millions of steps that would settle it, nor the advice to score them.
        reach = gain_text(power.detectable_gain, verdict.objective)
        size = "too small to matter" if _is_negligible(verdict) else "far smaller than that"
        said = {
            CheckName.PAIRED: f"{checks[CheckName.PAIRED].message[:-1]}; {tie_text(verdict)}.",
            CheckName.POWER: f"These rows could show a gain of {reach} with {power.power:.0%} "
            f"power; the difference is {size}.",
        }
        reasons = tuple(
            each.model_copy(update={"message": said.get(each.check, each.message)})
            for each in reasons
        )
        told = {"message": said[CheckName.POWER]}
        checks[CheckName.POWER] = checks[CheckName.POWER].model_copy(update=told)
        endless = power.model_copy(update={"more_steps": None})
        evidence = evidence.model_copy(update={"power": endless})
    changes = {"checks": tuple(checks.values()), "reasons": reasons, "evidence": evidence}
    return verdict.model_copy(update=changes)


def is_beyond_settling(verdict: Verdict) -> bool:
    """A plain tie whose difference is too small to matter, or for further steps to show."""
    paired, power = verdict.evidence.paired, verdict.evidence.power
    if verdict.status is not Status.TIE or paired is None or power is None:
        return False
    # Under a margin, equal fits are just what more steps would show.
    if verdict.reasons[0].code is not ReasonCode.NOT_SIGNIFICANT or verdict.required_gain < 0:
        return False
    if _is_negligible(verdict):
        return True
    # The gain that can be shown falls with the root of the number of steps.
    growth = _HOPELESS * max(1, _MANY_STEPS / paired.steps)
    reach = min(power.detectable_gain, _MOST_SES * paired.se)
    return math.sqrt(growth) * abs(verdict.delta) < reach and power.detectable_gain < math.inf


def _is_negligible(verdict: Verdict) -> bool:
    paired = verdict.evidence.paired
    if paired is None or paired.steps < _ENOUGH_STEPS:
        return False
    # A policy's own floor says that gains above it matter.
    if 0 < verdict.required_gain < verdict.ci[1]:
        return False
    score, reach = abs(paired.champion_score), max(map(abs, verdict.ci))
    if verdict.objective == "log_score":
        score = min(score, 1)
    elif METRICS[verdict.objective].higher_is_better and score <= 1:
        # From 99.8% to 99.9% accuracy, half of the errors go.
        score = min(score, 1 - score)
    return math.isfinite(relative_gain(verdict, reach)) and reach <= _NEGLIGIBLE * score


def is_as_good_as_equal(verdict: Verdict) -> bool:
    paired = verdict.evidence.paired
    if paired is None or not is_beyond_settling(verdict):
        return False
    share = relative_gain(verdict, reach := max(map(abs, verdict.ci)))
    if math.isnan(share):
        return paired.steps >= _MANY_STEPS and math.isfinite(reach)
    return share <= _NARROW


def tie_text(verdict: Verdict) -> str:
    """Of a tie that is beyond settling."""
    if is_as_good_as_equal(verdict):
        return "the two are as good as equal"
    return "no difference shows, though these rows could hide one"
