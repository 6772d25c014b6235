"""Nothing in a verdict's JSON contradicts its decision, and it names where the challenger lost."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from gate import Policy, judge
from gate.restating import is_beyond_settling, restated
from tests.support.judged import check, given, on_gains
from tests.support.showcase import compared, duel
from tests.support.showcase import given as sent


def noise(size, seed=0):
    return stats.zscore(np.random.default_rng(seed).normal(size=size))


@pytest.mark.parametrize("mean", [7e-4, -7e-4])
def test_a_tie_on_many_rows_asks_for_no_more(mean):
    tie = on_gains(noise(5048) + mean)
    assert tie.reasons[0].message.endswith("; the two are as good as equal.")
    assert tie.evidence.power.more_steps is None
    assert "more step" not in tie.model_dump_json()


@pytest.mark.parametrize("gain", [5, -5, 0.5])
def test_a_large_difference_on_a_few_steps_can_still_be_settled(gain):
    early = on_gains(noise(5) + gain, time=range(5), test="sequential")
    assert (is_beyond_settling(early), early.evidence.power.more_steps > 0) == (False, True)


@pytest.mark.parametrize("seed", range(12))
def test_restating_twice_changes_nothing(seed):
    size, gain = (8, 60, 3000)[seed % 3], (0, 1e-3, -0.05, 0.5)[seed % 4]
    once = on_gains(noise(size, seed) + gain)
    assert restated(once).model_dump_json() == once.model_dump_json()


@pytest.mark.parametrize(
    ("gain", "floor", "outcome"),
    [(1, 0, "unavailable"), (-1, 0, "unavailable"), (1, 0.1, "passed"), (1, 2, "failed")],
)
def test_only_a_floor_that_was_set_passes_or_fails(gain, floor, outcome):
    assert check(on_gains(noise(50) + gain, min_effect=floor), "effect").outcome == outcome


def test_the_tables_tier_says_which_fit_it_favours():
    gains = {"good": noise(50) + 1, "poor": noise(50) - 1, "alike": noise(50)}
    fits = [given(name, each) for name, each in gains.items()]
    table = judge(given("old", np.zeros(50)), fits, Policy()).table
    assert [(row.evidence, row.favored) for row in table] == [
        (None, None),
        ("overwhelming", "challenger"),
        ("overwhelming", "champion"),
        ("within_noise", "tie"),
    ]


def test_a_log_scale_is_named_where_the_gain_is():
    y = np.random.default_rng(0).gamma(20, 5, 60)
    old, new = (sent(name, "point", values=y * by) for name, by in (("old", 1.5), ("new", 1.1)))
    for scale in ("natural", "log"):
        (won,) = compared(duel({"y": y.tolist()}, old, new, scale=scale))[0].verdicts
        for said in (won.summary, won.reasons[0].message):
            assert ("on the log scale" in said) == (scale == "log")


def test_no_part_is_said_to_carry_more_than_the_whole_difference():
    gains = np.r_[np.full(39, -0.1), 20]
    (carried,) = (each for each in on_gains(gains).caveats if each.code == "concentrated")
    assert "all comes from 1 of 40 steps" in carried.message


def test_the_lost_time_steps_are_listed_however_small():
    gains = np.full((20, 2), 5.0)
    gains[[3, 11]] = [[-1, 0.5], [-1, -1]]
    keys = {"site": ["a", "b"] * 20}
    drivers = on_gains(gains.ravel(), time=np.repeat(range(20), 2), keys=keys).evidence.drivers
    assert (drivers.lost_steps, drivers.time_steps) == (2, 20)
    worst = [(each.label, each.gain) for each in drivers.worst_steps]
    assert worst == [("time=11", -2), ("time=3", -0.5)]


def test_a_harmed_slice_has_both_fits_own_metric_and_the_drivers_add_up_to_the_gain():
    rng, small = np.random.default_rng(0), np.arange(3000) < 600
    y = rng.integers(0, 2, 3000)
    old, new = (y * np.where(small, *by) + rng.normal(size=3000) for by in ((2, 1), (0.5, 3)))
    keys = {"id": list(range(3000)), "segment": np.where(small, "new", "other").tolist()}
    fits = sent("old", "point", values=old), sent("new", "point", values=new)
    (won,) = compared(duel({"y": y.tolist(), "keys": keys}, *fits, objective="auc"))[0].verdicts
    ((_, harmed),) = won.evidence.slices.harmed
    before, after = (roc_auc_score(y[small], each[small]) for each in (old, new))
    assert (harmed.harm.champion_score, harmed.harm.challenger_score) == pytest.approx(
        (before, after)
    )
    assert harmed.harm.change == f"AUC fell from {before:.3g} to {after:.3g}"
    assert won.evidence.drivers.total_gain == pytest.approx(won.delta)
