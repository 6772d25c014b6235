"""A gain as a share of the champion's score."""

import math

from gate.verdict import Verdict

# Past this many nats, a ratio of probabilities is too large to mean anything to a reader.
_LARGEST_LOG_RATIO = 7


def has_true_zero(verdict: Verdict) -> bool:
    """Whether a share of the champion's score means anything."""
    paired = verdict.evidence.paired
    if paired is None or verdict.objective == "log_score":
        return False
    return 0 < paired.champion_score < math.inf and paired.challenger_score >= 0


def relative_gain(verdict: Verdict, gain: float) -> float:
    """For log scores, a share of the geometric mean probability. NaN where there is no share."""
    paired = verdict.evidence.paired
    if paired is None or paired.champion_impossible or not math.isfinite(gain):
        return math.nan
    if verdict.objective == "log_score":
        return math.expm1(gain) if abs(gain) < _LARGEST_LOG_RATIO else math.nan
    return gain / paired.champion_score if has_true_zero(verdict) else math.nan
