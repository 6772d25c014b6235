import math

import numpy as np
import pytest
from scipy import integrate, stats

from gate import Policy, judge
from gate.stats import sequential
from scoring.kinds import Point
from tests.support.judged import check, codes, given, on_gains, traced

POLICY = Policy(test="sequential")


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def weekly(gains, **policy):
    return on_gains(gains, time=np.arange(len(gains)), test="sequential", **policy)


@pytest.mark.parametrize("series", [False, True])
@pytest.mark.parametrize(("size", "t"), [(3, 1.0), (8, 4.0), (30, -1.5), (30, 3.0), (200, 3.5)])
def test_the_e_value_is_the_likelihood_ratio_of_t_averaged_over_the_prior(size, t, series):
    df = sequential.sequential_terms(size) if series else size - 1
    prior = sequential.SERIES_PRIOR if series else sequential.INDEPENDENT_PRIOR

    def density(variance):
        def integrand(shift):
            # The noncentral t's density, from its definition as (z + shift) / s.
            s = np.linspace(0, 6, 1201)
            of_s = stats.chi.pdf(s * math.sqrt(df), df) * math.sqrt(df)
            at_t = integrate.simpson(of_s * s * stats.norm.pdf(t * s - shift), x=s)
            return at_t * stats.halfnorm.pdf(shift, scale=math.sqrt(variance * size))

        return integrate.quad(integrand, 0, min(30, 10 * math.sqrt(variance * size)))[0]

    expected = sum(share * density(g) for g, share in prior.items()) / stats.t.pdf(t, df)
    assert sequential.e_values(t, size, series) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("size", [2, 5, 40])
def test_the_e_value_has_mean_one_without_a_gain(size):
    def weighted(t):
        return sequential.e_values(t, size, False) * stats.t.pdf(t, size - 1)

    assert integrate.quad(weighted, -np.inf, np.inf)[0] == pytest.approx(1, rel=1e-5)


def test_both_sides_together_are_wang_and_ramdas_martingale(monkeypatch):
    monkeypatch.setattr(sequential, "INDEPENDENT_PRIOR", {0.25: 1.0})
    x, c2 = noise(20) + 0.4, 4
    n, total, squares = len(x), x.sum(), x @ x
    ratio = (n + c2) * squares / ((n + c2) * squares - total**2)
    t = stats.ttest_1samp(x, 0).statistic
    both = sequential.e_values(np.array([t, -t]), n, False).mean()
    assert both == pytest.approx(math.sqrt(c2 / (n + c2)) * ratio ** (n / 2))


@pytest.mark.parametrize(("gain", "status"), [(1, "passes"), (0, "tie"), (-1, "worse")])
def test_a_better_model_wins_an_equal_one_ties_and_a_worse_one_loses(gain, status):
    verdict = weekly(noise(60) + gain)
    paired = verdict.evidence.paired
    assert verdict.status == status
    assert paired.e_threshold == pytest.approx(40)
    assert (paired.e_value > 40) == (paired.first_won is not None) == (gain > 0)
    assert verdict.ci[0] < gain < verdict.ci[1]


def test_the_interval_excludes_zero_exactly_when_the_p_value_is_under_alpha():
    rng, seen = np.random.default_rng(1), set()
    for _ in range(150):
        gains = rng.standard_t(3, rng.integers(2, 50)) + rng.normal(0, 1.5)
        verdict = weekly(gains, independent=bool(rng.integers(2)))
        seen.add(decided := verdict.p_value < 0.05)
        assert decided == (verdict.ci[0] > 0 or verdict.ci[1] < 0)
        assert verdict.promote == (verdict.evidence.paired.e_value > 40 and len(gains) >= 8)
    assert seen == {False, True}


def test_three_equal_gains_prove_nothing():
    verdict = weekly(-np.ones(3))
    assert (verdict.status, verdict.ci) == ("tie", (-math.inf, math.inf))
    assert "too few for an interval" in verdict.reasons[0].message
    assert weekly(np.ones(8)).p_value < 0.05


def test_a_short_series_is_not_held_back_twice():
    verdict = weekly(noise(22) + 2)
    assert (verdict.promote, verdict.level) == (True, 0.05)


def test_first_won_is_the_first_look_that_promotes():
    gains = noise(70, seed=3) + 0.7
    first = next(size for size in range(2, 70) if weekly(gains[:size]).promote)
    verdict = weekly(gains)
    assert verdict.evidence.paired.first_won == first
    assert f"at step {first}, time={first - 1}" in verdict.reasons[0].message


def test_a_lead_that_faded_does_not_promote():
    verdict = weekly(np.r_[noise(40) + 2, noise(40, 1) - 2])
    assert (verdict.status, verdict.evidence.paired.first_won < 40) == ("tie", True)


def test_a_win_must_hold_over_the_seeds_too():
    seeds = np.tile(np.arange(3), 100)
    gains = noise(300) + np.array([2.0, 1.0, 0.0])[seeds]
    rows = {"time": np.repeat(np.arange(100), 3), "test": "sequential"}
    assert on_gains(gains, keys={"site": seeds}, **rows).promote
    paired = on_gains(gains, keys={"seed": seeds}, **rows).evidence.paired
    assert (paired.step_unit, paired.first_won, paired.e_value < 40) == ("seed", None, True)


@pytest.mark.parametrize("swapped", [False, True])
def test_classifiers_are_undecided_until_the_rare_class_has_turned_up(swapped):
    y = np.arange(6000) % 200 == 199
    fits = [
        traced(name, Point(values=risk * np.exp(0.1 * noise(6000))), y=y)
        for name, risk in (("high", 0.1), ("right", 0.005))
    ]
    old, new = fits[::-1] if swapped else fits
    early, later = (judge(old[:n], [new[:n]], POLICY).verdicts[0] for n in (1999, 2000))
    assert (early.favored, early.p_value) == ("tie", 1)
    assert "only 9 rows" in early.summary
    assert later.status == ("worse" if swapped else "passes")
    assert later.evidence.paired.first_won == (None if swapped else 2000)


def test_guards_see_harm_as_soon_as_under_auto():
    sites = np.tile(["a", "b"], 40)
    gains = noise(80) + np.where(sites == "a", 4, -0.9)
    rows = {"time": np.repeat(np.arange(40), 2), "keys": {"site": sites}, "guard_slices": ["site"]}
    verdict = on_gains(gains, test="sequential", **rows)
    assert codes(verdict.reasons) == ["slice_worse"]
    assert verdict.evidence.slices == on_gains(gains, **rows).evidence.slices


@pytest.mark.parametrize("gain", [0.3, -0.3])
def test_more_steps_is_the_typical_wait_for_a_decision(gain):
    runs = np.random.default_rng(0).normal(gain, size=(200, 600))
    serial, sizes = np.ones(200, bool), np.arange(20, 600, 10)
    decided = [sequential.sequential_test(runs[:, :n], serial, 0.05).p_value < 0.05 for n in sizes]
    typical = np.median(sizes[np.argmax(decided, axis=0)])
    said = [weekly(stats.zscore(run[:30]) + gain).evidence.power.more_steps for run in runs[:21]]
    assert 30 + np.median(said) == pytest.approx(typical, rel=0.25)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_wait_is_no_shorter_than_min_steps_nor_one_step_when_far_from_a_decision(sign):
    assert weekly(sign * (5 + stats.zscore(noise(5)))).evidence.power.more_steps >= 3
    near = weekly(sign * (0.9 + stats.zscore(noise(14))))
    assert (near.p_value > 0.1, near.evidence.power.more_steps > 1) == (True, True)


def test_harm_is_named_before_a_lead_that_is_within_noise():
    sites = np.tile(["a", "b"], 40)
    gains = noise(80) + np.where(sites == "a", 1.1, -1)
    rows = {"time": np.repeat(np.arange(40), 2), "keys": {"site": sites}, "guard_slices": ["site"]}
    verdict = on_gains(gains, **rows)
    assert codes(verdict.reasons)[:2] == ["not_significant", "slice_worse"]
    assert ("site" in verdict.summary, "noise" in verdict.summary) == (True, False)


class Archive:
    def __init__(self, policy=POLICY, timed=True):
        self.policy, self.timed, self.attempts = policy, timed, []

    def send(self, gains):
        time = np.arange(len(gains)) if self.timed else None
        old = given("old", noise(500, seed=99)[: len(gains)], time=time)
        new = given("new", old.scores.objectives["log_score"] + gains, time=time)
        judgement = judge(old, [new], self.policy, self.attempts)
        self.attempts += [judgement.attempt] if judgement.attempt else []
        return judgement.verdicts[0]


@pytest.mark.parametrize("timed", [True, False])
def test_a_growing_archive_spends_one_try(timed):
    archive, gains = Archive(timed=timed), noise(40) + 1.2
    verdicts = [archive.send(gains[:size]) for size in (*range(6, 41), 40)]
    assert {each.level for each in verdicts} == {0.05}
    assert verdicts[-1].promote
    assert "continue an earlier try" in check(verdicts[-1], "reuse").message
    other = archive.send(noise(40, seed=5)).evidence.reuse
    assert (other.try_number, other.new_share) == (2, 0)


def test_a_growing_archive_spends_tries_under_auto():
    archive, gains = Archive(Policy()), noise(40)
    assert [archive.send(gains[:n]).evidence.reuse.try_number for n in (30, 31, 32)] == [1, 2, 3]


def test_different_challengers_spend_tries_even_if_they_begin_alike():
    archive, start = Archive(), noise(10)
    archive.send(start)
    verdicts = [archive.send(np.r_[start, noise(40, seed)]) for seed in range(1, 51)]
    assert [each.evidence.reuse.try_number for each in verdicts] == list(range(1, 51))
    assert verdicts[-1].evidence.paired.e_threshold == pytest.approx(40 * 150)


def test_the_reuse_guard_points_to_live_trials():
    archive = Archive(Policy())
    refused = (archive.send(noise(60, seed) + 0.35) for seed in range(30))
    reason = next(r for each in refused for r in each.reasons if r.code == "reuse_guard")
    assert "live trial" in reason.message
