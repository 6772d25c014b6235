"""Are a classifier's probabilities as honest as the champion's?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from gate.pairing.pair import Pair
from gate.pairing.significance import shifted_test
from gate.stats.recalibration import recalibration_gains
from gate.wording import amount, counted
from scoring.arrays import BoolArray, FloatArray
from scoring.classes import find
from scoring.trace import Scores
from scoring.weights import relative_weights, weighted, weighted_mean
from scoring.wire import Number, Record

# The least tolerance, in nats, over the outcome's variance. It lets pass 50% said where 58%
# occur, and 1.5% where 2.1% do.
_LEAST_TOLERANCE = 0.06
_FALSE_ALARMS = 0.05


class ClassCalibrationEvidence(Record):
    """Of the class on which the challenger comes off worst."""

    # Null for whichever class a fit holds likeliest.
    of_class: str | None
    # The mean probability that each fit gave it, and the share of rows on which it occurred.
    champion_predicted: Number
    champion_observed: Number
    challenger_predicted: Number
    challenger_observed: Number
    # The log score per row that each fit loses to bias and overconfidence.
    champion_error: Number
    challenger_error: Number
    excess: Number
    tolerance: Number
    passed: bool


@dataclass(frozen=True, eq=False)
class _Claim:
    """One fit's probability of an event on each row, and whether it happened."""

    said: FloatArray
    happened: BoolArray


def compare_classifiers(pair: Pair) -> ClassCalibrationEvidence:
    old, new = (fit.scores for fit in pair.fits)
    events = _shared_classes(old, new)
    count = len(events) + (len(events) != 1)
    olds = _of_classes(old, [theirs for _, theirs, _ in events])
    news = _of_classes(new, [ours for _, _, ours in events])
    found = [
        _compare(pair, name, theirs, ours, count)
        for (name, _, _), theirs, ours in zip(events, olds, news, strict=True)
    ]
    if len(events) != 1:
        found.append(_compare(pair, None, _of_first_choice(old), _of_first_choice(new), count))
    return max(found, key=lambda each: each.excess / max(each.tolerance, 1e-12))


def _shared_classes(old: Scores, new: Scores) -> list[tuple[str, int, int]]:
    """Each with its column in both fits. Of two classes, the rarer says all there is to say."""
    if old.class_scores is None or new.class_scores is None or new.actual is None:
        return []
    places, cases = find(new.classes, old.classes), np.bincount(new.actual, None, len(new.classes))
    ours = [column for column in range(len(places)) if places[column] >= 0]
    if len(old.classes) == len(new.classes) == 2:
        ours = sorted(ours, key=lambda column: (cases[column], -column))[:1]
    return [(new.classes[column], int(places[column]), column) for column in ours]


def _of_classes(scores: Scores, columns: list[int]) -> Iterator[_Claim]:
    if (sent := scores.class_scores) is None:
        return
    totals = sent @ np.ones(sent.shape[1])
    for column in columns:
        yield _Claim(sent[:, column] / totals, np.asarray(scores.actual == column))


def _of_first_choice(scores: Scores) -> _Claim:
    return _Claim(scores.details["confidence"], scores.objectives["accuracy"] == 1)


def _compare(
    pair: Pair, name: str | None, old: _Claim, new: _Claim, events: int
) -> ClassCalibrationEvidence:
    rows = pair.champion.rows
    weights = relative_weights(rows)
    rates, gains = [], []
    for claim in (old, new):
        said, seen = (
            weighted_mean(each.astype(np.float64), rows) for each in (claim.said, claim.happened)
        )
        rates.append((said, seen))
        # A first choice that is right more often than it claims is cautious, not biased.
        cautious = name is None and said <= seen
        own = np.zeros(len(rows))
        if not cautious:
            # Among several classes, overconfidence is for the first choice to show.
            soften = name is None or events == 1
            own = recalibration_gains(claim.said, claim.happened, weights, soften)
        gains.append(weighted(own, weights))
    base, error = (max(float(each.mean()), 0.0) for each in gains)
    tolerance = pair.policy.calib_tol
    if tolerance == "auto":
        rate = 0.5 if name is None else max(rates[1][1], 1 / (len(rows) + 1))
        tolerance = _LEAST_TOLERANCE * rate * (1 - min(rate, 1 - 1 / (len(rows) + 1)))
        if error > base:
            tolerance = max(tolerance, _chance_excess(pair, gains, (base, error), events))
    return ClassCalibrationEvidence(
        of_class=name,
        champion_predicted=rates[0][0],
        champion_observed=rates[0][1],
        challenger_predicted=rates[1][0],
        challenger_observed=rates[1][1],
        champion_error=base,
        challenger_error=error,
        excess=error - base,
        tolerance=tolerance,
        passed=error - base <= tolerance + 1e-12,
    )


def _chance_excess(
    pair: Pair, gains: list[FloatArray], errors: tuple[float, float], events: int
) -> float:
    """What chance gives one of these events, one time in twenty.

    The errors are compared by their roots, whose variance does not vanish as the error does.
    """
    old, new = (
        (each - each.mean()) / (2 * math.sqrt(error)) if error > 1e-12 else np.zeros(len(each))
        for each, error in zip(gains, errors, strict=True)
    )
    if (weights := relative_weights(pair.champion.rows)) is not None:
        # The gains are weighted, so a row's share of the mean goes with its weight.
        new = new - (weights - 1) * (math.sqrt(errors[1]) - math.sqrt(errors[0])) / 2
    test = shifted_test(new - old, 0.0, pair.steps, pair.policy)
    if not test.se > 0:
        return 0.0
    reach = float(stdtrit(test.df, 1 - _FALSE_ALARMS / events)) * test.se
    return (math.sqrt(errors[0]) + reach) ** 2 - errors[0]


def rates_text(evidence: ClassCalibrationEvidence) -> str:
    said, seen = _percent(evidence.challenger_predicted), _percent(evidence.challenger_observed)
    if evidence.of_class is None:
        return f"it is {said} sure of its first choice, which is right {seen} of the time"
    return f"it predicts the class '{evidence.of_class[:40]}' on {said} of rows, where {seen} occur"


def class_remedy(evidence: ClassCalibrationEvidence, challenger: Scores) -> str:
    said, seen = evidence.challenger_predicted, evidence.challenger_observed
    how = "recalibrate it on held-out rows, as by Platt or temperature scaling"
    # What the wrong rate alone would cost a constant forecast.
    of_bias = (said - seen) ** 2 / max((said + seen) * (1 - (said + seen) / 2), 1e-300)
    if evidence.of_class is None or of_bias < evidence.challenger_error / 3:
        ruled_out = int(np.isneginf(challenger.objectives["log_score"]).sum())
        if ruled_out:
            rows = counted(ruled_out, "row")
            return f"it is overconfident: it gave 0 to the class that occurred on {rows}, so {how}"
        return f"it is overconfident: its probabilities lie too near 0 and 1, so {how}"
    side = "low" if said < seen else "high"
    return f"its probabilities of that class are too {side}, so {how}"


def _percent(share: float) -> str:
    return f"{amount(100 * share)}%"
