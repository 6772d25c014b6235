"""Non-inferiority, percentages, proof for guards, limits and the ranking."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gate import Policy, judge
from scoring.kinds import Point
from tests.support.judged import codes, given, normal, observed_on, traced, verdict

SIZE = 400
RANDOM = np.random.default_rng(0)
BASE = RANDOM.uniform(5, 15, SIZE)
NOISE = stats.zscore(RANDOM.normal(size=SIZE))
SITES = {"id": range(SIZE), "site": np.arange(SIZE) % 4}


def fit(name, extra=0.0, **fields):
    return given(name, loss=BASE + extra, keys=SITES, **fields)


@pytest.mark.parametrize(
    ("loss", "status", "reason", "favored"),
    [
        (-0.5, "passes", "better", "challenger"),
        (0, "passes", "no_worse", "tie"),
        (0.15, "passes", "no_worse", "champion"),
        (0.3, "tie", "not_significant", "champion"),
        (0.6, "worse", "worse", "champion"),
    ],
)
@pytest.mark.parametrize("margin", [0.3, "3%"])
def test_a_margin_passes_what_is_shown_to_be_no_worse(margin, loss, status, reason, favored):
    found = verdict(fit("old"), fit("new", loss + NOISE), margin=margin)
    assert (found.status, found.reasons[0].code, found.favored) == (status, reason, favored)
    assert ("beats" in found.summary, "no worse" in found.summary) == (
        loss < 0,
        reason == "no_worse",
    )
    assert (found.delta, found.found_worse) == (pytest.approx(-loss, abs=1e-9), status == "worse")
    assert found.promote == (found.ci[0] > found.required_gain)


def test_the_p_value_under_a_margin_is_students():
    found = verdict(fit("old"), fit("new", 0.2 + NOISE), margin="3%", test="paired_t")
    expected = stats.ttest_1samp(-0.2 - NOISE, -0.03 * BASE.mean())
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.ci == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(("size", "passes"), [(300, False), (400, True)])
def test_rows_on_which_no_loss_happened_to_show_prove_no_small_margin(size, passes):
    errors = np.arange(size) % 5 == 0
    found = verdict(given("old", loss=errors), given("new", loss=errors), margin=0.01)
    assert codes(found.reasons) == ["no_worse" if passes else "margin_too_fine"]


@pytest.mark.parametrize(("lost", "won"), [(1, 1), (2, 2), (2, 3), (4, 5), (5, 6), (4, 6)])
def test_a_margin_on_rare_differences_passes_only_if_the_likelihood_says_so(lost, won):
    old, new = np.zeros((2, 500))
    new[7 : 7 + 31 * lost : 31], old[20 : 20 + 31 * won : 31] = 1, 1
    # The likeliest count of wins, by brute force, when the expected loss is the margin of 5 rows.
    wins = np.linspace(1e-6, 20, 20_001)
    likeliest = wins[np.argmax(stats.poisson.pmf(won, wins) * stats.poisson.pmf(lost, wins + 5))]
    z = (won - lost + 5) / np.sqrt(2 * likeliest + 5)
    found = verdict(given("old", loss=old), given("new", loss=new), margin=0.01)
    assert found.promote == (z > stats.norm.isf(0.025))


@pytest.mark.parametrize(("size", "reason"), [(20, "margin_too_fine"), (400, "no_worse")])
@pytest.mark.parametrize("first", [0, -1, -np.inf])
def test_flawless_or_infinite_scores_prove_no_small_margin_either(first, size, reason):
    scores = np.r_[first, np.zeros(size - 1)]
    found = verdict(given("old", scores), given("new", scores), margin=0.01)
    assert codes(found.reasons) == [reason]


@pytest.mark.parametrize(("heavy", "reason"), [(1, "no_worse"), (1000, "margin_too_fine")])
def test_light_rows_do_not_make_up_the_number_that_a_margin_needs(heavy, reason):
    old, new = (given(name, loss=np.arange(400) % 5 == 0) for name in ("old", "new"))
    rows = replace(old.rows, weights=np.where(np.arange(400) < 20, heavy, 1.0))
    found = verdict(replace(old, rows=rows), replace(new, rows=rows), margin=0.01)
    assert codes(found.reasons) == [reason]


def test_many_challengers_need_more_rows_to_show_a_margin():
    fits = [given(name, loss=np.arange(400) % 5 == 0) for name in "abcdef"]
    judged = judge(fits[0], fits[1:], Policy(margin=0.01))
    assert {each.reasons[0].code for each in judged.verdicts} == {"margin_too_fine"}


def test_a_margin_never_holds_back_what_would_win_without_it():
    old = np.arange(500) % 5 < 2
    new = old & (np.arange(500) % 3 == 0)
    found = verdict(given("old", loss=old), given("new", loss=new), margin=0.001)
    assert codes(found.reasons) == ["better"]


def test_a_row_on_which_the_champion_blew_up_does_not_make_a_margin_too_fine():
    old = fit("old", np.where(np.arange(SIZE) == 7, 1000, 0))
    assert codes(verdict(old, fit("new", 0.1 + NOISE), margin=0.6).reasons) == ["no_worse"]


@pytest.mark.parametrize(
    ("cases", "missed", "margin", "passes"),
    [(20, (0, 0), 0.1, False), (50, (0, 0), 0.1, True), (20, (4, 3), 0.06, False)],
)
@pytest.mark.parametrize("objective", ["recall", "balanced_accuracy", "auc"])
def test_a_margin_rests_on_the_rare_class_however_many_other_rows_there_are(
    objective, cases, missed, margin, passes
):
    y = (np.arange(2000) % (2000 // cases) == 0) * 1
    old, new = (
        observed_on(name, Point(values=y * (y.cumsum() > count) * 1.0), y)
        for name, count in zip(("old", "new"), missed, strict=True)
    )
    # A missed case costs the other two half of what it costs recall.
    margin = margin if objective == "recall" or not missed[0] else margin / 2
    assert verdict(old, new, objective=objective, margin=margin).promote is passes


@pytest.mark.parametrize("objective", ["f1", "precision", "balanced_accuracy"])
@pytest.mark.parametrize(("margin", "passes"), [(0.01, False), (0.1, True)])
def test_small_differences_among_the_other_rows_prove_nothing_of_the_cases(
    objective, margin, passes
):
    row = np.arange(2000)
    y = (row % 50 == 0) * 1
    old, new = (
        observed_on(name, Point(values=np.where(y, row > 600, (row - first) % 2000 < 200) * 1.0), y)
        for name, first in (("old", 1), ("new", 3))
    )
    assert verdict(old, new, objective=objective, margin=margin).promote is passes


@pytest.mark.parametrize(("cases", "reason"), [(40, "too_few_cases"), (400, "better")])
@pytest.mark.parametrize("margin", [None, 0.1])
def test_fewer_false_alarms_are_no_win_while_a_few_lost_cases_would_undo_it(cases, reason, margin):
    row = np.arange(50 * cases)
    y = (row % 50 == 0) * 1
    old, new = (
        observed_on(name, Point(values=np.where(y, row % 200 > 0, row % 50 < last) * 1.0), y)
        for name, last in (("old", 12), ("new", 10))
    )
    found = verdict(old, new, objective="balanced_accuracy", margin=margin)
    assert found.delta == pytest.approx(1 / 49)
    assert codes(found.reasons) == ["no_worse" if margin and cases == 40 else reason]
    assert found.status == ("passes" if margin or cases == 400 else "tie")


def test_a_share_of_an_uncertain_score_seldom_lets_that_loss_pass():
    random, passed = np.random.default_rng(2), 0
    for _ in range(150):
        old = random.uniform(5, 15, 200)
        new = given("new", loss=old + random.normal(0.5, 0.05, 200))
        passed += verdict(given("old", loss=old), new, margin="5%").promote
    assert passed <= 8


@pytest.mark.parametrize("level", [-10, 10])
@pytest.mark.parametrize(("loss", "passes"), [(0.1, True), (0.5, False)])
def test_a_share_of_a_score_is_of_its_size(level, loss, passes):
    old, new = (
        given("old", score=level + 0 * NOISE),
        given("new", score=level - loss + NOISE),
    )
    assert verdict(old, new, margin="3%").promote is passes


@pytest.mark.parametrize("unit", [1e-6, 0.25, 1, 1e6])
def test_no_unit_of_the_outcome_loosens_a_share_of_a_log_density(unit):
    y = unit * np.random.default_rng(3).normal(size=3000)
    right, wide = normal("right", 0, unit, y=y), normal("wide", 0, 1.5 * unit, y=y)
    assert not verdict(right, wide, margin="3%", require_calibration=False).promote
    assert codes(verdict(wide, right, min_effect="20%").reasons) == ["min_effect"]


@pytest.mark.parametrize(("small", "reason"), [(1.02, "better"), (1.2, "slice_worse")])
@pytest.mark.parametrize("objective", ["absolute_error", "rmse"])
def test_a_slices_margin_is_a_share_of_its_own_score(objective, small, reason):
    large = SITES["site"] > 0
    errors = BASE * np.where(large, 1000, 1)
    old, new = (
        traced(name, Point(values=errors * factor), y=0 * BASE, keys=SITES)
        for name, factor in (("old", 1), ("new", np.where(large, 0.8, small)))
    )
    policy = {"guard_slices": ["site"], "slice_margin": "5%", "prove_guards": True}
    assert codes(verdict(old, new, objective=objective, **policy).reasons) == [reason]


@pytest.mark.parametrize(("margin", "proven"), [(0.001, False), (0.05, True)])
def test_a_guard_is_not_proven_by_a_few_rows_that_happen_to_agree(margin, proven):
    errors = np.arange(SIZE) % 5 < 2
    old = given("old", loss=errors, crps=errors, keys=SITES)
    new = given("new", loss=errors * (SITES["site"] == 0), crps=errors, keys=SITES)
    for guard in (
        {"guard_slices": ["site"], "slice_margin": margin},
        {"guard_objectives": {"crps": margin}},
    ):
        assert verdict(old, new, objective="loss", prove_guards=True, **guard).promote is proven


@pytest.mark.parametrize(("test", "proven"), [("auto", True), ("sequential", False)])
def test_a_guards_proof_must_survive_repeated_looks_too(test, proven):
    noise = stats.zscore(NOISE[::4]).repeat(4) * np.resize([1, -1, 1, -1], SIZE)
    old = fit("old", crps=BASE)
    new = fit("new", np.where(SITES["site"] == 0, noise, noise - 2), crps=BASE + NOISE)
    policy = {"objective": "loss", "prove_guards": True, "test": test, "independent": True}
    for guard in (
        {"guard_slices": ["site"], "slice_margin": 0.24},
        {"guard_objectives": {"crps": 0.12}},
    ):
        assert verdict(old, new, **policy, **guard).promote is proven


def test_a_percentage_margin_has_no_part_in_the_best_set():
    fits = [given(name, -BASE * 0.01 + 5 + more) for name, more in (("a", 0), ("b", NOISE / 9))]
    table = judge(given("old", np.zeros(SIZE)), fits, Policy(margin="5%")).table
    assert [row.in_best_set for row in table] == [False, True, True]


@pytest.mark.parametrize("test", ["auto", "sequential"])
@pytest.mark.simulation
def test_a_challenger_worse_by_just_the_margin_seldom_passes(test):
    random, passed = np.random.default_rng(1), 0
    for _ in range(150):
        new = given("new", loss=BASE[:200] + 0.2 + random.normal(size=200))
        passed += verdict(given("old", loss=BASE[:200]), new, margin=0.2, test=test).promote
    assert passed <= 8


@pytest.mark.parametrize(("floor", "passes"), [("4%", True), ("6 %", False)])
def test_the_effect_floor_may_be_a_share_of_the_champions_score(floor, passes):
    assert verdict(fit("old"), fit("new", NOISE - 0.5), min_effect=floor).promote is passes


def test_a_guarded_slice_may_lose_its_margin_and_may_have_to_prove_it():
    new = fit("new", np.where(SITES["site"] == 0, 0.5, -2) + NOISE)

    def reasons(**policy):
        return codes(verdict(fit("old"), new, guard_slices=["site"], **policy).reasons)

    assert reasons() == ["slice_worse"]
    assert reasons(slice_margin=0.5) == ["better"]
    assert reasons(slice_margin=0.5, prove_guards=True) == ["slice_unproven"]
    assert reasons(slice_margin="10%", prove_guards=True) == ["better"]


@pytest.mark.parametrize(("margin", "reason"), [("0.5%", "guard_unproven"), ("5%", "better")])
def test_a_guarded_objective_may_have_to_prove_its_margin(margin, reason):
    old, new = fit("old", crps=BASE), fit("new", NOISE - 1, crps=BASE + NOISE)
    policy = {"objective": "loss", "guard_objectives": {"crps": margin}}
    assert verdict(old, new, **policy).promote
    assert codes(verdict(old, new, **policy, prove_guards=True).reasons) == [reason]


@pytest.mark.parametrize(
    ("metadata", "told"),
    [
        ({"latency": {"p99": 12}}, None),
        ({"latency.p99": "50"}, None),
        ({"latency": {"p99": 900}}, "is 900, over the most allowed, 50"),
        ({"latency": {"p99": "fast"}}, "is missing"),
        ({"latency": {"p99": True}}, "is missing"),
        ({"latency": 5}, "is missing"),
        ({"latency.p99": "-inf"}, "is missing"),
        ({"latency.p99": 50.0000001}, "is 50.0000001, over"),
    ],
)
def test_limits_block_and_still_spend_a_try(metadata, told):
    policy = Policy(limits={"latency.p99": {"max": 50}})
    judged = judge(fit("old"), [fit("new", NOISE - 1)], policy, metadata={"new": metadata})
    (found,) = judged.verdicts
    assert found.status == ("blocked" if told else "passes")
    # Otherwise many fits could show their p-values, and the luckiest be resent with its number.
    assert judged.attempt.levels
    assert told is None or told in found.summary


@pytest.mark.parametrize("bounds", [50, {"maximum": 50}])
def test_a_misspelled_limit_is_shown_the_right_form(bounds):
    with pytest.raises(ValueError, match='"max": 50'):
        Policy(limits={"latency_ms": bounds})


def test_every_fit_is_ranked_and_those_near_the_leader_could_be_the_best():
    losses = {"bad": 1.0, "best": -1.0, "close": -0.98, "fair": -0.5}
    fits = [fit(name, loss + np.roll(NOISE, n)) for n, (name, loss) in enumerate(losses.items())]
    table = judge(fit("old"), [*fits, fit("copy")], Policy()).table
    assert [(row.model, row.rank, row.in_best_set) for row in table] == [
        ("old", 4, False),
        ("bad", 6, False),
        ("best", 1, True),
        ("close", 2, True),
        ("fair", 3, False),
        ("copy", 4, False),
    ]
