import math

import numpy as np
import pytest
from scipy import signal, stats

from gate.stats.variance import cosine_se, cosine_terms
from scoring.kinds import Point, Probabilities
from tests.support.judged import check, codes, given, on_gains, traced, verdict

TESTS = ["auto", "paired_t", "newey_west"]


def auto_by_hand(steps, series, cosines=None):
    """The `auto` p-value from its definition, with explicit cosines."""
    steps, n = steps * np.sign(steps.mean()), len(steps)
    df = cosines or min(n - 1, max(5, int(0.4 * n ** (2 / 3))))
    df = df if series else n - 1
    waves = np.sqrt(2 / n) * np.cos(np.pi * np.outer(np.arange(1, df + 1), np.arange(n) + 0.5) / n)

    def p_value(x):
        t = x.mean() / np.sqrt((np.mean((waves @ x) ** 2) if series else x.var(ddof=1)) / n)
        g = min(stats.skew(x), 0) / np.sqrt(n)
        hall = np.polynomial.Polynomial([g / 6, 1, g / 3, g**2 / 27])
        touch = -1.5 / g if g * t < -1.5 else t
        return 2 * stats.t.sf(
            min(t, max(hall(t), hall(touch) + hall.deriv()(touch) * (t - touch))), df
        )

    cap = np.median(np.abs(steps)) if n >= 8 else np.inf
    return min(1, p_value(steps), p_value(np.minimum(steps, cap)))


def some_gains(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(4, 150))
    noise = [rng.normal(size=size), rng.chisquare(1, size) - 1, 1 - rng.chisquare(1, size)]
    return noise[seed % 3] + rng.normal(scale=0.5)


@pytest.mark.parametrize("series", [True, False])
def test_auto_follows_its_definition(series):
    for seed in range(40):
        gains = some_gains(seed)
        result = on_gains(gains, time=np.arange(len(gains)), independent=not series)
        assert result.p_value == pytest.approx(auto_by_hand(gains, series), rel=1e-8)


def test_paired_t_matches_scipy():
    gains = some_gains(1)
    result, expected = on_gains(gains, test="paired_t"), stats.ttest_1samp(gains, 0)
    assert result.p_value == pytest.approx(expected.pvalue)
    assert result.ci == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("test", TESTS)
def test_swapping_the_fits_mirrors_the_test(test):
    for seed in range(25):
        gains = some_gains(seed)
        time = np.arange(len(gains)) // 2 if seed % 2 else None
        ahead, behind = (on_gains(sign * gains, time=time, test=test) for sign in (1, -1))
        assert behind.delta == pytest.approx(-ahead.delta)
        assert behind.p_value == pytest.approx(ahead.p_value)
        assert behind.ci == pytest.approx((-ahead.ci[1], -ahead.ci[0]))
        assert {ahead.favored, behind.favored} in ({"tie"}, {"champion", "challenger"})


@pytest.mark.parametrize("test", TESTS)
def test_the_interval_touches_zero_when_alpha_is_the_p_value(test):
    results = [(gains, on_gains(gains, test=test)) for gains in map(some_gains, range(30))]
    telling = [(gains, result) for gains, result in results if 1e-9 < result.p_value < 0.9]
    assert len(telling) > 20
    for gains, result in telling:
        assert result.ci[0] <= result.delta <= result.ci[1]
        assert (result.ci[0] > 0 or result.ci[1] < 0) == (result.p_value < 0.05)
        edge = on_gains(gains, test=test, alpha=result.p_value).ci[int(result.delta < 0)]
        assert edge == pytest.approx(0, abs=1e-7)


def test_shuffling_keyed_rows_changes_nothing():
    rng = np.random.default_rng(0)
    ids, site = np.arange(60), np.arange(60) % 3
    old, new, pit = rng.normal(size=60), rng.normal(size=60), rng.random(60)
    for time in (None, ids // 3):

        def fit(name, scores, order, time=time):
            keys = {"id": ids[order].tolist(), "site": site[order].tolist()}
            when = None if time is None else time[order]
            return given(name, scores[order], pit=pit[order], time=when, keys=keys)

        plain = verdict(fit("old", old, ids), fit("new", new, ids)).as_dict()
        for _ in range(5):
            fits = fit("old", old, rng.permutation(60)), fit("new", new, rng.permutation(60))
            assert verdict(*fits).as_dict() == plain


def test_rows_are_paired_by_key_not_position():
    old = given("old", [-1, -2, -3, -4], keys={"id": "abcd"})
    new = given("new", [-3.75, -2, -1.75, -0.5], keys={"id": "dcba"})
    result = verdict(old, new, test="paired_t")
    assert (result.delta, result.p_value) == pytest.approx((0.5, 0.066276), abs=1e-6)


def test_alternating_gains_have_a_positive_variance():
    result = on_gains([3, -1] * 6, test="newey_west")
    paired = result.evidence.paired
    assert (paired.lag, result.delta) == (2, 1)
    assert (paired.se, result.p_value) == pytest.approx((0.348155, 0.015179), abs=1e-6)


@pytest.mark.parametrize("test", TESTS)
def test_no_variance(test):
    scores = np.random.default_rng(0).normal(size=10)
    same = verdict(given("old", scores), given("new", scores), test=test)
    assert (same.favored, same.p_value, codes(same.reasons)) == ("tie", 1, ["identical"])
    better = verdict(given("old", scores), given("new", scores + 0.5), test=test)
    assert (better.p_value, codes(better.reasons)) == (0, ["constant_gap"])
    assert verdict(given("old", loss=scores), given("new", loss=scores - 0.5), test=test).promote


def test_a_gain_of_a_few_ulp_is_a_tie():
    scores = np.random.default_rng(0).normal(size=500)
    result = verdict(given("old", scores), given("new", np.nextafter(scores, np.inf)))
    assert (result.favored, result.delta) == ("tie", 0)


def test_one_enormous_shared_score_hides_no_difference_and_invents_none():
    noise = np.random.default_rng(0).normal(size=99)
    old = given("old", np.r_[-1e30, np.zeros(99)])
    assert verdict(old, given("new", np.r_[-1e30, noise + 1])).promote
    assert verdict(old, given("new", np.r_[-1e30, noise])).favored == "tie"


@pytest.mark.parametrize("unit", [1e-200, 1e90])
def test_the_unit_of_the_scores_does_not_matter(unit):
    gains = some_gains(2)
    assert on_gains(gains * unit).p_value == pytest.approx(on_gains(gains).p_value)


def test_a_fit_is_not_compared_with_itself():
    old, new = (traced(n, Point(values=[v] * 10), y=[0] * 10) for n, v in (("old", 2), ("new", 1)))
    paired = verdict(old, new, objective="absolute_error").evidence.paired
    assert (paired.champion_score, paired.challenger_score, paired.delta) == (2, 1, 1)


def test_rows_that_share_a_time_or_a_cluster_are_one_step():
    gains, group = np.random.default_rng(0).normal(0.2, size=120), np.arange(120) // 4
    sums = gains.reshape(30, 4).sum(axis=1)
    timed = on_gains(gains, time=group)
    assert timed.evidence.paired.steps == 30
    assert timed.p_value == pytest.approx(auto_by_hand(sums, series=True))
    clustered = on_gains(gains, keys={"id": range(120), "group": group.tolist()}, cluster="group")
    assert clustered.p_value == pytest.approx(auto_by_hand(sums, series=False))
    assert on_gains(gains, time=np.zeros(120)).evidence.paired.steps == 120


def test_untimed_rows_are_a_series_only_if_they_look_like_one():
    noise = np.random.default_rng(1).normal(size=200)
    assert not on_gains(noise).evidence.paired.series
    assert on_gains(np.sort(noise)).evidence.paired.series
    assert not on_gains(np.sort(noise), independent=True).evidence.paired.series


def classifier(name, chances):
    values = np.column_stack([1 - np.asarray(chances), chances])
    return traced(name, Probabilities(classes=[0, 1], values=values), y=np.ones(len(chances)))


def test_untimed_classification_is_independent():
    result = verdict(classifier("old", [0.5] * 50), classifier("new", np.linspace(0.3, 0.9, 50)))
    assert not result.evidence.paired.series


def persistent_gains(rho, size, seed):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=size))


@pytest.mark.parametrize("size", [60, 125, 200, 1000])
@pytest.mark.parametrize("rho", [0.5, 0.8, 0.97])
def test_persistence_leaves_the_p_value_as_defined(rho, size):
    gains = persistent_gains(rho, size, 0) + 0.5
    assert on_gains(gains, time=range(size)).p_value == pytest.approx(auto_by_hand(gains, True))


def test_a_win_on_very_persistent_gains_must_hold_with_fewer_cosines():
    gains = persistent_gains(0.95, 200, 13)
    result = on_gains(gains, time=range(200))
    assert result.p_value < 0.01
    assert (result.promote, result.needs_review) == (False, True)
    assert codes(result.reasons) == ["slow_swing"]
    assert result.evidence.paired.cautious_p_value == pytest.approx(auto_by_hand(gains, True, 5))
    assert on_gains(gains + 3, time=range(200)).promote


@pytest.mark.parametrize("test", TESTS)
def test_a_series_that_is_short_for_its_persistence_gets_a_caveat(test):
    for rho, warned in ((0, False), (0.95, True)):
        result = on_gains(persistent_gains(rho, 200, 0), time=range(200), test=test)
        assert ("short_series" in codes(result.caveats)) == warned


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("alpha", [5e-324, 1e-300])
def test_the_smallest_alpha_gives_a_wide_interval(test, alpha):
    result = on_gains(some_gains(2), time=range(len(some_gains(2))), test=test, alpha=alpha)
    assert result.ci[0] < 0 < result.ci[1]
    assert result.evidence.power.detectable_gain > 0


@pytest.mark.parametrize("size", [9, 100_000, 100_003, 262_147])
def test_the_cosine_se_matches_its_definition(size):
    values, terms = np.random.default_rng(0).normal(size=size), min(cosine_terms(size), 20)
    cosines = np.cos(np.pi * np.outer(np.arange(1, terms + 1), np.arange(size) + 0.5) / size)
    variance = np.mean((math.sqrt(2 / size) * cosines @ values) ** 2)
    assert cosine_se(values, terms) == pytest.approx(math.sqrt(variance / size), rel=1e-10)


def test_an_impossible_outcome_bars_the_challenger():
    result = verdict(classifier("old", [0.5] * 10), classifier("new", [0.9] * 9 + [0]))
    assert (result.promote, result.favored, result.delta) == (False, "champion", -math.inf)
    assert result.reasons[0].code == "impossible_outcome"
    assert "row 10" in result.reasons[0].message
    assert result.evidence.paired.challenger_impossible == 1


@pytest.mark.parametrize("impossible", [-math.inf, -1.7e308])
@pytest.mark.parametrize(("largest", "rescue"), [(1, 10), (25, 25)])
def test_the_champions_impossible_outcomes(impossible, largest, rescue):
    old = given("old", [impossible, impossible, -30, -1])
    result = verdict(old, given("new", [-500, impossible, -30 + largest, -1]))
    paired = result.evidence.paired
    assert result.delta == (rescue + largest) / 4
    assert (paired.champion_impossible, paired.both_impossible) == (1, 1)


def test_too_few_steps_give_no_promotion():
    result = on_gains([1, 1.1, 0.9, 1.2, 1], time=range(5))
    assert (result.favored, result.promote) == ("challenger", False)
    assert "`min_steps`" in result.reasons[0].message
    assert result.evidence.power.more_steps == 3


def test_one_row_is_no_test():
    result = on_gains([1.0])
    assert (result.has_statistical_evidence, result.favored) == (False, "tie")
    assert check(result, "paired").outcome == "unavailable"


@pytest.mark.parametrize(
    ("new", "floor", "met"), [(9.5, 0.5, True), (9.5, 0.6, False), (9.9, 0.1, True)]
)
def test_min_effect_is_an_absolute_gain_per_row(new, floor, met):
    result = verdict(given("old", loss=[10] * 10), given("new", loss=[new] * 10), min_effect=floor)
    assert (result.promote, result.favored) == (met, "challenger" if met else "tie")
    assert codes(result.reasons) == ["better" if met else "min_effect"]


@pytest.mark.parametrize("shift", [0, 0.2, 0.5, 2])
def test_a_clear_winner_is_not_stuck_where_the_skew_correction_is_flat(shift):
    gains = np.log(3) - np.random.default_rng(1).normal(size=60) ** 2 * 4 / 9 + shift
    result = on_gains(gains, time=np.arange(60))
    assert result.promote
    assert result.p_value == pytest.approx(auto_by_hand(gains, series=True))
    edge = on_gains(gains, time=np.arange(60), alpha=result.p_value).ci[0]
    assert edge == pytest.approx(0, abs=1e-7)
