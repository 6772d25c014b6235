"""Limits, margins and approval, through a live server."""

import json

import pytest

from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.tasks import Task, answered, first_round, point_fit, problem


def test_a_slow_fit_does_not_replace_a_quick_one(api):
    task = Task(api, limits={"latency_ms": {"max": 50}})
    fits = [
        point_fit("slow", 0.5, metadata={"latency_ms": 900}),
        point_fit("quick", 1, metadata={"latency_ms": 5}),
        point_fit("unsaid", 0.6),
    ]
    played = task.play(first_round(*fits))
    assert [each["status"] for each in played["verdicts"]] == ["blocked", "passes", "blocked"]
    assert [row["rank"] for row in played["table"]] == [4, 1, 3, 2]


def test_a_live_fit_is_held_to_the_limits_by_its_latest_artifact(api):
    task = LiveTask(api, limits={"latency_ms": {"max": 50}})
    for week, latency in enumerate((5, 900)):
        task.predict(batch("old", 2, week))
        task.predict(
            batch("new", 1, week, artifact_uri=f"s3://{week}", metadata={"latency_ms": latency})
        )
        task.observe(outcomes(week))
    assert [each["evidence"]["limits"]["passed"] for each in task.verdicts] == [True, False]


def test_with_approval_the_submitter_cannot_promote(server, api):
    task = Task(api, require_approval=True)
    (verdict,) = task.play()["verdicts"]
    problem(task.promote(verdict), 403, "approval_required")
    with server.client(server.new_token("promoter")) as task.api:
        assert answered(task.promote(verdict), 201)["actor"].startswith("promoter-")


@pytest.mark.parametrize("option", ["--min-effect=0", "--margin="])
def test_a_replay_can_drop_the_margin(server, api, option):
    task = Task(api, margin="50%")
    task.play(first_round(point_fit("retrained", 2.001)))
    replayed = server.run("dethrone", "replay", task.name, option, "--format", "json")
    (change,) = json.loads(replayed.stdout)["changes"]
    assert (change["then"], change["now"]) == ("no worse", "stays out")


def test_a_replay_does_not_call_a_pass_by_the_margin_a_win(server, api):
    task = Task(api, min_effect=0.1)
    task.play(first_round(point_fit("retrained", 2.001)))
    replayed = server.run("dethrone", "replay", task.name, "--margin", "50%", "--format", "json")
    (change,) = json.loads(replayed.stdout)["changes"]
    assert (change["then"], change["now"]) == ("stays out", "no worse")


def test_rules_that_contradict_each_other_are_refused(api):
    task = Task(api, min_effect="2%", auto_promote=True)
    for policy in ({"margin": 0.1}, {"require_approval": True}, {"min_effect": "a lot"}):
        problem(api.patch(task.path, json={"policy": policy}), 422, "invalid_request")
    assert task.patch(margin="1%", min_effect=0)["policy"]["margin"] == "1%"
