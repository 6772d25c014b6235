"""Evidence is counted in independent units."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.api import OLS

from gate import Policy, judge
from gate.stats.shared_luck import crossing_variance, shared_luck_p_value
from scoring.errors import RefusalError
from tests.support.grouped import (
    THREE_WAYS,
    crossed,
    decided_by,
    described,
    from_losses,
    from_table,
    lucky,
    with_attributes,
)
from tests.support.judged import codes, gains_with_p, given, on_gains, verdict
from tests.support.reading import traces, write


@THREE_WAYS
def test_week_labels_are_the_steps(tmp_path, shift, status):
    frame = crossed(week=[f"2019 W{w:02}" for w in range(2, 26)], region=list("abcdefghijklmno"))
    result = from_table(tmp_path, frame, lucky(frame.week, shift))
    assert (result.status, result.evidence.paired.steps) == (status, 24)


@THREE_WAYS
@pytest.mark.parametrize("repeat", ["epoch", "repeat", "trial"])
def test_a_question_asked_five_times_is_one_step(tmp_path, repeat, shift, status):
    frame = crossed(**{"id": range(80), repeat: range(5)})
    result = from_losses(tmp_path, frame, lucky(frame.id, shift))
    assert (result.status, decided_by(result)) == (status, ("id", 80))


@THREE_WAYS
@pytest.mark.parametrize("sort", [False, True])
def test_customers_that_only_the_observations_name(tmp_path, sort, shift, status):
    owner = np.random.default_rng(1).permutation(np.arange(500) % 60)
    owner, ids = np.sort(owner) if sort else owner, {"id": range(500)}
    columns = {**ids, "customer": [f"c{each}" for each in owner], "y": 50.5}
    observed = write(tmp_path / "observed.csv", columns)
    old = write(tmp_path / "old.csv", {**ids, "prediction": 80.5})
    new = write(tmp_path / "new.csv", {**ids, "prediction": 80.5 - lucky(owner, shift)})
    fits = traces(old, new, observed=observed)
    result, stated = verdict(*fits), verdict(*fits, cluster="customer")
    assert (result.status, decided_by(result)) == (status, ("customer", 60))
    assert (stated.status, decided_by(stated)) == (status, ("customer", 60))
    assert "one for each `customer`" in result.reasons[0].message


@THREE_WAYS
@pytest.mark.parametrize("options", [{}, {"keys": ("id", "seed")}])
def test_five_seeds_are_five_steps_and_enough(tmp_path, options, shift, status):
    frame = crossed(seed=range(5), id=range(80))
    result = from_losses(tmp_path, frame, lucky(frame.seed, shift), **options)
    assert (result.status, decided_by(result)) == (status, ("seed", 5))


@pytest.mark.parametrize("name", ["Seed", "random_state", "cutoff", "forecast_origin", "Cut-off"])
def test_few_seeds_or_origins_get_students_test_and_spend_a_try(name):
    run = np.arange(120) % 4
    gains = lucky(run, 3)
    judgement = judge(
        given("old", 0 * gains), [described(given("new", gains), **{name: run.tolist()})], Policy()
    )
    (result,) = judgement.verdicts
    sums = np.bincount(run, gains)
    assert result.evidence.paired.se == pytest.approx(stats.sem(sums) / 30)
    assert (result.promote, result.evidence.paired.df) == (True, 3)
    assert judgement.attempt is not None


@pytest.mark.parametrize(("shift", "status"), [(6, "review"), (0, "tie"), (-6, "worse")])
@pytest.mark.parametrize("shape", ["date", "origin"])
def test_one_date_or_one_origin_is_one_draw(tmp_path, shape, shift, status):
    frame = pd.DataFrame({"date": "2025-01-04", "store": [f"s{n}" for n in range(36)]})
    settled = {"cluster": "store"}
    if shape == "origin":
        frame = pd.DataFrame(
            {"ds": pd.date_range("2025-01-01", periods=36), "cutoff": "2024-12-31"}
        )
        settled = {"independent": True}
    gains = lucky(range(36), shift)
    result = from_table(tmp_path, frame, gains)
    assert (result.status, "one_draw" in codes(result.reasons)) == (status, True)
    assert "`cluster`" in result.reasons[-1 - (status == "tie")].message
    assert from_table(tmp_path, frame, gains, **settled).promote == (shift > 0)


@pytest.mark.parametrize("seed", range(12))
def test_no_verdict_depends_on_a_keys_name(seed):
    rng = np.random.default_rng(seed)
    frame = crossed(a=range([12, 40][seed % 2]), b=range(12), c=range(2))
    if seed % 3 == 0:
        frame["a"] = rng.permutation(len(frame))
    gains = 0.1 + 0.3 * np.sin(frame.a / 5) * (seed % 4) + rng.normal(size=len(frame))
    results = [
        on_gains(gains.to_numpy(), keys=dict(zip(names, frame.T.to_numpy().tolist(), strict=True)))
        for names in (("id", "epoch", "fold"), ("doc_id", "epoch", "arm"), ("z", "y", "x"))
    ]
    assert len({(each.status, each.evidence.paired.steps) for each in results}) == 1
    assert [each.p_value for each in results] == pytest.approx([results[0].p_value] * 3)


def test_a_fixed_panel_is_no_sample_of_sites_but_passing_customers_are():
    time, regular = np.repeat(np.arange(60), 30), np.tile(np.arange(30), 60)
    for site, unit in ((regular, "time"), (regular % 10 + 10 * (time // 20), "group")):
        result = with_attributes(lucky(site, 0.3), {"site": site.tolist()}, time)
        found = [result.evidence.paired, *result.evidence.paired.other_groupings]
        assert {each.step_unit for each in found} == {"time", unit}


def test_labels_in_order_can_be_a_series_and_both_ways_of_a_panel_count():
    frame = crossed(week=[f"2019 W{week:02}" for week in range(1, 53)], region=range(25))
    keys = {name: frame[name].tolist() for name in frame}
    swing = on_gains(np.repeat(np.sin(np.arange(52) / 8), 25) + lucky(range(1300), 0), keys=keys)
    assert (decided_by(swing), swing.evidence.paired.series) == (("week", 52), True)
    assert decided_by(on_gains(lucky(frame.region, 0.3), keys=keys)) == ("region", 25)


def test_crossed_luck_adds_up_as_in_two_way_clustering():
    frame = crossed(a=range(60), b=range(70))
    gains = lucky(frame.a, 0.1, seed=3) + lucky(frame.b, 0, seed=4)
    paired = on_gains(gains, keys={name: frame[name].tolist() for name in frame}).evidence.paired
    fitted = OLS(gains, np.ones(len(gains))).fit(cov_type="cluster", cov_kwds={"groups": frame})
    assert paired.widening > 1.3
    assert paired.se == pytest.approx(fitted.bse[0], rel=0.01)
    residuals, a = gains - gains.mean(), frame.a.to_numpy()
    assert crossing_variance(residuals, a, a // 3) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("shares", [np.ones(30), np.r_[200, np.ones(29)], np.ones(300)])
def test_independent_rows_seldom_seem_to_share_luck(shares):
    rng = np.random.default_rng(0)
    group = pd.factorize(rng.choice(len(shares), 600, p=shares / shares.sum()))[0]
    lines = rng.standard_t(4, size=(1000, 600)) * (1 + group % 3)
    found = [shared_luck_p_value(x - x.mean(), group, np.bincount(group) / 600) for x in lines]
    assert np.mean(np.array(found) < 0.05) == pytest.approx(0.05, abs=0.025)


def test_harmless_columns_do_not_hide_the_one_whose_rows_share_luck():
    rng, owner = np.random.default_rng(0), np.arange(600) % 20
    noise = stats.zscore(rng.normal(size=(30, 20))).ravel()
    gains = noise + 0.233 * stats.zscore(rng.normal(size=20))[owner] + 0.1
    assert 0.15 / 7 < shared_luck_p_value(gains - 0.1, owner, np.full(20, 0.05)) < 0.3 / 8
    others = {f"x{n}": rng.integers(0, 50, 600).tolist() for n in range(6)}
    assert with_attributes(gains, {}).promote
    result = with_attributes(gains, {"customer": owner.tolist(), **others})
    assert (result.status, decided_by(result)) == ("tie", ("customer", 20))


def test_rows_with_no_customer_are_each_a_step_and_together_a_slice():
    owner = np.random.default_rng(0).permutation(np.r_[np.arange(200) % 25, np.arange(100, 140)])
    gains = lucky(owner, 3) - 4 * (owner >= 100)
    names = {"customer": [each if each < 100 else None for each in owner.tolist()]}
    result = with_attributes(gains, names, guard_slices=["customer"])
    assert decided_by(result) == ("customer", 65)
    assert "customer=(missing)" in result.summary


def test_the_other_checks_and_the_table_have_the_paired_tests_se():
    owner = np.arange(1200) % 40
    gains = lucky(owner, 0.3)
    old, new = (
        given(name, values, elpd_pointwise=values, n_params=1)
        for name, values in (("old", 0 * gains), ("new", gains))
    )
    judgement = judge(old, [described(new, customer=owner.tolist())], Policy(nonnested=True))
    evidence = judgement.verdicts[0].evidence
    se = evidence.paired.se * 1200
    assert (evidence.elpd.se, judgement.table[1].se_delta_elpd) == pytest.approx((se, se))
    assert evidence.vuong.statistic == pytest.approx(gains.sum() / se)
    assert not (evidence.vuong.passed)
    assert not (evidence.clarke.passed)
    assert not (evidence.elpd.passed)
    by_row = verdict(old, new, nonnested=True).evidence
    assert all(each.passed for each in (by_row.vuong, by_row.clarke, by_row.elpd))


def test_a_short_series_must_reach_a_lower_level():
    gains = np.array([1, -1, 1, 1, -1, -1, 1, -1, -1, 1, 1, -1]) + 0.5
    result = on_gains(gains, time=range(12))
    assert result.level == pytest.approx(0.05 * (12 / 26) ** 2)
    assert result.level < result.p_value < 0.05
    assert (result.status, codes(result.reasons)) == ("review", ["slow_swing"])
    assert "p < 0.0107" in result.reasons[0].message
    assert on_gains(gains + 1, time=range(12)).promote
    assert on_gains(gains, time=range(12), independent=True).level == 0.05


def weighted(gains, weights, attributes=None, **policy):
    old = given("old", np.zeros(len(gains)), elpd_pointwise=np.zeros(len(gains)), n_params=1)
    new = given("new", gains, elpd_pointwise=np.maximum(gains, -99), n_params=1)
    return judge(described(old, weights, **attributes or {}), [new], Policy(**policy))


def test_weights_count_in_every_check():
    part = np.arange(300) % 3
    gains, weights = lucky(range(300), 0) + np.where(part, 2, -1), np.where(part, 1.0, 10)
    side = np.arange(300) % 2
    judgement = weighted(gains, weights, {"side": side.tolist()}, nonnested=True)
    (result,), mean = judgement.verdicts, np.average(gains, weights=weights)
    assert (result.status, result.delta) == ("worse", pytest.approx(mean))
    evidence = result.evidence
    totals = evidence.elpd.elpd_diff, evidence.drivers.total_gain, judgement.table[1].delta_elpd
    assert (*totals, judgement.table[1].elpd) == pytest.approx((300 * mean,) * 4)
    assert evidence.vuong.statistic < 0
    assert (evidence.clarke.wins > 150, evidence.clarke.passed) == (True, False)
    for at, listed in enumerate(evidence.slices.columns[0].slices):
        alone = weighted(gains[side == at], weights[side == at]).verdicts[0]
        assert (listed.delta, *listed.ci) == pytest.approx((alone.delta, *alone.ci))


def test_rows_of_no_weight_are_no_evidence_and_a_few_heavy_rows_are_few_steps():
    gains = gains_with_p(1e-6)
    padded = weighted(np.r_[gains, -np.inf, np.zeros(59)], np.r_[np.full(40, 7.0), np.zeros(60)])
    (result,) = padded.verdicts
    assert (result.p_value, result.promote) == (pytest.approx(on_gains(gains).p_value), True)
    assert (result.evidence.paired.steps, result.evidence.rows.weightless) == (40, 60)
    (heavy,) = weighted(gains + 3, np.r_[np.full(3, 1000.0), np.ones(37)]).verdicts
    assert (heavy.evidence.min_steps.steps, heavy.promote) == (3, False)


def test_fits_that_weigh_rows_differently_are_refused():
    old, new, weights = given("old", np.zeros(40)), given("new", gains_with_p(1e-6)), np.ones(40)
    assert verdict(described(old, weights), described(new, 3 * weights)).promote
    with pytest.raises(RefusalError) as caught:
        verdict(described(old, weights), described(new, np.r_[2, weights[1:]]))
    assert caught.value.code == "weights_differ"


@pytest.mark.parametrize(
    ("rows", "shift", "status"), [(80, 2, "passes"), (81, 2, "review"), (81, -2, "worse")]
)
def test_a_win_on_under_half_of_the_challengers_rows_needs_review(rows, shift, status):
    new = given("new", lucky(range(rows), shift), time=range(rows))
    assert verdict(given("old", np.zeros(40), time=range(40)), new).status == status
