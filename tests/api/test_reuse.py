"""Retrying until green, against a live server."""

import json

import numpy as np
import pytest

from tests.support.tasks import Task, at_once

SIZE = 60
CHAMPION_LOSS = np.random.default_rng(1).uniform(5, 6, SIZE)


def attempt(seed, rows=slice(None), name=None):
    """A challenger that is no better: its gains are pure noise."""
    noise = np.random.default_rng(seed).normal(0, 0.3, SIZE)

    def fit(name, loss):
        return {"name": name, "predictions": {"kind": "scores", "loss": loss[rows].tolist()}}

    return {
        "dataset": {"y": CHAMPION_LOSS[rows].tolist(), "time": np.arange(SIZE)[rows].tolist()},
        "champion": fit("v1", CHAMPION_LOSS),
        "challengers": [fit(name or f"try-{seed}", CHAMPION_LOSS + noise)],
    }


def test_retrying_until_green_does_not_work_and_replay_shows_what_the_guard_stopped(server, api):
    task = Task(api, objective="loss")
    verdicts = [task.play(attempt(seed))["verdicts"][0] for seed in range(50)]

    lucky = [v for v in verdicts if v["favored"] == "challenger"]
    assert lucky, "fifty tries should hold at least one fluke"
    assert not any(verdict["promote"] for verdict in verdicts)
    report = api.get(f"/v1/verdicts/{lucky[-1]['id']}/report").text
    assert "fresh rows" in " ".join(report.split()).lower()

    replayed = server.run("dethrone", "replay", task.name, "--no-reuse-guard", "--format", "json")
    changes = json.loads(replayed.stdout)["changes"]
    assert [change["verdict_id"] for change in changes] == [verdict["id"] for verdict in lucky]
    assert {(change["then"], change["now"]) for change in changes} == {("stays out", "wins")}
    assert task.verdicts == verdicts


def test_concurrent_rounds_each_take_their_own_try(api):
    task = Task(api, objective="loss")
    tries = at_once([lambda seed=seed: task.play(attempt(seed))["try"] for seed in range(8)])
    assert sorted(tries) == list(range(1, 9))


def test_renaming_shuffling_and_dropping_rows_reset_nothing(api):
    task = Task(api, objective="loss")
    task.play(attempt(0))
    shuffled = np.random.default_rng(0).permutation(SIZE)
    assert task.play(attempt(1, shuffled))["try"] == 2
    assert task.play(attempt(2, shuffled[3:]))["try"] == 3
    renamed = task.play(attempt(1, name="renamed"))["verdicts"][0]
    assert renamed["level"] == pytest.approx(0.05 / 6)
    task.patch(min_effect=0.001)
    assert task.play(attempt(3))["try"] == 4
