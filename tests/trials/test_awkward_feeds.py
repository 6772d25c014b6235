"""Feeds that could spoil a trial for good, or crown the wrong fit."""

import numpy as np
import pytest

from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.tasks import answered, problem


def upload(task, feed, text, fields=""):
    part = {"predictions": "fit", "outcomes": "dataset"}[feed]
    body, files = {part: f'{{{fields}"file": "f.csv"}}'}, {"files": ("f.csv", text)}
    return task.api.post(f"{task.path}/{feed}", data=body, files=files)


def points(name, values, **rows):
    return {"name": name, "predictions": {"kind": "point", "values": list(values)}, "rows": rows}


def test_rows_skipped_in_the_first_batch_count_against_a_challenger(api):
    task, ids = LiveTask(api, auto_promote=True), list(range(300))
    errors = np.random.default_rng(0).uniform(2, 3, 300)
    task.predict(points("old", errors + ids, keys={"id": ids}))
    task.predict(points("picky", ids[:150], keys={"id": ids[:150]}))
    assert task.observe({"y": ids, "keys": {"id": ids}})["promoted"] is None
    assert task.verdicts[-1]["reasons"][0]["code"] == "too_many_dropped"


def test_a_joiner_has_not_skipped_the_past_of_a_season_predicted_in_advance(api):
    task, weeks = LiveTask(api), np.arange(40.0)
    task.predict(points("old", weeks + np.linspace(2, 2.1, 40), time=list(weeks)))
    task.observe({"y": list(weeks[:15]), "time": list(weeks[:15])})
    task.predict(points("new", weeks[15:], time=list(weeks[15:])))
    assert task.observe({"y": list(weeks), "time": list(weeks)})["trials"][0]["state"] == "won"


def test_a_win_is_stale_while_its_trial_cannot_be_judged(api):
    task, weeks = LiveTask(api, objective="crps"), list(range(24))
    for name, family, params in (
        ("old", "normal", {"mean": 30, "sd": 2}),
        ("new", "poisson", {"mean": 5}),
    ):
        forecast = {"kind": "distribution", "family": family, "params": params}
        task.predict({"name": name, "predictions": forecast, "rows": {"time": weeks}})
    y = np.random.default_rng(0).poisson(5, 24).tolist()
    assert task.observe({"y": y, "time": weeks})["trials"][0]["state"] == "won"
    assert task.observe({"y": [2.5], "time": [0]})["trials"][0]["state"] == "stopped"
    problem(task.promote(task.verdicts[-1]), 409, "verdict_stale")
    task.observe({"y": y, "time": weeks})
    answered(task.promote(task.verdicts[-1]), 201)


def test_equal_fits_do_not_take_turns_under_a_margin(api):
    task = LiveTask(api, auto_promote=True, margin=1)
    for first in (0, 20):
        weeks = np.arange(first, first + 20.0)
        for seed, name in enumerate(("old", "new")):
            errors = np.random.default_rng(seed).uniform(1, 1.2, 20)
            task.predict(points(name, weeks + errors, time=list(weeks)))
        answer = task.observe({"y": list(weeks), "time": list(weeks)})
        assert (answer["trials"][0]["state"], task.champion) == ("won", "new")


def test_limits_are_held_to_the_latest_metadata(api):
    task = LiveTask(api, limits={"latency": {"max": 10}})
    for week, said in enumerate([{"metadata": {"latency": 5}}, {"metadata": {"latency": 50}}, {}]):
        task.predict(batch("new", 1, week, **said))
    task.run([0], old=2)
    assert any("50" in reason["message"] for reason in task.verdicts[-1]["reasons"])


def test_a_win_is_not_promoted_while_a_later_batch_breaks_the_limits(api):
    task = LiveTask(api, limits={"latency": {"max": 10}})
    task.predict(batch("new", 1, 0, horizon=2, metadata={"latency": 5}))
    assert task.run(range(14), old=3, new=1)["trials"][0]["state"] == "won"
    won = task.verdicts[-1]
    task.predict(batch("new", 1, 14, metadata={"latency": 900}))
    assert "`latency` is 900" in problem(task.promote(won), 409, "verdict_stale")["detail"]
    task.predict(batch("new", 1, 15, metadata={"latency": 6}))
    task.predict(batch("new", 1, 16, artifact_uri="s3://retrained"))
    assert "`latency` is missing" in problem(task.promote(won), 409, "verdict_stale")["detail"]
    task.predict(batch("new", 1, 17, metadata={"latency": 7}))
    task.predict(batch("new", 1, 18, artifact_uri="s3://retrained"))
    answered(task.promote(won), 201)


def test_notes_say_what_became_of_outcomes_that_nothing_uses(api):
    early, empty = LiveTask(api).observe({"y": [1, None], "time": [0, 1]})["notes"]
    assert ("none yet" in early, empty.startswith("1 row with no outcome")) == (True, True)


def test_an_artifact_that_was_rolled_back_is_known_under_a_new_name(api):
    task, artifact = LiveTask(api), {"artifact_digest": "sha256:" + "a" * 64}
    override = {"fit": {"name": "bad", **artifact}, "reason": "Try.", "expected_champion": "old"}
    answered(task.post("/promotions", override), 201)
    answered(task.roll_back("bad"), 201)
    task.predict(batch("renamed", 1, 0, **artifact))
    task.run([0], old=2)
    assert "rolled_back" in [reason["code"] for reason in task.verdicts[-1]["reasons"]]


def test_a_stored_dataset_is_no_feed_of_outcomes(api):
    task = LiveTask(api)
    known = answered(task.post("/datasets", outcomes(0)), 201)["id"]
    task.predict(batch("old", 2, 0))
    problem(task.post("/outcomes", {"id": known}), 422, "invalid_request")


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        ({"time": ["2025-01-04"] * 3}, "key_mismatch"),
        ({"time": [-1] * 3, "keys": {"shop": ["a", "b", "c"]}}, "duplicate_key"),
    ],
)
def test_first_outcomes_that_could_never_match_do_not_settle_the_columns(api, mistake, code):
    task = LiveTask(api)
    task.predict(batch("old", 2, 0))
    problem(task.post("/outcomes", outcomes(0) | mistake), 422, code)
    assert task.observe(outcomes(0))["unmatched"] == 0


def test_nor_do_first_predictions(api):
    task = LiveTask(api)
    task.observe(outcomes(0))
    problem(task.post("/predictions", points("old", [1], time=[1])), 422, "duplicate_key")
    assert task.run([1], old=2, new=1)["trials"][0]["steps"] == 1


def test_a_challenger_with_too_few_keys_says_so_and_holds_up_no_outcome(api):
    task = LiveTask(api)
    task.predict(points("coarse", [1], time=[0]))
    coarse, new = task.run([0], old=2, new=1)["trials"]
    assert (coarse["state"], new["steps"]) == ("stopped", 1)
    assert "`site`" in coarse["summary"]


def test_local_times_do_not_meet_zoned_ones(api):
    task, hours = LiveTask(api), "time,{0}\n2025-01-04T10:00{1},1\n2025-01-04T11:00{1},2\n"
    for_old = '"name": "old", '
    answered(upload(task, "predictions", hours.format("prediction", "+01:00"), for_old), 201)
    problem(upload(task, "outcomes", hours.format("y", "")), 422, "mixed_zones")
    assert answered(upload(task, "outcomes", hours.format("y", "+01:00")), 200)["unmatched"] == 0


def test_a_weight_may_be_revised_to_zero_and_outlasts_a_revision_without_one(api):
    task = LiveTask(api)
    for name, values in (("old", [4, 8, 16]), ("new", [0, 0, 0])):
        task.predict(points(name, values, keys={"id": [1, 2, 3]}))

    def gain_after(y, **fields):
        answer = task.observe({"y": y, "keys": {"id": [1, 2, 3]}, **fields})
        return answer["revised"], answer["trials"][0]["delta"]

    assert gain_after([-5, -6, -7], weight=[1, 3, 4]) == (0, pytest.approx(11.5))
    assert gain_after([-5, -6, -7], weight=[1, 3, 0]) == (1, pytest.approx(7))
    assert gain_after([-5, -9, -7]) == (1, pytest.approx(7))


def test_real_scores_meet_text_classes_under_auc(api):
    task, keys = LiveTask(api, objective="auc"), {"id": [1, 2, 3, 4]}
    task.predict(points("old", [-3, 2, 1, 5], keys=keys))
    task.observe({"y": ["no", "no", "yes", "yes"], "keys": keys})
    assert task.get("/trials").json()["health"]["score"] == 0.75


def test_a_class_that_looks_like_a_number_is_not_revised_by_being_sent_alone(api):
    task = LiveTask(api)
    task.observe({"y": ["1", "other"], "keys": {"id": [1, 2]}})
    assert task.observe({"y": ["1"], "keys": {"id": [1]}})["revised"] == 0


def test_text_that_was_revised_to_a_number_leaves_no_trace(api):
    task = LiveTask(api)
    for name, value in (("old", 0.2), ("new", 0.7)):
        task.predict(points(name, [value] * 3, time=[0, 1, 2]))
    task.observe({"y": ["no"], "time": [0]})
    (trial,) = task.observe({"y": [2, 3, 4], "time": [0, 1, 2]})["trials"]
    assert trial["delta"] == pytest.approx(0.5)


def test_the_weights_of_outcomes_go_over_those_of_predictions(api):
    task = LiveTask(api)
    for name, text in (("old", "1,4,1\n2,8,1\n"), ("new", "1,2,1\n2,2,1\n")):
        sent = upload(task, "predictions", f"id,prediction,weight\n{text}", f'"name": "{name}", ')
        answered(sent, 201)
    (trial,) = task.observe({"y": [-5, -6], "keys": {"id": [1, 2]}, "weight": [1, 3]})["trials"]
    assert trial["delta"] == pytest.approx(5)
