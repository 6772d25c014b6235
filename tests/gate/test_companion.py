import numpy as np
import pytest
from scipy.special import expit

from scoring.kinds import Point, PredictedLabels
from tests.support.judged import codes, observed_on, verdict


def labels_as_numbers(rng):
    y = rng.integers(0, 10, 600)
    far, near = (y + 5) % 10, np.where(y < 9, y + 1, 8)
    old, new = (np.where(rng.random(600) < hit, y, miss) for hit, miss in ((0.8, far), (0.6, near)))
    return y, Point(values=old), Point(values=new)


def constant_classifier(rng):
    odds = rng.normal(size=1000)
    y = rng.random(1000) < expit(odds - 3)
    return y, Point(values=expit(odds)), Point(values=np.full(1000, 0.07))


def all_zero_forecast(rng):
    return rng.poisson(0.35, 400), Point(values=np.full(400, 0.35)), Point(values=np.zeros(400))


def majority_label(rng):
    y = np.where(rng.random(600) < 0.1, "fraud", "fine")
    old = np.where(rng.random(600) < 0.8, y, np.where(y == "fine", "fraud", "fine"))
    return y, PredictedLabels(values=old), PredictedLabels(values=["fine"] * 600)


@pytest.mark.parametrize(
    ("case", "companion"),
    [
        (labels_as_numbers, "accuracy"),
        (constant_classifier, "auc"),
        (all_zero_forecast, "squared_error"),
        (majority_label, "balanced_accuracy"),
    ],
)
def test_a_win_on_a_default_objective_must_not_lose_on_its_companion(case, companion):
    y, old, new = case(np.random.default_rng(0))
    fits = observed_on("old", old, y), observed_on("new", new, y)
    guessed = verdict(*fits)
    assert (guessed.status, codes(guessed.reasons)) == ("review", ["companion_worse"])
    assert f"worse in `{companion}`" in guessed.reasons[0].message
    named = verdict(*fits, objective=guessed.objective)
    assert named.promote
    assert "companion_worse" in codes(named.caveats)
    assert verdict(*fits, objective=companion).status == "worse"
    assert verdict(*fits, guard_objectives={companion: 1}).promote


def test_a_true_winner_passes_its_companion():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    fits = [observed_on(f"sd{sd}", Point(values=rng.normal(y, sd)), y) for sd in (1, 0.5)]
    result = verdict(*fits)
    assert result.promote
    assert result.evidence.companion.companions[0].delta > 0
