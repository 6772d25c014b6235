"""An objective is a guess until somebody names it."""

import json

import numpy as np

from tests.support.tasks import Task, answered

Y = np.random.default_rng(0).poisson(0.35, 400).tolist()


def fit(name, values, kind="point"):
    return {"name": name, "predictions": {"kind": kind, "values": values}}


def test_a_default_that_the_first_round_fixed_stays_a_guess_until_it_is_named(server, task):
    body = {"dataset": {"y": Y}, "challengers": [fit("zero", [0] * 400)]}
    first = task.play(body | {"champion": fit("mean", [0.35] * 400)})
    second = task.play(body | {"challengers": [fit("tiny", [0.001] * 400)]})
    assert [each["verdicts"][0]["status"] for each in (first, second)] == ["review"] * 2
    assert task.get().json()["policy"]["objective"] == "absolute_error"

    def replayed(*options):
        run = server.run("dethrone", "replay", task.name, *options, "--format", "json")
        return [change["now"] for change in json.loads(run.stdout)["changes"]]

    assert replayed() == []
    assert replayed("--objective", "absolute_error") == ["wins"] * 2
    for _ in range(2):
        assert task.patch(objective="absolute_error")["policy_version"] == 2
    assert task.play(body)["winner"] == "zero"


def test_labels_are_stored_and_judged_again(api):
    task, y = Task(api), ["cat", "dog", "eel", "cat"] * 25
    body = {"dataset": {"y": y}, "challengers": [fit("v2", ["dog", *y[1:]], "labels")]}
    played = task.play(body | {"champion": fit("v1", ["cat"] * 100, "labels")})
    assert (played["objective"], played["winner"]) == ("accuracy", "v2")
    task.patch(objective="balanced_accuracy", seed=1)
    again = answered(task.post("/rounds", body), 201)
    assert abs(again["verdicts"][0]["delta"] - (2.98 / 3 - 1 / 3)) < 1e-12
    report = api.get(f"/v1/verdicts/{again['verdicts'][0]['id']}/report")
    assert "balanced_accuracy, higher is better" in report.text
