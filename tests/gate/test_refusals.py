from dataclasses import replace

import numpy as np
import pytest

from gate import Policy, judge, pointwise
from scoring.errors import RefusalError
from scoring.kinds import Point, Quantiles, StreamScores
from tests.support.judged import codes, given, traced, verdict

ONES = [1.0, 1.0, 1.0]
WEEKS = np.arange(1, 13)


def quantiles(name, levels):
    return traced(name, Quantiles(levels=levels, values=[levels] * 3), y=ONES)


def streamed(name, **ys):
    return given(name, ONES, streams={key: StreamScores(y=y) for key, y in ys.items()})


def weekly(name, weeks, gain=0.0):
    return given(name, -np.asarray(weeks, float) + gain, time=weeks)


OLD, NEW = given("old", ONES), given("new", ONES)
REFUSED = [
    ("length_mismatch", OLD, given("new", [1, 1]), {"common_rows": True}),
    ("key_mismatch", OLD, given("new", ONES, time=[1, 2, 3]), {}),
    (
        "key_mismatch",
        given("old", ONES, keys={"a": "xyz"}),
        given("new", ONES, keys={"b": "xyz"}),
        {},
    ),
    ("duplicate_key", weekly("old", [1, 1, 2]), weekly("new", [1, 2, 2]), {"common_rows": True}),
    ("missing_rows", weekly("old", [1, 2, 3]), weekly("new", [1, 2, 4]), {}),
    ("no_rows", weekly("old", [1, 2]), weekly("new", [3, 4]), {"common_rows": True}),
    (
        "observations_differ",
        given("old", ONES, y=[1, np.nan, 1]),
        given("new", ONES, y=[np.nan, 1, 1]),
        {},
    ),
    ("observations_differ", streamed("old", a=ONES), streamed("new", a=[1, None, 1]), {}),
    ("stream_mismatch", streamed("old", a=ONES, b=ONES), streamed("new", a=ONES), {}),
    ("stream_mismatch", streamed("old", a=ONES, b=ONES), NEW, {}),
    ("conditioning_mismatch", OLD, given("new", ONES, in_sample=True), {}),
    ("conditioning_mismatch", given("old", ONES, in_sample=True), NEW, {}),
    ("provenance_mismatch", OLD, given("new", ONES, provenance="posterior"), {}),
    (
        "support_mismatch",
        given("old", ONES, support="mass"),
        given("new", ONES, support="density"),
        {},
    ),
    ("missing_levels", quantiles("old", [0.1, 0.5, 0.9]), quantiles("new", [0.1, 0.5]), {}),
    ("seal_required", OLD, NEW, {"require_sealed": True}),
    ("objective_unavailable", OLD, traced("new", Point(values=ONES), y=ONES), {}),
    ("objective_unavailable", OLD, NEW, {"guard_objectives": {"crps": 0}}),
    ("unknown_column", OLD, NEW, {"cluster": "site"}),
    ("unknown_column", OLD, NEW, {"guard_slices": ["site"]}),
    ("duplicate_name", OLD, OLD, {}),
    ("not_finite", OLD, given("new", [1, 1e200, 1]), {}),
]


@pytest.mark.parametrize(("code", "old", "new", "policy"), REFUSED, ids=[r[0] for r in REFUSED])
def test_refused(code, old, new, policy):
    with pytest.raises(RefusalError) as refusal:
        verdict(old, new, **policy)
    assert refusal.value.code == code


def test_a_round_needs_challengers_with_their_own_names():
    for challengers, code in (([], "no_challenger"), ([NEW, NEW], "duplicate_name")):
        with pytest.raises(RefusalError) as refusal:
            judge(OLD, challengers, Policy())
        assert refusal.value.code == code


def test_different_outcomes_are_refused_with_their_rows():
    with pytest.raises(RefusalError) as refusal:
        verdict(given("old", ONES, y=[1, 2, 4]), given("new", ONES, y=np.log([1, 2, 4])))
    assert refusal.value.rows == ("row 1", "row 2", "row 3")


def test_challengers_must_agree_on_the_outcomes_when_the_champion_has_none():
    with pytest.raises(RefusalError, match="different observed values"):
        judge(OLD, [given("a", ONES, y=[1, 2, 3]), given("b", ONES, y=[1, 2, 4])], Policy())


def test_what_is_allowed_carries_the_weaker_stamps():
    sealed = replace(OLD, conditioning="hold_out_tail", provenance="posterior")
    result = verdict(sealed, NEW, allow_mixed_provenance=True)
    assert (result.conditioning, result.provenance) == ("hold_out_declared", "plug_in")
    assert result.evidence.stamps.champion.conditioning == "hold_out_tail"
    both = verdict(sealed, replace(sealed, name="new"), require_sealed=True)
    assert (both.conditioning, both.provenance) == ("hold_out_tail", "posterior")


def test_a_density_may_meet_a_mass_by_crps_but_their_log_scores_stay_apart():
    old = given("old", ONES, crps=ONES, support="mass")
    new = given("new", [2, 2, 2], crps=ONES, support="density")
    assert np.isnan(judge(old, [new], Policy(objective="crps")).table[1].delta_elpd)


def test_unequal_periods():
    old, new = weekly("old", WEEKS), weekly("new", np.delete(WEEKS, [4, 5]), np.tile([1, 1.01], 5))
    with pytest.raises(RefusalError) as refusal:
        verdict(old, new)
    assert refusal.value.rows == ("time=5", "time=6")
    judgement = judge(old, [new], Policy(common_rows=True))
    (result,) = judgement.verdicts
    assert [row.t_score for row in judgement.table] == [10, 10]
    rows = result.evidence.rows
    assert (rows.champion_dropped, rows.champion_score_dropped, result.promote) == (2, -5.5, True)
    assert "dropped 2 of the 12 rows of 'old'" in str(result.caveats)


@pytest.mark.parametrize(("kept", "promote"), [(16, True), (15, False)])
def test_dropping_over_a_fifth_needs_review(kept, promote):
    new = weekly("new", range(kept), np.resize([1, 1.01], kept))
    result = verdict(weekly("old", range(20)), new, common_rows=True)
    assert (result.promote, result.needs_review) == (promote, not promote)


def test_extra_and_unobserved_rows_are_left_out_and_counted():
    y = np.r_[np.ones(10), np.nan, np.nan]
    old = given("old", np.zeros(12), time=WEEKS, y=y)
    new = given("new", np.ones(13), time=np.r_[0, WEEKS], y=np.r_[1, y])
    result = verdict(old, new)
    rows = result.evidence.rows
    assert (rows.judged, rows.champion_unobserved, rows.challenger_extra) == (10, 2, 1)
    assert "rows_left_out" in codes(result.caveats)


def test_pointwise_gives_the_rows_that_all_fits_share():
    challengers = [weekly("a", WEEKS[1:], 1), weekly("b", WEEKS[:-1], 2), weekly("c", WEEKS, 3)]
    old, policy = weekly("old", WEEKS), Policy(common_rows=True)
    aligned = pointwise(old, challengers, policy)
    for trace in (aligned.champion, *aligned.challengers):
        assert trace.rows.time.tolist() == list(range(2, 12))
    assert [gains.tolist() for gains in aligned.gains] == [[1] * 10, [2] * 10, [3] * 10]
    verdicts = judge(old, challengers, policy).verdicts
    assert [each.evidence.rows.challenger_dropped for each in verdicts] == [1, 1, 2]
