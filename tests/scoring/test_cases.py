"""Faults that other tools have had, each with its right answer."""

import math

import numpy as np
import pytest
from scipy import stats

from scoring.coverage import coverage_90
from scoring.kinds import Distribution, Point, Probabilities, Quantiles, Samples
from scoring.objectives import available, mean_score
from tests.support.scored import scored, traced


def close(value):
    return pytest.approx(value, abs=5e-7)


def test_an_impossible_outcome_scores_minus_infinity():
    y = ["a"] * 10
    even = scored(Probabilities(classes=["a", "b"], values=[[0.5, 0.5]] * 10), y)
    bold = traced(Probabilities(classes=["a", "b"], values=[[0.9, 0.1]] * 9 + [[0, 1]]), y)
    assert even.objectives["log_score"].sum() == close(-6.931472)
    assert mean_score(bold, "log_score") == -math.inf


def test_each_point_forecast_has_its_own_error():
    traces = [traced(Point(values=[value] * 10), [0] * 10) for value in (2, 1)]
    assert [mean_score(trace, "absolute_error") for trace in traces] == [2, 1]


@pytest.mark.parametrize("scale", ["natural", "log"])
def test_a_lognormal_scores_the_outcome_and_not_its_log(scale):
    predictions = Distribution(family="lognormal", params={"meanlog": 0, "sdlog": 1})
    assert scored(predictions, [2], scale=scale).objectives["log_score"][0] == close(-1.852312)


def test_unfinished_observations_are_counted_and_their_predictions_not_read():
    trace = traced(Point(values=[1] * 10 + [None, None]), [3] * 10 + [None, None])
    assert (len(trace), trace.unobserved) == (10, 2)


def test_few_draws_are_not_penalized():
    assert scored(Samples(draws=[[1, 2, 4, 7]]), [3]).objectives["crps"][0] == close(0.333333)


@pytest.mark.parametrize(
    ("mean", "size", "y", "crps"),
    [(10, 2.5, 0, 6.209894), (6, 1.5, 4, 1.151217), (30, 500, 33, 2.003964)],
)
def test_negative_binomial_crps_where_closed_forms_break(mean, size, y, crps):
    predictions = Distribution(family="negative_binomial", params={"mean": mean, "size": size})
    assert scored(predictions, [y]).objectives["crps"][0] == close(crps)


def test_the_pit_spreads_over_an_atom_and_repeats():
    predictions, y = Distribution(family="poisson", params={"mean": 0.5}), [0] * 2000
    pit = scored(predictions, y).pit
    assert pit.mean() == pytest.approx(0.303, abs=0.02)
    assert stats.kstest(pit, stats.uniform(0, 0.606531).cdf).pvalue > 0.01
    np.testing.assert_array_equal(pit, scored(predictions, y).pit)
    assert not np.array_equal(pit, scored(predictions, y, seed=1).pit)


def test_draws_get_no_invented_density():
    trace = traced(Samples(draws=[[0, 0, 1, 3]]), [2])
    assert "log_score" not in available(trace)
    assert mean_score(trace, "crps") == close(0.666667)


@pytest.mark.parametrize("levels", [None, (0.05, 0.5, 0.95)])
def test_levels_match_with_a_tolerance(levels):
    predictions = Quantiles(levels=[0.05, 0.5, 0.9500000000000001], values=[[2, 5, 9]])
    trace = traced(predictions, [8], levels=levels)
    assert mean_score(trace, "wis") == close(1.233333)
    assert trace.scores.interval.tolist() == [[2, 5, 9]]
    assert coverage_90(trace) == 1


def test_class_order_is_respected():
    found = scored(Probabilities(classes=["rain", "dry"], values=[[0.8, 0.2]]), ["rain"])
    assert found.objectives["log_score"][0] == close(-0.223144)
