import json
import math
from dataclasses import replace

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from gate import Policy, Verdict, judge, pointwise
from gate.table import evidence_label
from scoring.kinds import Probabilities
from scoring.trace import Note
from tests.support.judged import codes, gains_with_p, given, normal, scalar, traced, verdict

OLD = given("old", np.zeros(40))


def with_p(*p_values):
    return [given(f"c{at}", gains_with_p(p, seed=at)) for at, p in enumerate(p_values)]


def test_an_untestable_fit_leaves_the_pool():
    judgement = judge(OLD, [*with_p(0.01, 0.04), scalar("bare", 5)], Policy(test="paired_t"))
    adjusted = [each.as_dict()["p_adjusted"] for each in judgement.verdicts]
    assert adjusted == [pytest.approx(0.02), pytest.approx(0.04), None]
    assert judgement.winner == "c0"


@pytest.mark.parametrize(
    ("method", "known_as"),
    [("bh", "fdr_bh"), ("by", "fdr_by"), ("holm", "holm"), ("bonferroni", "bonferroni")],
)
def test_pooling_matches_statsmodels_and_losers_enter_as_one(method, known_as):
    raw = [0.04, 0.001, 0.03, 0.6]
    challengers = [*with_p(*raw), given("loser", -gains_with_p(1e-9))]
    verdicts = judge(OLD, challengers, Policy(test="paired_t", multiplicity=method)).verdicts
    expected = multipletests([*raw, 1], method=known_as)[1]
    assert [each.p_adjusted for each in verdicts] == pytest.approx(expected)
    assert (verdicts[0].favored, codes(verdicts[0].reasons)) == ("challenger", ["multiplicity"])
    assert (verdicts[-1].favored, codes(verdicts[-1].reasons)) == ("champion", ["worse"])


def test_the_winner_is_the_promotable_challenger_with_the_largest_gain():
    noise = np.random.default_rng(0).normal(size=40)
    sizes = {"small": 1 + noise / 9, "large": 2 + noise, "wild": 9 + 99 * (noise - noise.mean())}
    assert judge(OLD, [given(*each) for each in sizes.items()], Policy()).winner == "large"


@pytest.mark.parametrize(
    ("old", "new", "policy", "favored"),
    [
        (OLD, scalar("new", 1), {}, "challenger"),
        (OLD, scalar("new", 1), {"min_effect": 2}, "tie"),
        (scalar("old", 1), given("new", loss=[0.5, 0.7]), {}, "challenger"),
        (scalar("old", 1), scalar("new", 2), {"objective": "crps"}, "champion"),
        (scalar("old", 1), scalar("new", 1), {"cluster": "site", "nonnested": True}, "tie"),
        (
            given("old", pit=[0.01] * 20),
            given("new", pit=np.linspace(0, 1, 20)),
            {"objective": "calibration_error"},
            "challenger",
        ),
    ],
)
def test_scalar_only_verdicts_never_promote(old, new, policy, favored):
    judgement = judge(old, [new], Policy(**policy))
    answer = judgement.verdicts[0].as_dict()
    assert (answer["favored"], answer["promote"], answer["needs_review"]) == (favored, False, True)
    assert (answer["p_value"], answer["ci"]) == (None, [None, None])
    assert answer["evidence"]["scalar_only"]
    assert not answer["has_statistical_evidence"]
    assert judgement.attempt is None
    assert pointwise(old, [new], Policy(**policy)).gains == (None,)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_in_sample_win_needs_review(sign):
    new = given("new", sign * gains_with_p(1e-6), in_sample=True)
    result = verdict(replace(OLD, conditioning="in_sample"), new)
    assert (result.promote, result.needs_review) == (False, sign > 0)
    assert "in_sample" in codes(result.reasons)
    assert "in_sample" in codes(result.caveats)


def test_an_impossible_outcome_is_minus_infinity_in_the_table():
    old, new = (
        traced(name, Probabilities(classes=[0, 1], values=[[1 - p, p] for p in ps]), y=[1] * 10)
        for name, ps in (("old", [0.5] * 10), ("new", [0.9] * 9 + [0]))
    )
    rows = [row.model_dump(mode="json") for row in judge(old, [new], Policy()).table]
    assert rows[0]["elpd"] == pytest.approx(-6.931472)
    assert (rows[1]["elpd"], rows[1]["delta_elpd"], rows[1]["lr"]) == ("-inf", "-inf", 0)


@pytest.mark.parametrize(
    ("decibans", "se", "mc_se", "label"),
    [
        (50, 6, 9, "within_noise"),
        (50, 1, 6, "within_filter_noise"),
        (4.9, 0.1, math.nan, "indeterminate"),
        (5.1, 0.1, math.nan, "substantial"),
        (-10.1, 0.1, 0.1, "strong"),
        (15.1, 0, math.nan, "very_strong"),
        (39, 0.1, math.nan, "decisive"),
        (41, 0.1, math.nan, "overwhelming"),
    ],
)
def test_evidence_tiers(decibans, se, mc_se, label):
    assert evidence_label(decibans * math.log(10) / 10, se, mc_se) == label


def test_caveats_appear_only_where_they_apply():
    y = np.random.default_rng(0).normal(size=400)
    old, new = (
        normal(name, mean, 1, y=y, provenance="posterior")
        for name, mean in (("old", 0.5), ("new", 0))
    )
    assert codes(verdict(old, new).caveats) == ["not_a_bayes_factor"]
    narrow = replace(normal("new", 0, 0.4, y=y), notes=(Note("ess_collapse", "Few particles."),))
    found = codes(verdict(normal("old", 0, 3, y=y), narrow).caveats)
    assert {"plug_in", "low_coverage", "scores_disagree", "ess_collapse"} <= set(found)
    judgement = judge(OLD, with_p(0.5, 0.1), Policy())
    assert codes(judgement.caveats) == ["ready_made_scores", "not_a_bayes_factor", "rough_se"]


def test_any_round_is_explained_and_survives_json():
    rng = np.random.default_rng(0)
    for _ in range(150):
        size = int(rng.choice([1, 2, 3, 9, 40]))
        ids = np.arange(size)
        rows = {"keys": {"id": ids.tolist(), "site": (ids % 3).tolist()}}
        rows["time"] = ids // int(rng.integers(1, 5)) if rng.random() < 0.5 else None
        values = [[0.0, 1.0], [0.0, 0.0, 0.0, 1.0, -np.inf], rng.normal(size=9)][rng.integers(3)]
        fits = [
            given(
                name,
                rng.choice(values, size) + shift,
                crps=rng.integers(0, 2, size),
                pit=rng.choice([0, 0.5, 1, rng.random()], size),
                elpd_pointwise=rng.integers(0, 2, size) * 1.0,
                n_params=int(rng.integers(1, 3)),
                **rows,
            )
            for name, shift in (("old", 0), ("a", 0), ("b", 2))
        ]
        policy = Policy(
            test=rng.choice(["auto", "paired_t", "newey_west", "sequential"]).item(),
            cluster="site" if rng.random() < 0.2 else None,
            nonnested=bool(rng.random() < 0.3),
            guard_slices=[[], ["site"], ["id", "site"]][rng.integers(3)],
            guard_objectives={"crps": 0.1} if rng.random() < 0.3 else {},
        )
        for result in judge(fits[0], fits[1:], policy).verdicts:
            text = json.dumps(result.as_dict(), allow_nan=False)
            assert Verdict.model_validate_json(text).as_dict() == result.as_dict()
            assert result.calibration_status != "error"
            assert result.promote == (codes(result.reasons) == ["better"])
            assert not (result.promote and any(c.outcome == "failed" for c in result.checks))
