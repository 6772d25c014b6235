"""A champion sent as chosen classes may be a model's `predict`, which hides its own scores."""

import numpy as np

from gate.pairing.pair import Pair
from gate.pairing.significance import PairedTest, shifted_test
from scoring.arrays import FloatArray
from scoring.classification import FEWEST_CASES, hits, ranks, ranks_two
from scoring.metrics import METRICS
from scoring.objectives import chooses_classes
from scoring.options import Objective
from scoring.rules.influence import mean_over_classes
from scoring.weights import relative_weights, unit_weights, weighted

# Like the metrics `of_choices`, these give no credit for a score as such.
_OF_DECISIONS = ("accuracy", "decision_regret")


def choices_alone(pair: Pair) -> tuple[Objective, PairedTest] | None:
    """The test of the gain plus the margin, when the challenger may only choose classes too.

    None unless its scores are held against a champion's chosen classes, and choose otherwise.
    """
    champion, challenger = pair.fits
    if METRICS[pair.objective].of_choices or pair.objective in _OF_DECISIONS:
        return None
    if not (chooses_classes(champion) and ranks(challenger)) or chooses_classes(challenger):
        return None
    old, weights = hits(champion), unit_weights(champion.rows)
    scores, actual = challenger.scores.class_scores, challenger.scores.actual
    assert scores is not None
    assert actual is not None
    if ranks_two(challenger):
        # The champion's threshold is unknown, so the challenger's is set to flag as much.
        flagged = np.where(actual == 1, old, 1 - old)
        flags = _highest(scores[:, 1], float(weights @ flagged), weights)
        new = np.where(actual == 1, flags, 1 - flags)
        objective, gains = "balanced_accuracy", mean_over_classes(new - old, actual, weights)
        is_telling = min(flagged.sum(), len(flagged) - flagged.sum()) >= FEWEST_CASES
    else:
        new = hits(challenger)
        objective, gains, is_telling = "accuracy", new - old, True
    # The very same choices are the champion's own model, which now brings its scores.
    if is_telling and not weights @ (new != old):
        return None
    gains = weighted(gains, relative_weights(champion.rows))
    return objective, shifted_test(gains, pair.margin, pair.steps, pair.policy)


def _highest(scores: FloatArray, mass: float, weights: FloatArray) -> FloatArray:
    """1 on that weight of the highest scores, and 0 below. Rows that tie at the cut share it."""
    _, places = np.unique(-scores, return_inverse=True)
    tied = np.bincount(places, weights)
    shares = (mass - (tied.cumsum() - tied)) / np.where(tied > 0, tied, 1)
    # The sums' rounding must not make equal choices differ.
    return np.asarray(shares.clip(0, 1).round(6)[places])
