"""What happened in a task before counts."""

import json

import pytest

from tests.support.tasks import answered, first_round, observations, point_fit, problem

LATER = observations(start=40)


def on_later_rows(challenger):
    return {"dataset": LATER, "champion": point_fit("v1", 2, LATER), "challengers": [challenger]}


@pytest.mark.parametrize(("error", "fate"), [(3, "stale"), (2.001, "waiting"), (1, "waiting")])
def test_a_later_loss_makes_a_win_stale(task, error, fate):
    (win,) = task.play()["verdicts"]
    page = task.api.get("/v1/verdicts", params={"task": task.name, "limit": 1})
    (later,) = task.play(on_later_rows(point_fit("v2", error, LATER)))["verdicts"]
    assert task.verdicts[0]["fate"] == fate
    if fate == "waiting":
        answered(task.promote(win), 201)
    else:
        assert later["id"] in problem(task.promote(win), 409, "verdict_stale")["detail"]
        assert task.api.get(page.url, headers={"If-None-Match": page.headers["etag"]}).is_success


@pytest.fixture
def rolled_back(task):
    played = task.play(first_round(point_fit("v2", 1, artifact_digest="sha256:2")))
    answered(task.promote(played["verdicts"][0]), 201)
    answered(task.roll_back("v2", "It leaks memory."), 201)
    return task


@pytest.mark.parametrize(
    "body",
    [
        first_round(point_fit("v2", 1)),
        first_round(point_fit("rerun", 1)),
        on_later_rows(point_fit("v2", 1, LATER)),
        on_later_rows(point_fit("rerun", 1, LATER, artifact_digest="sha256:2")),
    ],
)
def test_a_fit_that_was_rolled_back_is_blocked_under_any_name(rolled_back, body):
    body = body | {"challengers": [*body["challengers"], point_fit("v3", 1.5, body["dataset"])]}
    played = rolled_back.play(body)
    blocked = played["verdicts"][0]
    assert (blocked["status"], played["winner"]) == ("blocked", "v3")
    assert [reason["code"] for reason in blocked["reasons"]] == ["rolled_back"]
    assert "It leaks memory" in blocked["reasons"][0]["message"]


def test_an_override_clears_it_and_replay_remembers(server, rolled_back):
    task = rolled_back
    task.play(first_round(point_fit("v2", 1)))
    for fit, reigning in (("v2", "v1"), ("v1", "v2")):
        body = {"fit": fit, "reason": "Mended.", "expected_champion": reigning}
        answered(task.post("/promotions", body), 201)
    assert task.play(first_round(point_fit("v2", 1)))["winner"] == "v2"
    replayed = server.run("dethrone", "replay", task.name, "--format", "json")
    assert json.loads(replayed.stdout)["changes"] == []


def test_a_rollback_job_that_runs_twice_goes_back_once(server, task):
    for name, error in (("v2", 1), ("v3", 0.5)):
        body = first_round(point_fit(name, error)) | ({"champion": None} if name == "v3" else {})
        answered(task.promote(task.play(body)["verdicts"][0]), 201)
    runs = [server.run("dethrone-ci", "rollback", task.name, "--reason", "Slow.") for _ in "ab"]
    assert [(run.returncode, "Nothing changed" in run.stdout) for run in runs] == [
        (0, False),
        (0, True),
    ]
    assert answered(task.roll_back("v2", "Slow."), 200) == task.ledger[-1]
    assert task.champion == "v2"
    assert answered(task.roll_back("v2", "This one too."), 201)["champion"] == "v1"
