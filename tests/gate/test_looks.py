from dataclasses import fields, replace

import numpy as np
import pytest
from scipy import special

from gate import Look, PastSteps, Policy, judge, past_steps
from gate.reuse.accounting import Rollback
from scoring.kinds import Point
from tests.support.judged import codes, given, traced

POLICY = Policy(test="sequential", common_rows=True)


def fits(gain=0.5, steps=60, sites=4, seed=0, weighted=False, dated=False, **columns):
    rng, time = np.random.default_rng(seed), np.repeat(np.arange(steps), sites)
    rows = {"time": time, "keys": {"site": np.tile(np.arange(sites), steps), **columns}}
    base = rng.normal(size=len(time))
    pair = given("old", base, **rows), given("new", base + rng.normal(gain, 1, len(time)), **rows)
    changes = {"weights": rng.uniform(1, 3, len(time)) * (1 + time / 30)} if weighted else {}
    if dated:
        changes["time"] = (np.datetime64("2025-01-04") + 7 * time).astype("datetime64[us]")
    return [replace(fit, rows=replace(fit.rows, **changes)) for fit in pair]


def looked(old, new, policy=POLICY, **look):
    return judge(old, [new], policy, look=Look(**look)).verdicts[0]


def joined(*parts):
    return PastSteps(
        *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(PastSteps))
    )


def with_past(old, new, first_recent, policy=POLICY):
    """The rows before `first_recent` go into two interleaved sums."""
    rows = np.arange(len(old))
    parts = [past_steps(old[rows[at:first_recent:2]], new, policy) for at in (1, 0)]
    recent = old[first_recent:]
    answered = new[recent.rows.positions_of(new.rows) >= 0]
    return looked(recent, answered, policy, past=joined(*parts))


def test_a_look_spends_nothing_and_pools_its_rivals():
    old, new = fits(gain=0.35)
    earlier = [judge(old, [fits(gain=gain)[1]], POLICY).attempt for gain in (0.1, 0.2)]
    judgement = judge(old, [new], POLICY, earlier, look=Look())
    (alone,) = judgement.verdicts
    assert (judgement.attempt, alone.level, alone.promote) == (None, 0.05, True)
    rivals = int(0.05 / alone.p_value) + 1
    pooled = looked(old, new, rivals=rivals)
    assert codes(pooled.reasons) == ["multiplicity"]
    assert pooled.evidence.paired.e_threshold == pytest.approx(40 * rivals)
    assert pooled.evidence.power.more_steps > 0


def test_a_fit_that_was_rolled_back_stays_blocked():
    old, new = fits()
    judgement = judge(old, [new], POLICY, (), {"new": Rollback("new", "slow")}, look=Look())
    assert codes(judgement.verdicts[0].reasons) == ["rolled_back"]


@pytest.mark.parametrize("options", [{}, {"weighted": True}, {"dated": True}, {"gain": -0.5}])
@pytest.mark.parametrize("first_recent", [3, 121, 236, 239])
def test_sums_give_the_verdict_that_the_rows_would(first_recent, options):
    old, new = fits(**options)
    new = new[np.arange(len(new)) % 11 != 5]
    whole, split = looked(old, new), with_past(old, new, first_recent)
    assert split.status == whole.status != "tie"
    assert split.ci == pytest.approx(whole.ci)
    ours, theirs = (each.evidence.paired for each in (split, whole))
    for name in ("delta", "e_value", "steps", "rows", "champion_score", "challenger_score"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    assert split.evidence.min_steps == whole.evidence.min_steps
    assert split.evidence.power.detectable_gain == pytest.approx(
        whole.evidence.power.detectable_gain
    )
    assert split.evidence.rows.challenger_lacking == whole.evidence.rows.challenger_lacking
    assert "recent_rows" in set(codes(split.caveats)) - set(codes(whole.caveats))


def test_the_effect_floor_counts_the_past():
    (old, slight), great = fits(gain=0.3), fits(gain=1.5)[1]
    policy = POLICY.model_copy(update={"min_effect": 1.0})
    past = past_steps(old[:220], slight, policy)
    assert "min_effect" in codes(looked(old[220:], great[220:], policy, past=past).reasons)


@pytest.mark.parametrize("lacking", [None, slice(200, None)])
def test_rows_skipped_long_ago_still_count(lacking):
    old, new = fits(gain=1)
    past = past_steps(old[:80], None if lacking is None else new[lacking], POLICY)
    verdict = looked(old[80:], new[80:], past=past)
    assert codes(verdict.reasons) == ["too_many_dropped"]
    assert "33%" in verdict.summary


def test_an_impossible_outcome_long_ago_still_bars():
    old, new = fits()
    new.scores.objectives["log_score"][9] = -np.inf
    verdict = with_past(old, new, 100)
    assert (codes(verdict.reasons)[0], verdict.delta) == ("impossible_outcome", -np.inf)
    assert "time=2" in verdict.reasons[0].message


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize(("gain", "promoted"), [(1.0, True), (0.1, False)])
def test_fits_that_agree_of_late_are_judged_on_the_past(gain, promoted, cluster):
    old, new = fits(gain, sites=10, seed=1)
    policy = POLICY.model_copy(update={"cluster": cluster})
    past = past_steps(old[:500], new, policy)
    verdict = looked(old[500:], replace(old[500:], name="new"), policy, past=past)
    assert verdict.delta > 0
    assert verdict.promote == promoted


def test_the_few_origins_in_the_traces_do_not_cap_the_evidence():
    origins = np.repeat(np.arange(60), 4) - np.tile(np.arange(4), 60)
    assert with_past(*fits(origin=origins), 224).promote


def test_seeds_must_hold_with_a_past_too():
    old, new = fits(gain=0, run_seed=np.tile(np.arange(4), 60))
    new.scores.objectives["log_score"][::4] += 4
    verdict = with_past(old, new, 120)
    assert (verdict.status, verdict.evidence.paired.step_unit) == ("tie", "seed")
    assert verdict.delta == pytest.approx(looked(old, new).delta)


def test_prospective_is_the_strongest_stamp():
    old, new = (replace(fit, conditioning="prospective") for fit in fits())
    verdict = looked(old, new, POLICY.model_copy(update={"require_sealed": True}))
    assert (verdict.promote, verdict.conditioning) == (True, "prospective")
    assert looked(replace(old, conditioning="hold_out_tail"), new).conditioning == "hold_out_tail"


def test_a_trial_on_auc_survives_a_past_with_one_class():
    rng, policy = (
        np.random.default_rng(0),
        POLICY.model_copy(update={"objective": "auc", "require_calibration": False}),
    )
    y = (rng.random(3000) < 0.3) & (np.arange(3000) >= 500)
    rows = {"y": y, "time": np.arange(3000) // 50, "keys": {"id": range(3000)}}
    old, new = (
        traced(name, Point(values=special.expit(rng.normal(skill * y))), **rows)
        for name, skill in (("old", 0.5), ("new", 1.5))
    )
    past = joined(*(past_steps(old[at : at + 500], new, policy) for at in range(0, 2000, 500)))
    verdict = looked(old[2000:], new[2000:], policy, past=past)
    assert (verdict.promote, verdict.evidence.paired.steps) == (True, 50)
    whole = judge(old, [new], policy).verdicts[0]
    assert verdict.delta == pytest.approx(whole.delta, abs=0.01)
    assert whole.evidence.paired.first_won > 10
