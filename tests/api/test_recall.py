"""Stored fits and traces: which rows they meet, and what may be said about them later."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.tasks import Task, answered, first_round, observations, point_fit, problem


def alone(challenger, dataset=None):
    return {"dataset": dataset or observations(), "challengers": [challenger]}


def scores(name, mean, **fields):
    values = mean + np.random.default_rng(int(-mean * 100)).normal(0, 0.1, 40)
    return {"name": name, "predictions": {"kind": "scores", "log_score": list(values)}, **fields}


def test_predictions_stored_ahead_and_sent_again_meet_no_other_rows(task):
    body = first_round()
    answered(task.post("/fits", body["champion"]), 201)
    task.play(body)
    later = observations(start=40)
    problem(
        task.post("/rounds", alone(point_fit("v3", 2, later), later)), 422, "predictions_needed"
    )


def test_predictions_stored_ahead_cannot_be_replaced_in_their_first_round(task):
    override = {"fit": point_fit("v1", 0.5, artifact_uri="s3://models/v1"), "reason": "The first."}
    answered(task.post("/promotions", override), 201)
    problem(task.post("/rounds", first_round()), 409, "fit_conflict")
    assert task.play(alone(point_fit("v2", 1)))["verdicts"][0]["favored"] == "champion"


def test_predictions_that_do_not_fit_their_rows_leave_the_name_free(task):
    fit = point_fit("v1", 1)
    short = {**fit, "rows": {"time": [1, 2, 3]}}
    assert "`rows` 3" in problem(task.post("/fits", short), 422, "length_mismatch")["detail"]
    answered(task.post("/fits", fit), 201)


def test_a_scored_champion_takes_no_stored_predictions(task):
    body = first_round()
    task.play(body)
    problem(task.post("/fits", point_fit("v1", 9)), 409, "fit_conflict")
    answered(task.post("/fits", body["champion"]), 200)
    later = observations(start=40)
    problem(
        task.post("/rounds", alone(point_fit("v3", 2, later), later)), 422, "predictions_needed"
    )


@pytest.mark.parametrize("ahead", ["with predictions", "bare", "by name"])
@pytest.mark.parametrize(
    ("claim", "code"),
    [
        ({"train_end": 20}, "leakage"),
        ({"in_sample": True}, "conditioning_mismatch"),
        ({"provenance": "posterior"}, "provenance_mismatch"),
    ],
)
def test_what_was_said_about_a_fit_holds(task, ahead, claim, code):
    fit = point_fit("v2", 1)
    if ahead == "by name":
        task.play(first_round(fit))
        fit = {"name": "v2", **claim}
    else:
        answered(task.post("/fits", (fit if ahead != "bare" else {"name": "v2"}) | claim), 201)
    problem(task.post("/rounds", first_round(fit)), 422, code)


def test_a_stored_family_swap_is_still_one(task):
    stored = answered(task.post("/fits", scores("v2", -1, nonnested=True, n_params=3)), 201)
    body = alone(stored["id"]) | {"champion": scores("v1", -2, n_params=2)}
    assert task.play(body)["verdicts"][0]["evidence"]["clarke"]["wins"] == 40


def test_the_champions_parameter_count_is_said_once(task):
    task.play(alone(scores("v2", -3)) | {"champion": scores("v1", -2)})
    task.play(alone(scores("v3", -3.5)) | {"champion": {"name": "v1", "n_params": 2}})
    assert task.get("/fits/v1").json()["n_params"] == 2
    inflated = alone(scores("v4", -2.1)) | {"champion": {"name": "v1", "n_params": 900}}
    problem(task.post("/rounds", inflated), 409, "fit_conflict")


def test_the_champion_keeps_its_elpd(task):
    def against(champion, name, mean):
        return alone(scores(name, mean, elpd_pointwise=[-2] * 40)) | {"champion": champion}

    task.play(against(scores("v1", -2, elpd_pointwise=[-1] * 40), "v2", -1))
    task.play(against(scores("v1", -2), "v3", -1.1))
    weaker = against(scores("v1", -2, elpd_pointwise=[-5] * 40), "v4", -1.2)
    problem(task.post("/rounds", weaker), 409, "fit_conflict")
    (verdict,) = task.play(against(None, "v4", -1.2))["verdicts"]
    assert (verdict["evidence"]["elpd"]["elpd_diff"], verdict["promote"]) == (-40, False)


def test_an_in_sample_round_neither_spoils_the_champion_nor_launders_a_challenger(task):
    task.play()
    (verdict,) = task.play(alone(point_fit("v3", 0.5)) | {"in_sample": True})["verdicts"]
    assert (verdict["promote"], verdict["needs_review"]) == (False, True)
    refusal = problem(task.post("/rounds", alone(point_fit("v3", 0.5))), 409, "fit_conflict")
    assert "`in_sample`" in refusal["detail"]
    assert task.play(alone(point_fit("v4", 0.4)))["winner"] == "v4"


def resized(size):
    whole = observations(60)
    return {"y": whole["y"][:size], "time": whole["time"][:size]}


@pytest.mark.parametrize(
    "dataset", [resized(39), resized(41), resized(40) | {"covariates": {"x": [1] * 40}}]
)
def test_a_row_or_column_more_or_less_does_not_let_in_a_weaker_champion(task, dataset):
    task.play(first_round(point_fit("v2", 3)))
    body = alone(point_fit("v3", 2.5, dataset), dataset)
    weaker = body | {"champion": point_fit("v1", 4, dataset)}
    problem(task.post("/rounds", weaker), 409, "fit_conflict")
    assert task.play(body | {"champion": point_fit("v1", 2, dataset)})["winner"] is None


def test_a_champion_may_draw_afresh_as_the_rows_grow(task):
    task.play()
    redrawn = point_fit("v1", 2.00001, resized(60))
    body = alone(point_fit("v3", 1, resized(60)), resized(60)) | {"champion": redrawn}
    assert task.play(body)["winner"] == "v3"


def test_the_stored_champion_is_found_on_the_same_outcomes_only(task):
    first = task.play()
    waiting = {"y": [*observations()["y"], None], "time": list(range(41))}
    played = task.play(alone(point_fit("v3", 1, resized(41)), waiting))
    assert played["table"][0]["score"] == first["table"][0]["score"]
    for dataset in (resized(39), resized(41)):
        body = alone(point_fit("v4", 1, dataset), dataset)
        problem(task.post("/rounds", body), 422, "predictions_needed")


def forecasts(task, champion=None, *, revised=0.0, **challengers):
    """Each fit is its error, its weeks and its horizons; the observations have no horizon."""
    y = np.random.default_rng(0).normal(size=30) + revised
    tables = {"obs": pd.DataFrame({"time": range(30), "y": y})}
    for name, (error, weeks, horizons) in (
        {"v1": champion} if champion else {}
    ).items() | challengers.items():
        rows = pd.MultiIndex.from_product([weeks, horizons], names=["time", "horizon"]).to_frame()
        tables[name] = rows.assign(prediction=y[rows.time] + error + rows.time % 3 / 10)
    body = {
        "dataset": {"file": "obs.csv"},
        "champion": champion and {"file": "v1.csv"},
        "challengers": [{"file": f"{name}.csv"} for name in challengers],
    }
    files = [("files", (f"{name}.csv", each.to_csv(index=False))) for name, each in tables.items()]
    return task.api.post(f"{task.path}/rounds", data={"round": json.dumps(body)}, files=files)


def test_a_lone_challenger_meets_all_the_champions_rows_whatever_its_own(api):
    task, weeks = Task(api), range(20)
    answered(forecasts(task, (2, weeks, (0, 1)), v2=(3, weeks, (0, 1))), 201)
    problem(forecasts(task, fewer=(1, range(18), (0, 1))), 422, "missing_rows")
    more = answered(forecasts(task, more=(1, weeks, (0, 1, 2))), 201)
    assert (more["winner"], more["table"][0]["t_score"]) == ("more", 40)
    problem(forecasts(task, newer=(1, range(22), (0, 1))), 422, "predictions_needed")
    wider = answered(forecasts(task, wider=(1, weeks, range(5))), 201)
    assert (
        wider["table"][0]["t_score"],
        wider["verdicts"][0]["evidence"]["rows"]["challenger_extra"],
    ) == (40, 60)
    problem(forecasts(task, revised=1, other=(1, weeks, (0,))), 422, "predictions_needed")

    task.patch(common_rows=True)
    half = answered(forecasts(task, half=(1, weeks, (0,))), 201)
    (verdict,) = half["verdicts"]
    assert (verdict["favored"], verdict["promote"]) == ("challenger", False)
    assert verdict["needs_review"]
    assert answered(forecasts(task, half=(1, weeks, (0,))), 200) == half
    assert not answered(forecasts(task, again=(0.5, weeks, (0,))), 201)["winner"]


def test_a_trace_on_other_rows_does_not_stand_for_the_pinned_ones(task):
    answered(forecasts(task, (2, range(20), (0, 1)), v2=(3, range(20), (0, 1))), 201)
    rows = pd.MultiIndex.from_product([range(20), (0, 1, 2)], names=["time", "horizon"]).to_frame()
    y = np.random.default_rng(0).normal(size=30)[rows.time]
    pinned = {"y": list(y), "time": list(rows.time), "keys": {"horizon": list(rows.horizon)}}
    task.patch(dataset=answered(task.post("/datasets", pinned), 201)["id"])
    problem(forecasts(task, more=(1, range(20), (0, 1, 2))), 422, "predictions_needed")


def test_the_champion_as_a_challenger_is_told_so(task):
    answered(task.promote(task.play()["verdicts"][0]), 201)
    later = observations(start=40)
    problem(task.post("/rounds", alone(point_fit("v2", 1, later), later)), 409, "already_champion")


def test_other_spellings_of_a_change(task):
    played = task.play()
    answered(task.promote(played["verdicts"][0]), 201)
    entry = answered(task.roll_back(played["fits"][1]["id"]), 201)
    moment = entry["created_at"].replace("Z", "+00:00")
    assert task.api.get(f"{task.path}/champion?at={moment}").json()["kind"] == "rollback"
    patch = {"name": task.name, "policy": {"alpha": 0.01}}
    assert task.api.patch(task.path, json=patch).json()["policy_version"] == 2
    problem(task.api.patch(task.path, json=patch | {"name": "other"}), 422, "invalid_request")


def test_null_is_as_good_as_left_out(task):
    played, body = task.play(), first_round()
    body["dataset"] |= {"keys": None, "covariates": None}
    assert answered(task.post("/rounds", body), 200) == played


def test_a_report_follows_accept_unless_a_format_is_named(task):
    path = f"/v1/verdicts/{task.play()['verdicts'][0]['id']}/report"
    for query, accept, media_type in [
        ("", "*/*", "text/plain"),
        ("", "text/markdown", "text/markdown"),
        ("", "text/plain;q=0.5, application/xml", "application/xml"),
        ("?format=text", "text/markdown", "text/plain"),
    ]:
        answer = task.api.get(path + query, headers={"Accept": accept})
        assert answer.headers["content-type"].startswith(media_type)


def test_a_key_is_good_for_one_override(task):
    task.play()
    body, key = {"reason": "Agreed.", "expected_champion": "v1"}, {"Idempotency-Key": "once"}
    answered(task.post("/promotions", body | {"fit": "v2"}, headers=key), 201)
    answered(task.post("/promotions", body | {"fit": "v2"}, headers=key), 200)
    problem(
        task.post("/promotions", body | {"fit": {"name": "v3"}}, headers=key), 409, "key_reused"
    )


def labelled(known, *, layout, y=None):
    """A holdout of 300 whose outcomes are known on these rows, and two fits that predict all."""
    y = np.random.default_rng(0).normal(size=300) if y is None else y
    ids = {"keys": {"id": list(range(300))}}
    if layout == "keyed":
        dataset = {"y": list(y[known]), "keys": {"id": list(range(300))[known]}}
    else:
        dataset = {"y": [None] * 300} | (ids if layout == "ordered" else {})
        dataset["y"][known] = y[known]
    rows = {"rows": ids} if layout == "keyed" else {}
    return dataset, [point_fit(f"v{n}", 3 - n, {"y": y}, **rows) for n in (1, 2)]


@pytest.mark.parametrize("layout", ["keyed", "ordered", "bare"])
@pytest.mark.parametrize("ahead", [True, False])
def test_stored_predictions_are_judged_as_their_labels_arrive(task, layout, ahead):
    early, fits = labelled(slice(100), layout=layout)
    if ahead:
        fits = [answered(task.post("/fits", fit), 201)["name"] for fit in fits]
    first = task.play({"dataset": early, "champion": fits[0], "challengers": fits[1:]})
    assert first["table"][0]["t_score"] == 100
    # With neither keys nor a shared outcome, nothing would tell that these are the same rows.
    later = slice(200) if layout == "bare" else slice(100, 200)
    for known in (later, slice(300)):
        size = len(range(300)[known])
        played = task.play(alone("v2", labelled(known, layout=layout)[0]))
        assert (played["winner"], played["table"][0]["t_score"]) == ("v2", size)
    fresh, _ = labelled(slice(300), layout=layout, y=np.random.default_rng(1).normal(size=300))
    problem(task.post("/rounds", alone("v2", fresh)), 422, "predictions_needed")


def test_the_champion_is_found_and_held_to_its_word_however_long_ago_it_met_the_rows(task):
    task.play(first_round(point_fit("v2", 3)))
    for start in range(100, 1100, 100):
        later = observations(start=start)
        task.play(alone(point_fit("v2", 3, later), later) | {"champion": point_fit("v1", 2, later)})
    waiting = {"y": [*observations()["y"], None], "time": list(range(41))}
    assert task.play(alone(point_fit("v3", 1, resized(41)), waiting))["winner"] == "v3"
    weaker = alone(point_fit("v4", 2.5, resized(41)), resized(41))
    weaker["champion"] = point_fit("v1", 4, resized(41))
    problem(task.post("/rounds", weaker), 409, "fit_conflict")


def test_a_challenger_cannot_rewrite_forecasts_that_were_judged(task):
    def weeks(size, error):
        fits = [point_fit(name, by, resized(size)) for name, by in (("v1", 2), ("v2", error))]
        return alone(fits[1], resized(size)) | {"champion": fits[0]}

    assert task.play(weeks(20, 2.001))["verdicts"][0]["status"] == "tie"
    refusal = problem(task.post("/rounds", weeks(21, 0.1)), 409, "fit_conflict")
    assert ("20 of these rows" in refusal["detail"], refusal["rows"][0]) == (True, "time=0")
    task.play(weeks(21, 2.001))


def test_stored_predictions_of_training_rows_never_pass_for_held_out(task):
    task.play(first_round() | {"dataset": observations() | {"holdout_after": 19}})
    earlier_cut = observations() | {"holdout_after": 9}
    body = alone("v2", earlier_cut) | {"champion": point_fit("v1", 2)}
    assert "'v2'" in problem(task.post("/rounds", body), 422, "predictions_needed")["detail"]


def partly_worse(dataset, rows, by):
    fit = point_fit("v1", 2, dataset)
    values = np.array(fit["predictions"]["values"])
    values[rows] += by
    return {"name": "v1", "predictions": {"kind": "point", "values": values.tolist()}}


def test_the_champion_may_not_change_at_all_on_the_very_same_rows(task):
    task.play(first_round(point_fit("v2", 3)))
    dataset = observations() | {"covariates": {"x": [1] * 40}}
    body = alone(point_fit("v3", 2.1), dataset) | {"champion": partly_worse(dataset, slice(12), 3)}
    problem(task.post("/rounds", body), 409, "fit_conflict")


def test_the_champion_cannot_be_weakened_a_little_at_a_time(task):
    task.play(first_round(point_fit("v2", 3)))
    statuses = []
    for step in range(1, 4):
        dataset = resized(40 + step)
        body = alone(point_fit(f"c{step}", 9, dataset), dataset)
        champion = partly_worse(dataset, slice(10 * step), 3)
        statuses.append(task.post("/rounds", body | {"champion": champion}).status_code)
    assert statuses == [201, 409, 409]


def test_a_weaker_champion_gains_nothing_by_other_levels(task):
    def quantiles(name, error, dataset, levels):
        values = np.add.outer(np.array(dataset["y"]) + error, [-1, 0, 1]).tolist()
        return {
            "name": name,
            "predictions": {"kind": "quantiles", "levels": levels, "values": values},
        }

    for size, error, levels, status in (
        (40, 1, [0.1, 0.5, 0.9], 201),
        (41, 9, [0.2, 0.5, 0.8], 409),
    ):
        dataset = resized(size)
        body = alone(quantiles(f"c{size}", 5, dataset, levels), dataset)
        answered(
            task.post("/rounds", body | {"champion": quantiles("v1", error, dataset, levels)}),
            status,
        )


def test_scores_stored_ahead_are_kept_to_and_spent_by_a_round_with_no_dataset(task):
    answered(task.post("/promotions", {"fit": scores("v1", -1), "reason": "The first."}), 201)
    body = {"champion": scores("v1", -3), "challengers": [scores("v2", -2)]}
    problem(task.post("/rounds", body), 409, "fit_conflict")
    assert task.play(body | {"champion": "v1"})["winner"] is None
    problem(task.post("/rounds", alone(scores("v3", -0.5))), 422, "predictions_needed")


def test_a_champion_stored_ahead_may_draw_afresh_for_more_rows(task):
    ahead = point_fit("v1", 2, rows={"time": list(range(40))})
    answered(task.post("/promotions", {"fit": ahead, "reason": "The first."}), 201)
    body = alone(point_fit("v2", 1, resized(60)), resized(60))
    assert task.play(body | {"champion": point_fit("v1", 2.00001, resized(60))})["winner"] == "v2"


def test_an_earlier_batch_does_not_stand_for_rows_that_a_later_one_was_judged_on(task):
    early, fits = labelled(slice(100), layout="keyed")
    task.play({"dataset": early, "champion": fits[0], "challengers": fits[1:]})
    task.play(alone("v2", labelled(slice(100, 300), layout="keyed")[0]))
    other = np.random.default_rng(1).normal(size=300)
    for known, y in ((slice(100, 300), other), (slice(100, 130), None)):
        dataset, _ = labelled(known, layout="keyed", y=y)
        problem(task.post("/rounds", alone("v2", dataset)), 422, "predictions_needed")


@pytest.mark.parametrize("before", [None, [1] * 40])
@pytest.mark.parametrize("challenger", ["v2", "sent"])
def test_stored_predictions_are_judged_under_the_rounds_weights(task, before, challenger):
    spotty = partly_worse(observations(), slice(4), 10) | {"name": "v2"}
    spotty["predictions"]["values"] = list(np.array(spotty["predictions"]["values"]) - 1.5)
    plain = task.play(first_round(spotty) | {"dataset": observations() | {"weight": before}})
    weighted = observations() | {"weight": [20] * 4 + [1] * 36}
    again = task.play(alone("v2" if challenger == "v2" else spotty | {"name": "v3"}, weighted))
    deltas = [each["verdicts"][0]["delta"] for each in (plain, again)]
    assert deltas == pytest.approx([1.5 - 10 * 4 / 40, 1.5 - 10 * 80 / 116])


def test_one_revised_outcome_licenses_neither_hindsight_nor_a_weaker_champion(task):
    task.play(first_round(point_fit("v2", 2.001)))
    revised = observations()
    revised["y"][0] += 1
    for old, new, status in ((2, 0.1, 409), (4, 2.001, 409), (2.00001, 2.002, 201)):
        body = alone(point_fit("v2", new), revised) | {"champion": point_fit("v1", old)}
        answered(task.post("/rounds", body), status)
