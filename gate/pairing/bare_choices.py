"""A champion sent as chosen classes may be a model's `predict`, which hides its own scores."""

from dataclasses import dataclass

import numpy as np

from gate.pairing.gains import Gains
from gate.pairing.pair import Pair
from gate.pairing.significance import deciding_test
from scoring.arrays import FloatArray
from scoring.classification import FEWEST_CASES, chosen_classes, hits, ranks, ranks_two
from scoring.metrics import METRICS
from scoring.objectives import chooses_classes
from scoring.options import Objective
from scoring.rules.influence import mean_over_classes
from scoring.rules.ranking import Curve
from scoring.weights import relative_weights, unit_weights, weighted


@dataclass(frozen=True)
class UnprovenChoices:
    objective: Objective
    gain: float
    # The rows on which the champion chooses any but its commonest class, if they are too few.
    few_flags: int | None


def unproven_choices(pair: Pair, level: float) -> UnprovenChoices | None:
    """Where scores are held against chosen classes, and do not also win as choices."""
    champion, challenger = pair.fits
    if METRICS[pair.objective].of_decisions:
        return None
    if not (chooses_classes(champion) and ranks(challenger)) or chooses_classes(challenger):
        return None
    old, weights = hits(champion), unit_weights(champion.rows)
    scores, actual = challenger.scores.class_scores, challenger.scores.actual
    assert scores is not None
    assert actual is not None
    if ranks_two(challenger):
        # The champion's threshold is unknown, so the challenger's is set to flag as much.
        flagged = float(weights @ np.where(actual == 1, old, 1 - old))
        flags = _highest(Curve.of(scores[:, 1], actual == 1, weights), flagged)
        change = np.where(actual == 1, flags, 1 - flags) - old
    else:
        change = hits(challenger) - old
    chosen = chosen_classes(champion)[weights > 0]
    others = len(chosen) - int(np.unique(chosen, return_counts=True)[1].max())
    # The very same choices are the champion's own model, which now brings its scores.
    if others >= FEWEST_CASES and not weights @ (change != 0):
        return None
    gains = {"balanced_accuracy": mean_over_classes(change, actual, weights)}
    if not ranks_two(challenger):
        # Class weights trade one of these for the other, with no better model.
        gains["accuracy"] = change
    for objective, own in gains.items():
        values = weighted(own, relative_weights(champion.rows))
        if not _wins(values, pair, level):
            few = others if others < FEWEST_CASES else None
            return UnprovenChoices(objective, round(float(values.mean()), 9), few)
    return None


def _wins(values: FloatArray, pair: Pair, level: float) -> bool:
    gains = Gains(values, float(values.mean()), 1e-12, not np.ptp(values), of_classes=True)
    tests = (deciding_test(gains, each.steps, pair.policy) for each in pair.groupings)
    return all(each.leads(level) for each in tests)


def _highest(curve: Curve, mass: float) -> FloatArray:
    """1 on that weight of the highest scores, and 0 below. Rows that tie at the cut share it."""
    tied = np.diff(curve.flagged, prepend=0)
    shares = (mass - (curve.flagged - tied)) / np.where(tied > 0, tied, 1)
    # The sums' rounding must not make equal choices differ.
    return np.asarray(shares.clip(0, 1).round(6)[curve.rank])
