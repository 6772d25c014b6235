import math

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from scoring import crps_ensemble
from scoring.errors import RefusalError
from scoring.kinds import (
    Distribution,
    GivenScores,
    Point,
    Probabilities,
    Quantiles,
    Samples,
    Scalar,
)
from scoring.objectives import available, default_objective, elpd_mc_se, mean_score
from scoring.rules.pit import PIT_EDGES
from scoring.rules.quantiles import HUB_LEVELS
from tests.support.scored import scored, traced

LEVELS = np.array(HUB_LEVELS)
PAIR = [[1.0, 2.0], [3.0, 5.0]]
KINDS = [
    (Distribution(family="normal", params={"mean": PAIR, "sd": 1}), "log_score"),
    (Distribution(family="poisson", params={"mean": [1, 2]}), "log_score"),
    (Samples(draws=PAIR), "crps"),
    (Samples(draws=PAIR, log_density=PAIR), "log_score"),
    (Quantiles(levels=[0.2, 0.8], values=PAIR), "wis"),
    (Probabilities(classes=[0, 1], values=[[0.1, 0.9], [0.4, 0.6]]), "log_score"),
    (Point(values=[1, 2]), "absolute_error"),
    (GivenScores(loss=[1, 2], streams={"a": {"y": [1, None]}}), "loss"),
    (GivenScores(pit=[0.1, 0.2]), "calibration_error"),
]


@pytest.mark.parametrize(("predictions", "objective"), KINDS)
def test_default_objective(predictions, objective):
    assert default_objective(traced(predictions, [0, 1])) == objective


@pytest.mark.parametrize("predictions", [predictions for predictions, _ in KINDS])
def test_fingerprints_follow_the_rows(predictions):
    first, second = predictions.fingerprints(2)
    assert first != second
    assert predictions.take(np.array([1, 0])).fingerprints(2).tolist() == [second, first]


def test_fingerprints_ignore_how_a_forecast_is_spelled():
    def same(first, second):
        return first.fingerprints(1) == second.fingerprints(1)

    def normal(**params):
        return Distribution(family="normal", params=params)

    assert same(normal(mean=1, sd=2), normal(sd=[2], mean=[1]))
    assert not same(normal(mean=1, sd=2), normal(mean=2, sd=1))
    quantiles = Quantiles(levels=[0.1, 0.9], values=[[1, 2]])
    assert same(quantiles, Quantiles(levels=[0.9000000000000001, 0.1], values=[[2, 1]]))
    assert not same(quantiles, Quantiles(levels=[0.2, 0.9], values=[[1, 2]]))
    classes = Probabilities(classes=[0, 1], values=[[0.3, 0.7]])
    assert same(classes, Probabilities(classes=["1", "0"], values=[[0.7, 0.3]]))
    assert not same(classes, Probabilities(classes=[1, 0], values=[[0.3, 0.7]]))


@pytest.mark.parametrize("shape", [(5, 2), (3000, 200)])
def test_crps_ensemble_against_all_pairs(shape):
    random = np.random.default_rng(0)
    draws, y = 1e9 + random.poisson(4, shape), 1e9 + random.poisson(4, shape[0])
    kept, count = draws.copy(), shape[1]
    pairs = sum(np.abs(draws - draws[:, [s]]).sum(axis=1) for s in range(count))
    expected = np.abs(draws - y[:, None]).mean(axis=1) - pairs / (2 * count * (count - 1))
    np.testing.assert_allclose(crps_ensemble(y, draws), expected, atol=1e-13)
    np.testing.assert_array_equal(draws, kept)


def test_crps_ensemble_takes_one_row_and_refuses_wrong_shapes():
    assert crps_ensemble(3, [1, 2, 4, 7]) == pytest.approx(1 / 3)
    assert np.isnan(crps_ensemble([1], [[1, np.nan]])).all()
    for y, draws in [([1, 2], [[1, 2]]), ([1], [[1]]), ([[1]], [[1, 2]])]:
        with pytest.raises(RefusalError):
            crps_ensemble(y, draws)


def test_samples_give_what_their_quantiles_and_mean_give():
    random = np.random.default_rng(3)
    draws, y = random.gamma(2, size=(40, 57)), random.gamma(2, size=40)
    found = scored(Samples(draws=draws), y, ["wis"])
    marks = scored(Quantiles(levels=LEVELS, values=np.quantile(draws, LEVELS, axis=1).T), y)
    for name, values in marks.objectives.items():
        np.testing.assert_allclose(found.objectives[name], values, err_msg=name)
    np.testing.assert_allclose(found.interval, marks.interval)
    np.testing.assert_allclose(found.objectives["squared_error"], (draws.mean(axis=1) - y) ** 2)
    assert found.levels == HUB_LEVELS


def test_interval_score_charges_twenty_per_unit_missed():
    found = scored(Quantiles(levels=[0.05, 0.95], values=[[2, 9]] * 3), [1, 5, 11])
    assert found.objectives["interval_score"].tolist() == [27, 7, 47]
    assert "absolute_error" not in found.objectives


@pytest.mark.parametrize(
    "build",
    [
        lambda cells: Samples(draws=cells),
        lambda cells: Quantiles(levels=LEVELS, values=cells),
        lambda cells: Point(values=cells[:, 0]),
    ],
)
def test_the_log_scale_is_log1p_of_both_sides(build):
    random = np.random.default_rng(4)
    cells, y = np.sort(random.poisson(30, (25, 23))) * 1.0, random.poisson(30, 25)
    moved = scored(build(cells), y, ["wis"], scale="log")
    by_hand = scored(build(np.log1p(cells)), np.log1p(y), ["wis"])
    for name, values in by_hand.objectives.items():
        np.testing.assert_allclose(moved.objectives[name], values, atol=1e-13, err_msg=name)
    np.testing.assert_array_equal(moved.interval, scored(build(cells), y).interval)
    # Where no outcome is negative, a quantile would be raised to 0.
    cells[3, 0], y = -1, np.r_[-0.5, y[1:]]
    with pytest.raises(RefusalError, match="at or below -1") as refusal:
        scored(build(cells), y, scale="log")
    assert refusal.value.rows == ("row 4",)


def test_quantiles_are_scored_on_the_champions_levels_alone():
    wide = Quantiles(levels=np.float32([0.9, 0.5, 0.1, 0.3]), values=[[9, 5, 1, 4]])
    narrow = Quantiles(levels=[0.1, 0.9], values=[[1, 9]])
    found, expected = scored(wide, [3], levels=(0.1, 0.9)), scored(narrow, [3])
    assert found.objectives["wis"] == expected.objectives["wis"]
    assert (found.pit, found.levels) == (expected.pit, (0.1, 0.9))
    with pytest.raises(RefusalError, match=r"lacks 1 of the champion's quantile levels \(0.5\)"):
        scored(narrow, [3], levels=(0.1, 0.5))


@pytest.mark.parametrize("mean", [0.02, 0.5, 3, 40])
@pytest.mark.parametrize("truth", [1, 1.3])
def test_one_count_forecast_has_one_pit_distribution_in_every_kind(mean, truth):
    random, size = np.random.default_rng(5), 5000
    y = random.poisson(mean * truth, size)
    forms = [
        Distribution(family="poisson", params={"mean": mean}),
        Quantiles(levels=LEVELS, values=np.tile(stats.poisson.ppf(LEVELS, mean), (size, 1))),
        Samples(draws=random.poisson(mean, (size, 400))),
    ]
    exact, *others = ((scored(form, y).pit[:, None] < PIT_EDGES).mean(axis=0) for form in forms)
    for shares in others:
        # Half the distance between two levels.
        np.testing.assert_allclose(shares, exact, atol=0.025)


def test_a_density_and_its_quantiles_fall_in_the_same_pit_bins():
    y = np.random.default_rng(6).normal(0.3, 1.4, 500)
    exact = scored(Distribution(family="normal", params={"mean": 0, "sd": 1}), y).pit
    marks = scored(Quantiles(levels=LEVELS, values=[stats.norm.ppf(LEVELS)] * 500), y).pit
    np.testing.assert_array_equal(np.digitize(marks, PIT_EDGES), np.digitize(exact, PIT_EDGES))


def test_probabilities_against_scikit_learn():
    random = np.random.default_rng(7)
    values = random.dirichlet([1, 2, 1], 3000)
    y = (values.cumsum(axis=1) < random.random((3000, 1))).sum(axis=1)
    trace = traced(Probabilities(classes=[2, 1, 0], values=values[:, ::-1]), y)
    assert mean_score(trace, "log_score") == pytest.approx(-metrics.log_loss(y, values))
    assert mean_score(trace, "brier") == pytest.approx(metrics.brier_score_loss(y, values))
    assert mean_score(trace, "accuracy") == metrics.accuracy_score(y, values.argmax(axis=1))
    np.testing.assert_allclose(trace.scores.details["confidence"], values.max(axis=1))
    assert stats.kstest(trace.scores.pit, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("classes", "y"),
    [
        ([False, True], True),
        (["False", "True"], True),
        ([0, 1], "TRUE"),
        (["05", "06"], "06"),
        (["1", "2.50"], 2.5),
        (["other", "3"], 3),
    ],
)
def test_observed_classes_are_matched_by_what_they_mean(classes, y):
    found = scored(Probabilities(classes=classes, values=[[0.25, 0.75]]), [y])
    assert found.objectives["log_score"][0] == math.log(0.75)


def test_rounded_probabilities_pass_and_gain_nothing():
    found = scored(
        Probabilities(classes=list("abc"), values=[[0.333] * 3, [0.3337] * 3]), ["a"] * 2
    )
    np.testing.assert_allclose(found.objectives["log_score"], -math.log(3))
    np.testing.assert_allclose(found.objectives["brier"], 2 / 3)


@pytest.mark.parametrize("classes", ["ab", "ba", "abc", "cab"])
def test_a_tie_at_the_top_goes_to_the_class_that_sorts_first(classes):
    even = Probabilities(classes=list(classes), values=[[1 / len(classes)] * len(classes)] * 2)
    assert scored(even, ["a", "b"]).objectives["accuracy"].tolist() == [1, 0]


def test_decision_regret():
    losses = {"umbrella": {"rain": 1, "dry": 1}, "nothing": {"rain": 5, "dry": 0}}
    values = [[0.1, 0.9], [0.3, 0.7], [0.3, 0.7], [0.2, 0.8]]
    predictions, y = (
        Probabilities(classes=["rain", "dry"], values=values),
        ["rain", "rain", "dry", "dry"],
    )
    trace = traced(predictions, y, decision_losses=losses)
    assert trace.scores.details["regret"].tolist() == [4, 0, 1, 0.5]
    assert mean_score(trace[:2], "decision_regret") == 2
    assert "decision_regret" in available(trace)
    with pytest.raises(RefusalError, match="no loss under the class 'dry'"):
        scored(predictions, y, decision_losses={"umbrella": {"rain": 1}})
    with pytest.raises(RefusalError, match="needs `decision_losses`"):
        scored(predictions, y, ["decision_regret"])


def test_replicates_combine_as_densities_and_give_a_jackknife_se():
    logs = np.random.default_rng(8).normal(-800, 30, (50, 5))
    trace = traced(GivenScores(log_score_replicates=logs))
    expected = special.logsumexp(logs, axis=1) - math.log(5)
    np.testing.assert_allclose(trace.scores.objectives["log_score"], expected)
    totals = np.array([special.logsumexp(np.delete(logs, r, 1), axis=1).sum() for r in range(5)])
    assert elpd_mc_se(trace) == pytest.approx(
        math.sqrt(0.8 * ((totals - totals.mean()) ** 2).sum())
    )


def test_monte_carlo_se_at_its_edges():
    def se(logs):
        return elpd_mc_se(traced(GivenScores(log_score_replicates=logs)))

    assert math.isnan(elpd_mc_se(traced(GivenScores(log_score=[-1]))))
    assert math.isnan(se([[-1]]))
    assert se([[-1, "-inf"]]) == math.inf
    assert se([[-1, -3], ["-inf", "-inf"]]) == pytest.approx(1)


def test_a_ready_made_crps_never_meets_the_log_scale():
    both = GivenScores(log_score=[-1], crps=[2], streams={"a": {"crps": [1], "y": [4]}})
    moved = scored(both, scale="log")
    assert (list(moved.objectives), moved.streams["a"].objectives) == (["log_score"], {})
    assert scored(both).streams["a"].details["y"].tolist() == [4]
    for predictions, objectives in [(both, ["crps"]), (GivenScores(crps=[2]), [])]:
        with pytest.raises(RefusalError, match="cannot be moved"):
            scored(predictions, None, objectives, scale="log")


def test_a_scalar_stands_for_any_objective():
    trace = traced(Scalar(value=0.25))
    assert (default_objective(trace), mean_score(trace, "brier")) == ("log_score", 0.25)


@pytest.mark.parametrize(("sd", "error"), [(1, 0), (0.9, 0.009), (0.8, 0.04)])
def test_calibration_error_of_a_narrow_normal(sd, error):
    y = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    trace = traced(Distribution(family="normal", params={"mean": 0, "sd": sd}), y)
    assert mean_score(trace, "calibration_error") == pytest.approx(error, rel=0.1, abs=1e-9)


@pytest.mark.parametrize(
    ("predictions", "y", "code"),
    [
        (Point(values=[1, None]), [1, 1], "not_finite"),
        (Point(values=[1, 1e300]), [1, 1], "not_finite"),
        (Samples(draws=[[1, 2], [1, "inf"]]), [1, 1], "not_finite"),
        (Samples(draws=PAIR, log_density=[[0], [None]]), [1, 1], "not_finite"),
        (Probabilities(classes=[0, 1], values=[[1, 0], [0.5, 0.49]]), [1, 1], "bad_probabilities"),
        (Probabilities(classes=[0, 1], values=[[1, 0], [1.1, -0.1]]), [1, 1], "bad_probabilities"),
        (Probabilities(classes=["a", "b"], values=[[1, 0]] * 2), ["a", "c"], "unknown_class"),
        (Probabilities(classes=["1", "01", "2"], values=[[1, 0, 0]] * 2), [2, 1], "unknown_class"),
        (GivenScores(log_score=["-inf", "inf"]), None, "not_finite"),
        (GivenScores(pit=[1, 1.1]), None, "bad_score"),
        (GivenScores(crps=[0, -1]), None, "bad_score"),
    ],
)
def test_a_bad_row_is_named(predictions, y, code):
    with pytest.raises(RefusalError) as refusal:
        scored(predictions, y)
    assert (refusal.value.code, refusal.value.rows) == (code, ("row 2",))


@pytest.mark.parametrize(
    ("y", "code"), [(None, "no_observations"), (["a", "b", "c"], "bad_outcome")]
)
def test_numbers_need_numeric_observations(y, code):
    with pytest.raises(RefusalError) as refusal:
        scored(Point(values=[1, 1, 1]), y)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("family", "guess", "words"),
    [
        ("normal", "mu sigma", "`mean`, `sd`."),
        ("student_t", "loc scale df", "`mean`, `scale`, `df`, where"),
        ("gamma", "shape scale", "`shape`, `rate`, where the mean is shape / rate"),
        ("lognormal", "mean sd", "`meanlog`, `sdlog`, where"),
        ("binomial", "n p", "`trials`, `probability`."),
        ("negative_binomial", "mean size prob", "`mean`, `size`, where the variance is"),
        ("zero_inflated_poisson", "mean pi", "`mean`, `zero_probability`, where"),
        ("normal_mixture", "means sds weights", "`mean`, `sd`, `weight`."),
        ("t", "mean scale df", "student_t, lognormal"),
    ],
)
def test_a_guessed_name_is_answered_with_the_right_ones(family, guess, words):
    with pytest.raises(RefusalError) as refusal:
        Distribution(family=family, params=dict.fromkeys(guess.split(), 2))
    assert words in refusal.value.message
