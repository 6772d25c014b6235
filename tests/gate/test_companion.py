import numpy as np
import pytest
from scipy.special import expit

from scoring.kinds import Point, PredictedLabels, Probabilities
from tests.support.judged import codes, observed_on, verdict


def labels_as_numbers(rng):
    y = rng.integers(0, 10, 600)
    far, near = (y + 5) % 10, np.where(y < 9, y + 1, 8)
    old, new = (np.where(rng.random(600) < hit, y, miss) for hit, miss in ((0.8, far), (0.6, near)))
    return y, Point(values=old), Point(values=new)


def many_labels_as_numbers(rng):
    y = rng.integers(0, 1000, 2000)
    misses = (0.8, rng.integers(0, 1000, 2000)), (0.57, y + 1)
    return y, *(Point(values=np.where(rng.random(2000) < hit, y, miss)) for hit, miss in misses)


def constant_among_three(rng):
    y = rng.choice(3, 2000, p=[0.9, 0.05, 0.05])
    both = 0.25 + 0.25 * np.eye(3)[y], np.tile([0.9, 0.05, 0.05], (2000, 1))
    return y, *(Probabilities(classes=[0, 1, 2], values=each) for each in both)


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


@pytest.mark.parametrize("case", [many_labels_as_numbers, constant_among_three])
def test_classes_have_a_companion_however_many_they_are(case):
    y, old, new = case(np.random.default_rng(0))
    result = verdict(observed_on("old", old, y), observed_on("new", new, y))
    assert (result.status, codes(result.reasons)) == ("review", ["companion_worse"])
    assert "worse in `accuracy`" in result.reasons[0].message


def test_rounded_counts_that_are_hit_only_at_zero_are_no_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(1, 1000, 600) * (rng.random(600) < 0.5)
    old = np.where(y > 0, y + rng.integers(50, 99, 600), 0)
    fits = observed_on("old", Point(values=old), y), observed_on("new", Point(values=y + 1), y)
    assert verdict(*fits).promote


def test_a_sharper_classifier_of_three_passes_its_companions():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.5] * 3, 1000)
    y = (rng.random(1000)[:, None] > truth.cumsum(axis=1)).sum(axis=1)
    blurred = (truth + rng.dirichlet([1] * 3, 1000)) / 2
    old, new = (Probabilities(classes=[0, 1, 2], values=each) for each in (blurred, truth))
    result = verdict(observed_on("old", old, y), observed_on("new", new, y))
    assert result.promote
    assert [each.objective for each in result.evidence.companion.companions] == ["accuracy", "auc"]
