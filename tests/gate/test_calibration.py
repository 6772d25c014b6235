import itertools

import numpy as np
import pytest
from scipy import stats

from gate import Policy, judge
from gate.checks import calibration
from gate.stats.permutation import chance_excess
from scoring.kinds import Distribution, Quantiles, Samples
from scoring.options import ScoringOptions
from tests.support.judged import codes, given, normal, observed_on, traced, verdict

EDGES = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
RNG = np.random.default_rng(0)
SIGNAL, NOISE = 3 * RNG.normal(size=2000), RNG.normal(size=2000)
Y = SIGNAL + NOISE
VAGUE = normal("old", 0, np.sqrt(10), y=Y)


@pytest.mark.parametrize(("sd", "error"), [(0.9, 0.009), (0.8, 0.04)])
def test_the_error_of_an_overconfident_normal(sd, error):
    y = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    evidence = verdict(normal("old", 0, 1, y=y), normal("new", 0, sd, y=y)).evidence.calibration
    assert evidence.challenger_error == pytest.approx(error, rel=0.1)
    assert evidence.challenger_counts == tuple(np.histogram(stats.norm.cdf(y / sd), EDGES)[0])


@pytest.mark.parametrize(
    ("bias", "sd", "remedy"),
    [(0, 0.6, "widen"), (0, 1.7, "narrow"), (-0.7, 1, "% of outcomes fall above")],
)
def test_a_better_score_does_not_excuse_worse_calibration(bias, sd, remedy):
    new = normal("new", SIGNAL + bias, sd, y=Y)
    result = verdict(VAGUE, new)
    assert (result.favored, result.calibration_status) == ("challenger", "failed")
    assert (result.promote, result.calibrated) == (False, False)
    assert remedy in result.reasons[0].message
    assert verdict(VAGUE, new, calib_tol=1).promote
    assert verdict(VAGUE, new, require_calibration=False).calibration_status == "unavailable"


def test_a_calibrated_winner_passes():
    result = verdict(VAGUE, normal("new", SIGNAL, 1, y=Y))
    assert (result.promote, result.calibration_status) == (True, "passed")


def test_the_tolerance_matches_all_possible_swaps():
    first, second = np.random.default_rng(0).multinomial(8, np.diff(EDGES), (2, 12)) * 1.0
    swaps = np.array(list(itertools.product([0, 1], repeat=12)))
    ours, theirs = swaps @ second + (1 - swaps) @ first, swaps @ first + (1 - swaps) @ second
    errors = [stats.entropy(counts, np.diff(EDGES), axis=1) for counts in (ours, theirs)]
    below = np.mean(errors[1] - errors[0] <= chance_excess(first, second, seed=0))
    assert below == pytest.approx(0.95, abs=0.015)


def test_low_coverage_fails_even_where_the_error_is_smaller():
    timid = given("old", np.zeros(200), pit=np.full(200, 0.4))
    rash = given("new", np.ones(200), pit=np.tile([0.01, 0.2, 0.4, 0.6, 0.8, 0.99] * 2, 17)[:200])
    result = verdict(timid, rash)
    assert result.evidence.calibration.excess < 0
    assert result.calibration_status == "failed"
    assert "cover 66%" in result.reasons[0].message


@pytest.mark.parametrize("sd", [0.5, 1, 2])
@pytest.mark.parametrize("levels", [(0.25, 0.5, 0.75), (0.1, 0.5, 0.9), tuple(EDGES[1:-1])])
def test_a_distribution_and_its_own_quantiles_are_equally_calibrated(sd, levels):
    shared = {"y": Y, "options": ScoringOptions(frozenset({"wis"}), levels=levels)}
    values = SIGNAL[:, None] + sd * stats.norm.ppf(levels)
    whole = normal("normal", SIGNAL, sd, **shared)
    marks = traced("quantiles", Quantiles(levels=levels, values=values), **shared)
    for old, new in ((whole, marks), (marks, whole)):
        assert verdict(old, new, objective="wis").evidence.calibration.excess == 0


@pytest.mark.parametrize("size", [5, 30])
@pytest.mark.parametrize("mean", [2, 1000])
@pytest.mark.parametrize("bias", [0, 0.7])
def test_a_distribution_and_a_few_of_its_draws_are_equally_calibrated(size, mean, bias):
    rng, forecast = np.random.default_rng(0), mean + bias * mean**0.5
    y = rng.poisson(mean, 20_000)
    whole = traced("poisson", Distribution(family="poisson", params={"mean": forecast}), y=y)
    draws = traced("samples", Samples(draws=rng.poisson(forecast, (len(y), size))), y=y)
    for old, new in ((whole, draws), (draws, whole)):
        assert verdict(old, new, objective="crps").calibration_status == "passed"


def test_a_trace_knows_its_number_of_draws_however_few_its_rows():
    trace = traced("samples", Samples(draws=np.arange(21).reshape(3, 7)), y=Y[:3])
    assert (trace.scores.draws, trace[:1].scores.draws, VAGUE.scores.draws) == (7, 7, None)


@pytest.mark.parametrize("size", [5, 200])
def test_few_draws_do_not_hide_overconfidence(size):
    draws = SIGNAL[:, None] + 0.6 * np.random.default_rng(1).normal(size=(2000, size))
    new = traced("new", Samples(draws=draws), y=Y)
    assert verdict(VAGUE, new, objective="crps").calibration_status == "failed"


@pytest.mark.parametrize("calib_tol", ["auto", 0.001])
def test_the_errors_reported_for_ensembles_are_those_of_their_own_pits(calib_tol):
    noise = np.random.default_rng(1).normal(size=(2, 2000, 10))
    fits = [
        traced(name, Samples(draws=SIGNAL[:, None] + sd * draws), y=Y)
        for name, sd, draws in zip(("old", "new"), (1, 0.8), noise, strict=True)
    ]
    old, new = (stats.entropy(np.histogram(f.scores.pit, EDGES)[0], np.diff(EDGES)) for f in fits)
    evidence = verdict(*fits, calib_tol=calib_tol).evidence.calibration
    assert (evidence.champion_error, evidence.challenger_error) == pytest.approx((old, new))
    plain = evidence.excess == pytest.approx(new - old)
    assert (plain, evidence.levelled) == (calib_tol != "auto", calib_tol == "auto")


def test_leaving_out_the_pit_is_no_way_around_the_check():
    gains = np.tile([1.0, 1.1], 20)
    with_pit, without = given("a", np.zeros(40), pit=np.linspace(0, 1, 40)), given("b", gains)
    result = verdict(with_pit, without)
    assert (result.calibration_status, result.needs_review) == ("unavailable", True)
    assert codes(result.reasons) == ["calibration_missing"]
    assert verdict(with_pit, without, require_calibration=False).promote
    assert verdict(given("b", -gains), with_pit).promote


def test_a_check_that_breaks_blocks(monkeypatch):
    monkeypatch.setattr(calibration, "chance_excess", lambda *_: 1 / 0)
    result = verdict(VAGUE, normal("new", SIGNAL, 1, y=Y))
    assert (result.calibration_status, result.calibrated, result.promote) == ("error", False, False)


@pytest.mark.parametrize(
    ("levels", "named"), [((0.1, 0.5, 0.9), "80%"), ((0.025, 0.25, 0.5, 0.75, 0.975), "95%")]
)
def test_coverage_is_given_at_the_levels_that_were_sent(levels, named):
    old, new = (
        traced(name, Quantiles(levels=levels, values=SIGNAL[:, None] + marks), y=Y)
        for name, marks in {"old": stats.norm.ppf(levels), "new": 1e-6 * np.array(levels)}.items()
    )
    judgement = judge(old, [new], Policy())
    result = judgement.verdicts[0]
    words = " ".join(each.message for each in (*result.checks, *result.caveats))
    assert f"{named} intervals cover 0%" in words
    assert "90% intervals" not in words
    inside = np.abs(NOISE) <= stats.norm.ppf(levels[-1])
    assert result.evidence.calibration.champion_coverage == pytest.approx(inside.mean())
    assert np.isnan([row.pit_cov90 for row in judgement.table]).all()


@pytest.mark.parametrize(("bias", "fault"), [(60, "too high"), (2, "too high"), (-60, "too low")])
def test_a_biased_forecast_is_told_of_its_bias(bias, fault):
    result = verdict(VAGUE, normal("new", SIGNAL + bias, 1, y=Y))
    advice = [each for each in (*result.reasons, *result.caveats) if fault in each.message]
    assert codes(advice) == ["calibration", "low_coverage"]
    assert not any("widen" in each.message for each in advice)


def test_a_weight_counts_as_that_many_rows():
    weights = np.where(NOISE > 0, 3, 1)
    weights[:50] = 0

    def figures(rows, weights=None):
        fits = [
            observed_on(name, Distribution(family="normal", params=params), Y[rows], weights)
            for name, params in {
                "old": {"mean": 0, "sd": 3},
                "new": {"mean": SIGNAL[rows], "sd": 0.8},
            }.items()
        ]
        judgement = judge(fits[0], fits[1:], Policy())
        row, evidence = judgement.table[1], judgement.verdicts[0].evidence
        return (
            row.score,
            row.crps,
            row.pit_cov90,
            evidence.paired.delta,
            evidence.calibration.excess,
        )

    repeated = np.repeat(np.arange(2000), weights)
    assert figures(slice(None), 1.0 * weights) == pytest.approx(figures(repeated))
