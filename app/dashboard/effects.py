"""How large a gain is, in terms that need no statistics."""

import math
from dataclasses import dataclass

from app.dashboard.wording import number, percent, score_name
from gate import Policy, Verdict
from gate.effect_size import relative_gain
from gate.policy import share_of
from scoring.metrics import METRICS


@dataclass(frozen=True)
class Effect:
    # Such as "34%", and what completes it: "lower absolute error".
    figure: str
    meaning: str
    # The interval in the figure's own terms, where it is relative: "27% to 49% lower".
    relative_range: str = ""

    def __str__(self) -> str:
        return f"{self.figure} {self.meaning}"


def effect_of(verdict: Verdict, policy: Policy) -> Effect:
    """The policy is the one that the verdict was judged under."""
    delta, name = verdict.delta, score_name(verdict.objective, policy)
    if delta == 0 or math.isnan(delta):
        return Effect("No difference", f"in {name}")
    if math.isinf(delta):
        return Effect(f"Infinitely {'better' if delta > 0 else 'worse'}", f"in {name}")
    share, low, high = (relative_gain(verdict, gain) for gain in (delta, *verdict.ci))
    if math.isnan(share):
        mean = "" if METRICS[verdict.objective].of_whole_sample else "mean "
        return Effect(number(abs(delta)), f"{'better' if delta > 0 else 'worse'} in {mean}{name}")
    if verdict.objective == "log_score":
        name = "probability on what happened, per row"
    better, worse = _directions(verdict)
    meaning = f"{better if delta > 0 else worse} {name}"
    return Effect(percent(abs(share)), meaning, _range(low, high, better, worse))


def required_effect(verdict: Verdict) -> str:
    """The floor or the margin in the terms of the effect, such as "5% lower"; empty without any."""
    share = relative_gain(verdict, verdict.required_gain)
    if math.isnan(share) or math.isnan(relative_gain(verdict, verdict.delta)):
        return ""
    better, worse = _directions(verdict)
    return f"{percent(abs(share))} {better if share > 0 else worse}"


def floor_origin(verdict: Verdict, policy: Policy) -> str:
    """Why a floor that was set as a percentage is another one on the page, if it is."""
    floor = policy.min_effect
    if verdict.objective != "log_score" or not isinstance(floor, str):
        return ""
    if math.isclose(verdict.required_gain, math.log1p(share_of(floor))):
        return ""
    return (
        f"The policy's `min_effect` of {floor} is of the champion's mean log score, "
        "not of the probability."
    )


def _directions(verdict: Verdict) -> tuple[str, str]:
    """The words for better and for worse."""
    if verdict.objective == "log_score":
        return "more", "less"
    return (
        ("higher", "lower") if METRICS[verdict.objective].higher_is_better else ("lower", "higher")
    )


def _range(low: float, high: float, better: str, worse: str) -> str:
    """In words, since a plus sign beside "lower error" reads both ways."""
    if not low < high or math.isinf(high):
        return ""
    # A score that cannot be negative falls by 100% at most, whatever the interval's arithmetic.
    if better == "lower" and high >= 1:
        if low < 0:
            return f"{percent(-low)} higher to far lower"
        return f"at least {percent(low)} lower"
    if worse == "lower" and low <= -1:
        if high > 0:
            return f"far lower to {percent(high)} higher"
        return f"at least {percent(-high)} lower"
    if low >= 0:
        return f"{percent(low)} to {percent(high)} {better}"
    if high <= 0:
        return f"{percent(abs(high))} to {percent(-low)} {worse}"
    return f"{percent(-low)} {worse} to {percent(high)} {better}"
