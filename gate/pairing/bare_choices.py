"""A champion sent as chosen classes may be a model's `predict`, which hides how well it ranks."""

import numpy as np

from gate.pairing.pair import Pair
from gate.pairing.significance import PairedTest, shifted_test
from scoring.arrays import FloatArray
from scoring.classes import find
from scoring.classification import ranks_two
from scoring.metrics import METRICS
from scoring.objectives import chooses_classes
from scoring.rules.influence import mean_over_classes
from scoring.weights import relative_weights, unit_weights, weighted


def on_as_many_choices(pair: Pair) -> PairedTest | None:
    """Of balanced accuracy plus the margin, when the challenger flags as much as the champion.

    None unless a ranking by scores is held against a champion's chosen classes.
    """
    metric, old, new = METRICS[pair.objective], pair.champion.scores, pair.challenger.scores
    by_ranking = metric.of_classes and not metric.of_choices and all(map(ranks_two, pair.fits))
    if not (by_ranking and chooses_classes(pair.champion)) or chooses_classes(pair.challenger):
        return None
    assert old.class_scores is not None
    assert new.class_scores is not None
    assert old.actual is not None
    weights, theirs = unit_weights(pair.champion.rows), old.class_scores[:, 1]
    own = new.class_scores[:, find(old.classes, new.classes)[1]]
    before, after = (
        mean_over_classes(np.where(old.actual == 1, flags, 1 - flags), old.actual, weights)
        for flags in (theirs, _highest(own, float(weights @ theirs), weights))
    )
    gains = weighted(after - before, relative_weights(pair.champion.rows))
    return shifted_test(gains, pair.margin, pair.steps, pair.policy)


def _highest(scores: FloatArray, mass: float, weights: FloatArray) -> FloatArray:
    """1 on that weight of the highest scores, and 0 below. Rows that tie at the cut share it."""
    _, places = np.unique(-scores, return_inverse=True)
    tied = np.bincount(places, weights)
    shares = (mass - (tied.cumsum() - tied)) / np.where(tied > 0, tied, 1)
    # The sums' rounding must not make equal choices differ.
    return np.asarray(shares.clip(0, 1).round(6)[places])
