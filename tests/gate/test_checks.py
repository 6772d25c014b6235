import numpy as np
import pytest
from scipy import stats

from gate import Policy
from gate.pairing.significance import mean_tests
from scoring.kinds import Point
from tests.support.judged import check, codes, gains_with_p, given, on_gains, traced, verdict

NOISE = stats.zscore(np.random.default_rng(1).normal(size=200))
ZEROS = np.zeros(200)


def swap(gains, extra=0, **policy):
    new = given("new", gains, n_params=2 + extra, nonnested=True)
    return verdict(given("old", ZEROS, n_params=2), new, **policy)


def test_a_family_swap_pays_for_its_parameters():
    assert swap(NOISE + 0.4).promote
    costly = swap(NOISE + 0.4, extra=30)
    assert (costly.favored, codes(costly.reasons)) == ("tie", ["vuong", "clarke"])
    assert costly.evidence.clarke.wins == np.sum(30 * np.log(200) / 400 < NOISE + 0.4)


def test_clarke_can_veto_a_win_in_the_tails_and_says_so():
    result = swap(np.where(np.arange(200) % 4, -0.1, 3))
    assert (result.favored, codes(result.reasons)) == ("tie", ["clarke"])
    assert "tails" in result.reasons[0].message
    assert "clarke_median" in codes(result.caveats)


def test_a_required_family_swap_that_cannot_run_is_no_pass():
    for old, new in (
        (given("old", ZEROS), given("new", NOISE + 1)),
        (given("old", loss=ZEROS, n_params=1), given("new", loss=NOISE - 1, n_params=1)),
    ):
        assert verdict(old, new).promote
        result = verdict(old, new, nonnested=True)
        assert (result.favored, codes(result.reasons)) == ("tie", ["nonnested_unavailable"])
        assert (result.evidence.vuong, check(result, "vuong").outcome) == (None, "unavailable")


@pytest.mark.parametrize(("lead", "favored"), [(0.15, "challenger"), (0.13, "tie"), (-1, "tie")])
def test_the_elpd_must_lead_by_two_standard_errors(lead, favored):
    old = given("old", ZEROS, elpd_pointwise=ZEROS)
    assert verdict(old, given("new", NOISE + 1, elpd_pointwise=NOISE + lead)).favored == favored


@pytest.mark.parametrize(("sign", "clear"), [(1, "challenger"), (-1, "champion")])
def test_a_difference_within_the_filters_noise_is_a_tie(sign, clear):
    def against(spread):
        replicates = sign * 0.1 + spread * np.array([-1, 0, 1]) + 0.01 * NOISE[:, None]
        return verdict(given("old", ZEROS), given("new", log_score_replicates=replicates))

    assert against(0.001).favored == clear
    noisy = against(0.12)
    assert noisy.p_value < 1e-6
    assert (noisy.favored, "filter_noise" in codes(noisy.reasons)) == ("tie", True)


def test_checks_still_run_after_one_has_failed():
    result = swap(NOISE - 1, min_effect=1)
    assert [check(result, name).outcome for name in ("paired", "effect", "vuong")] == ["failed"] * 3


@pytest.mark.parametrize(("margin", "promote"), [(0, False), (0.2, False), (0.45, True), (1, True)])
def test_a_guarded_objective_blocks_only_when_significantly_past_its_margin(margin, promote):
    old, new = given("old", ZEROS, crps=ZEROS + 5), given("new", NOISE + 1, crps=NOISE + 5.5)
    result = verdict(old, new, guard_objectives={"crps": margin})
    assert (result.favored, result.promote) == ("challenger", promote)
    assert result.evidence.guard_objectives.objectives[0].delta == pytest.approx(-0.5)


def test_a_guarded_objective_with_no_vector_is_held_to_its_margin():
    even = np.linspace(0, 1, 200)
    old, new = given("old", ZEROS, pit=even), given("new", NOISE + 1, pit=even**2)
    for margin, reasons in ((0.05, ["guard_objective"]), (1, ["better"])):
        guard = {"guard_objectives": {"calibration_error": margin}, "require_calibration": False}
        assert codes(verdict(old, new, **guard).reasons) == reasons


def panel(gains, **policy):
    weeks, sites = gains.shape
    keys = {"site": np.tile(np.arange(sites), weeks).tolist()}
    return on_gains(gains.ravel(), time=np.repeat(np.arange(weeks), sites), keys=keys, **policy)


def test_a_worse_slice_is_reported_and_blocks_only_when_guarded():
    gains = np.random.default_rng(0).normal([2, 2, -1.5, 2], size=(60, 4))
    free, guarded = panel(gains), panel(gains, guard_slices=["site"])
    assert (free.promote, guarded.promote, guarded.favored) == (True, False, "challenger")
    assert "site=2" in guarded.summary
    for site, listed in enumerate(guarded.evidence.slices.columns[0].slices):
        alone = on_gains(gains[:, site], time=range(60))
        assert (listed.delta, listed.p_value) == pytest.approx((alone.delta, alone.p_value))
        assert listed.ci == pytest.approx(alone.ci)
        assert listed.blocks == (site == 2)
        assert listed.p_adjusted == pytest.approx(4 * alone.p_value if site == 2 else 1)


@pytest.mark.parametrize("policy", [{}, {"cluster": "group"}, {"test": "newey_west"}])
def test_ragged_slices_are_tested_on_their_own_steps(policy):
    rng = np.random.default_rng(0)
    gains, time = rng.normal(size=300), rng.integers(0, 40, 300)
    keys = {
        "id": np.arange(300),
        "group": rng.integers(0, 20, 300),
        "site": rng.integers(0, 4, 300),
    }

    def judged(rows):
        own = {name: values[rows].tolist() for name, values in keys.items()}
        return on_gains(gains[rows], time=time[rows], keys=own, **policy)

    columns = {each.column: each for each in judged(slice(None)).evidence.slices.columns}
    assert list(columns) == ["group", "site"]
    for site, listed in enumerate(columns["site"].slices):
        assert listed.ci == pytest.approx(judged(keys["site"] == site).ci)


def test_many_slices_are_all_guarded_but_few_are_listed():
    gains = np.random.default_rng(0).normal(1, size=(30, 500))
    gains[:, 321] = -0.01 + 1e-5 * gains[:, 321]
    gains[:, :100] *= 30 * (-1) ** np.arange(30)[:, None]
    result = panel(gains, guard_slices=["site"], independent=True)
    (column,) = result.evidence.slices.columns
    assert (column.count, len(column.slices)) == (500, 60)
    assert [each.value for each in column.slices if each.blocks] == ["321"]


def test_two_equal_losses_in_a_slice_are_no_proof():
    gains = np.r_[-1, -1, np.ones(98)]
    keys = {"id": range(100), "site": (np.arange(100) // 2).tolist()}
    assert on_gains(gains, keys=keys, guard_slices=["site"]).promote


def test_a_guard_on_slices_that_cannot_be_tested_is_no_pass():
    result = on_gains(NOISE + 1, keys={"id": range(200)}, guard_slices=["id"])
    assert (codes(result.reasons), result.needs_review) == (["slices_unavailable"], True)


def test_a_tie_says_what_could_have_been_seen_and_what_would_settle_it():
    result = on_gains(gains_with_p(0.2, size=100), test="paired_t")
    power, rng = result.evidence.power, np.random.default_rng(0)
    assert codes(result.reasons) == ["not_significant", "power"]
    for gain, steps in ((power.detectable_gain, 100), (result.delta, 100 + power.more_steps)):
        lines = rng.normal(gain, size=(3000, steps))
        found = mean_tests(lines, np.zeros(3000, bool), Policy(test="paired_t")).lower > 0
        assert found.mean() == pytest.approx(0.8, abs=0.025)
    assert on_gains(-gains_with_p(0.2)).evidence.power.more_steps is None


@pytest.mark.parametrize(("skewed", "least"), [(False, 0.74), (True, 0.66)])
def test_the_detectable_gain_of_a_short_series_is_found_in_the_next_one(skewed, least):
    rng, shape = np.random.default_rng(0), (300, 50)
    noise = [1 - rng.chisquare(1, shape) if skewed else rng.normal(size=shape) for _ in range(6)]
    claimed = [on_gains(each, time=range(50)).evidence.power.detectable_gain for each in noise[0]]
    lines = np.concatenate(noise[1:]) + np.tile(claimed, 5)[:, None]
    found = mean_tests(lines, np.ones(len(lines), bool), Policy()).lower > 0
    assert least <= found.mean() <= 0.84


def test_the_steps_that_carry_the_difference_are_named():
    gains = NOISE / 100
    gains[[17, 90]] = 30, -10
    result = on_gains(gains, time=range(200))
    first, second, *_ = result.evidence.drivers.steps
    assert (first.label, second.label) == ("time=17", "time=90")
    assert (first.share, second.share) == pytest.approx((1.5, -0.5), abs=0.01)
    assert "concentrated" in codes(result.caveats)
    assert "concentrated" not in codes(on_gains(NOISE + 0.001, time=range(200)).caveats)


def test_a_site_with_large_counts_suggests_the_log_scale():
    y = np.tile([10] * 7 + [10_000], 25)
    rows = {"y": y, "time": np.arange(200) // 8, "keys": {"site": list("abcdefgh") * 25}}
    old, new = (traced(n, Point(values=y * f), **rows) for n, f in (("old", 1.2), ("new", 1.1)))
    result = verdict(old, new)
    assert result.evidence.drivers.slices[0].label == "site=h"
    assert "`scale: log`" in next(c.message for c in result.caveats if c.code == "concentrated")
