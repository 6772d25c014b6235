"""What the two feeds take, refuse and remember."""

import json

import pytest

from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.tasks import answered, at_once, observations, problem


@pytest.fixture
def task(api):
    return LiveTask(api)


def test_a_batch_is_added_once_and_never_changes(task):
    assert task.predict(batch("new", 1, 0))["added"] == 3
    assert task.predict(batch("new", 1, 0), 200)["added"] == 0
    refusal = problem(task.post("/predictions", batch("new", 2, 0)), 409, "fit_conflict")
    assert refusal["rows"][0] == "time=0, horizon=1, site=a"
    assert task.predict(batch("new", 1, 0, sites=["a", "b", "c", "d"]))["added"] == 1
    assert [each["rows"] for each in task.get("/predictions").json()["items"]] == [3, 1]


def test_a_prediction_that_follows_its_outcome_is_never_evidence(task):
    task.predict(batch("old", 2, 0))
    task.observe(outcomes(0))
    for status in (201, 200):
        assert task.predict(batch("new", 0, 0), status)["late"] == 3
    task.observe(outcomes(0, shift=0.1))
    assert task.verdicts == []
    task.run([1, 2], old=2, new=1)
    assert task.trials[0]["steps"] == 2


def test_whichever_of_a_prediction_and_its_outcome_commits_first_the_answer_tells(task):
    on_time = 0
    for week in range(12):
        task.predict(batch("old", 2, week))
        calls = (
            lambda w=week: task.predict(batch("new", 1, w)),
            lambda w=week: task.observe(outcomes(w)),
        )
        predicted, _ = at_once(calls)
        on_time += not predicted["late"]
    task.run([12], old=2, new=1)
    assert task.trials[0]["steps"] == on_time + 1


def test_revisions_count_in_later_looks_and_leave_earlier_ones(task):
    task.run(range(3), old=2, new=1)
    before = task.verdicts
    rows = task.api.get(f"/v1/verdicts/{before[-1]['id']}/pointwise").json()
    again = task.observe(outcomes(1))
    assert (again["added"], again["revised"], task.verdicts) == (0, 0, before)
    for shift in (5, 0):
        assert task.observe(outcomes(1, shift))["revised"] == 3
    *earlier, revised, restored = task.verdicts
    assert earlier == before
    assert revised["delta"] < restored["delta"] == before[-1]["delta"]
    assert task.api.get(f"/v1/verdicts/{before[-1]['id']}/pointwise").json() == rows


def test_the_same_outcomes_sent_at_once_bring_one_look(task):
    for name, error in (("old", 2), ("new", 1)):
        task.predict(batch(name, error, 0))
    answers = at_once([lambda: task.observe(outcomes(0))] * 6)
    assert (sorted(each["added"] for each in answers), len(task.verdicts)) == ([0] * 5 + [3], 1)


def quantiles(week, levels):
    values = [[level - 0.5 for level in levels]] * 3
    return batch("new", 0, week) | {
        "predictions": {"kind": "quantiles", "levels": levels, "values": values}
    }


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (batch("new", 1, 1) | {"name": None, "id": "fit_unknown"}, 404, "fit_not_found"),
        (quantiles(1, [0.2, 0.5, 0.8]), 422, "form_mismatch"),
        (batch("new", 1, 1), 422, "form_mismatch"),
        (quantiles(1, [0.1, 0.5, 0.9]) | {"rows": {"time": [1, 2, 3]}}, 422, "key_mismatch"),
        (batch("other", 1, 1) | {"rows": None}, 422, "missing_key"),
        (batch("other", 1, 1) | {"rows": {"time": [1, 1, 1]}}, 422, "duplicate_key"),
        (batch("other", 1, 1, train_end=1), 422, "leakage"),
        (
            batch("other", 1, 1) | {"predictions": {"kind": "point", "values": [1, None, 1]}},
            422,
            "not_finite",
        ),
        (
            batch("other", 1, 1) | {"predictions": {"kind": "scores", "log_score": [1, 1, 1]}},
            422,
            "not_a_prediction",
        ),
    ],
)
def test_bad_predictions_store_nothing(task, body, status, code):
    task.predict(quantiles(0, [0.1, 0.5, 0.9]))
    problem(task.post("/predictions", body), status, code)
    assert len(task.get("/predictions").json()["items"]) == 1
    assert [fit["name"] for fit in task.get("/fits").json()["items"]] == ["new", "old"]
    task.predict(quantiles(1, [0.9, 0.1, 0.5]))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (outcomes(1, sites=["a", "a"]), "duplicate_key"),
        ({"y": [1], "time": [1]}, "key_mismatch"),
        (outcomes(1) | {"y": ["n/a", "low", "high"]}, "bad_outcome"),
    ],
)
def test_bad_outcomes_store_nothing(task, body, code):
    task.run([0], old=2, new=1)
    task.predict(batch("old", 2, 1))
    problem(task.post("/outcomes", body), 422, code)
    assert task.observe(outcomes(1))["added"] == 3


def test_outcomes_that_match_no_prediction_say_so(task):
    task.predict(batch("old", 2, 0))
    answer = task.observe(outcomes(0, sites=["A1", "B1"]))
    assert (answer["added"], answer["unmatched"]) == (2, 2)
    assert "match no prediction" in answer["notes"][0]
    assert "site=A1" in answer["notes"][0]


def test_a_pinned_task_takes_no_feed(task):
    task.patch(dataset=answered(task.post("/datasets", observations()), 201)["id"])
    problem(task.post("/predictions", batch("new", 1, 0)), 422, "dataset_pinned")
    problem(task.post("/outcomes", outcomes(0)), 422, "dataset_pinned")


def test_the_champion_shows_its_latest_artifact_and_the_record_keeps_them_all(task):
    tags = set()
    for week in range(2):
        task.predict(batch("old", 2, week, artifact_uri=f"s3://old/{week}", train_end=week - 1))
        champion = task.get("/champion")
        assert champion.json()["artifact_uri"] == f"s3://old/{week}"
        tags.add(champion.headers["etag"])
    first, second = task.get("/predictions").json()["items"]
    assert (len(tags), second["train_end"]) == (2, 0)
    assert task.get("/champion", at=first["created_at"]).json()["artifact_uri"] == "s3://old/0"


def test_a_batch_may_be_a_json_file(task):
    files = {"files": ("new.json", json.dumps(batch("new", 1, 0, artifact_uri="s3://new")))}
    sent = task.api.post(
        f"{task.path}/predictions", data={"fit": '{"file": "new.json"}'}, files=files
    )
    assert answered(sent, 201)["added"] == 3
    assert task.get("/fits/new").json()["artifact_uri"] == "s3://new"
