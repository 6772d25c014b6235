"""Verdicts on classification and forecast metrics."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from gate import Policy, judge
from gate.stats.variance import sparse_widening
from scoring import score
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Point, Probabilities
from scoring.labels import Labels
from scoring.metrics import METRICS
from scoring.rows import Rows
from tests.support.judged import check, codes

OF_CLASSES = [name for name, metric in METRICS.items() if metric.of_classes]


def judged(dataset, old, new, **fields):
    policy = Policy(**fields)
    champion, challenger = (
        score(
            Candidate(name, Point(values=fit) if isinstance(fit, np.ndarray) else fit),
            dataset,
            policy.scoring_options(),
        )
        for name, fit in (("old", old), ("new", new))
    )
    return judge(champion, [challenger], policy).verdicts[0]


def labelled(y, weights=None, **columns):
    attributes = {name: Labels.of(cells.tolist()) for name, cells in columns.items()}
    return Dataset(y * 1.0, replace(Rows.build(len(y)), attributes=attributes, weights=weights))


@pytest.mark.parametrize("objective", OF_CLASSES)
def test_the_better_wins_the_equal_ties_and_the_worse_loses(objective):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.15
    weak, alike, strong = (lead * (y - 0.5) + rng.normal(size=3000) for lead in (1.5, 1.5, 2.5))
    policy = {"objective": objective, "threshold": 0, "min_precision": 0.5}
    won = judged(labelled(y), weak, strong, **policy)
    assert won.promote
    told = [won.summary, *(check(won, name).message for name in ("paired", "effect", "power"))]
    assert "per row" not in " ".join(told)
    assert "companion_worse" not in codes(won.caveats)
    assert judged(labelled(y), weak, alike, **policy).status == "tie"
    assert judged(labelled(y), strong, weak, **policy).status == "worse"


@pytest.mark.parametrize("objective", OF_CLASSES)
@pytest.mark.parametrize("positives", [0, 1, 9])
@pytest.mark.parametrize("more", [{}, {"test": "sequential"}, {"margin": "2%"}])
def test_too_few_cases_are_a_tie_that_says_so(objective, positives, more):
    y = np.arange(200) < positives
    guesses = np.random.default_rng(0).random(200)
    policy = {"objective": objective, "min_precision": 0.5, **more}
    result = judged(labelled(y), guesses, 0.1 + 0.8 * y, **policy)
    assert (result.status, codes(result.reasons)[0]) == ("tie", "too_few_cases")
    assert f"the class '1' has {positives} row" in result.summary


def test_a_slice_has_its_own_metric():
    rng = np.random.default_rng(0)
    region = np.repeat(["north", "south", "tiny"], [3000, 600, 30])
    y, weights = rng.random(3630) < 0.2, rng.uniform(1, 2, 3630)
    noise, south = rng.normal(size=(2, 3630)), region == "south"
    old, new = y + noise[0], np.where(south, 0, 2) * y + noise[1]
    result = judged(
        labelled(y, weights, region=region), old, new, objective="auc", guard_slices=["region"]
    )
    assert (result.favored, codes(result.reasons)) == ("challenger", ["slice_worse"])
    _, lost, tiny = result.evidence.slices.columns[0].slices
    areas = [sk.roc_auc_score(y[south], s[south], sample_weight=weights[south]) for s in (old, new)]
    assert lost.delta == pytest.approx(areas[1] - areas[0], abs=1e-12)
    assert np.isnan(tiny.delta)
    assert result.evidence.slices.untested == 1


def with_an_island(rng, cases, lead_there):
    """A better model, which has that lead in a region of 300 rows and so many cases."""
    island = np.arange(3000) < 300
    y = np.where(island, np.arange(3000) < cases, rng.random(3000) < 0.1)
    leads = 1.5, np.where(island, lead_there, 3.5)
    old, new = (lead * (y - 0.5) + rng.normal(size=3000) for lead in leads)
    return labelled(y, region=np.where(island, "island", "mainland")), old, new


def test_a_guarded_slice_with_too_few_cases_needs_review_if_it_collapses():
    def verdict(lead_there, **policy):
        round_ = with_an_island(np.random.default_rng(0), 9, lead_there)
        return judged(*round_, objective="auc", guard_slices=["region"], **policy)

    collapsed, held = verdict(-1.5), verdict(1.5)
    assert (collapsed.status, codes(collapsed.reasons)) == ("review", ["small_slice_worse"])
    assert "In region=island, AUC fell from" in collapsed.reasons[0].message
    assert verdict(-1.5, slice_margin=0.9).promote
    assert held.promote
    assert "such as region=island" in held.caveats[0].message


def test_decision_regret_is_tested():
    rng = np.random.default_rng(0)
    risk = rng.random(500)
    y, losses = rng.random(500) < risk, {"act": {"0": 1, "1": 0}, "wait": {"0": 0, "1": 2}}
    policy = {"objective": "decision_regret", "decision_losses": losses}
    result = judged(labelled(y), np.full(500, 0.5), risk, **policy)
    assert result.promote
    assert result.delta == pytest.approx(np.mean(~y * 1 - np.where(risk > 1 / 3, ~y, 2 * y)))


def test_class_weights_and_exact_zeros():
    x, y = make_classification(6000, n_informative=6, weights=[0.9], shuffle=False, random_state=1)
    train = np.arange(6000) % 2 == 0

    def shares(model, features):
        model.fit(x[train, :features], y[train])
        return Probabilities(classes=[0, 1], values=model.predict_proba(x[~train, :features]))

    dataset, old = labelled(y[~train]), shares(LogisticRegression(), 1)
    weighted = shares(LogisticRegression(class_weight="balanced"), 6)
    assert judged(dataset, old, weighted, objective="auc").promote
    strict = judged(dataset, old, weighted, objective="auc", calib_tol=0.01)
    assert check(strict, "calibration").outcome == "failed"
    forest = shares(RandomForestClassifier(15, random_state=0), 6)
    assert "`brier` or `auc`" in judged(dataset, old, forest).reasons[0].message
    assert judged(dataset, old, forest, objective="auc").promote


def test_a_large_series_gets_the_scaled_objective_named():
    rng = np.random.default_rng(0)
    time, series = np.divmod(np.arange(1200), 20)
    level = np.where(series == 0, 1e4, 1)
    y = level * rng.normal(size=1200)
    rows = Rows.build(1200, time * 1.0, {"id": Labels.of(series.tolist())})
    old = y + level * rng.normal(size=1200)
    new = y + np.where(series == 0, 0.3, 1.5) * level * rng.normal(size=1200)
    dataset = Dataset(y, rows, holdout_after=19.0)
    (caveat,) = (c for c in judged(dataset, old, new).caveats if c.code == "concentrated")
    assert "`mase`" in caveat.message
    assert judged(dataset, old, new, objective="mase").status == "worse"


def test_a_large_series_carries_wape_though_all_gain_alike():
    rng = np.random.default_rng(0)
    time, series = np.divmod(np.arange(1200), 20)
    y, old, new = np.where(series == 0, 1e3, 1) * rng.normal(10, [[0], [2], [1]], (3, 1200))
    rows = Rows.build(1200, time * 1.0, {"id": Labels.of(series.tolist())})
    verdict = judged(Dataset(y, rows), old, new, objective="wape")
    (caveat,) = (c for c in verdict.caveats if c.code == "concentrated")
    assert "(id=0;" in caveat.message
    assert "`mase`" in caveat.message
    gain = abs(old - y) - abs(new - y)
    assert verdict.evidence.drivers.slices[0].gain == pytest.approx(gain[::20].sum() / y.sum())


def test_fits_that_met_other_training_rows_get_one_scale():
    y, guess = np.random.default_rng(0).normal(size=(2, 80))
    policy, rows = Policy(objective="mase"), Rows.build(80, np.arange(80.0))
    champion, challenger = (
        score(
            Candidate(name, Point(values=guess)),
            Dataset(np.r_[factor * y[:30], y[30:]], rows, holdout_after=29.0),
            policy.scoring_options(),
        )
        for name, factor in (("old", 1), ("new", 10))
    )
    assert codes(judge(champion, [challenger], policy).verdicts[0].reasons) == ["identical"]


def test_an_se_that_rests_on_few_steps_is_widened():
    assert sparse_widening(np.tile([-1.0, 1.0], 200), 0.05) == 1
    # Six equal steps among 400 give 12 degrees of freedom; the quantiles are from tables.
    few = np.r_[np.tile([-1.0, 1.0], 3), np.zeros(394)]
    expected = 2.1788 / 1.9659 * np.sqrt(13 / 12 * 399 / 400)
    assert sparse_widening(few, 0.05) == pytest.approx(expected, rel=1e-4)
