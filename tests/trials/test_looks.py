"""Trials from their first look to a change of champion."""

import json

import numpy as np
import pytest

from app.schemas.submissions import Origin
from app.schemas.tasks import PromotionIn, TaskIn
from app.schemas.trials import OutcomesIn, OutcomesOut, PredictionsIn
from app.services import history, promotions, tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.submissions import no_files
from app.services.trials import looks
from app.services.trials.outcomes import add_outcomes
from app.services.trials.predictions import add_predictions
from app.services.verdict_rows import scored_verdict
from app.settings import Settings
from app.storage import feeds
from app.storage.manifests import Unpacker
from app.storage.tables import outcome_batches
from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.receiver import Receiver
from tests.support.server import Server
from tests.support.tasks import answered, problem


def states(trials):
    return {trial["challenger"]: trial["state"] for trial in trials}


def test_the_better_wins_the_equal_runs_on_and_the_worse_loses(server, api):
    task = LiveTask(api)
    answer = task.run(range(24), old=2, better=1, equal=2, worse=3)
    assert states(answer["trials"]) == {"better": "won", "equal": "running", "worse": "lost"}
    assert (task.champion, answer["trials"]) == ("old", task.trials)
    *earlier, latest = (each for each in task.verdicts if each["challenger"] == "better")
    assert (latest["conditioning"], latest["fate"]) == ("prospective", "waiting")
    assert (task.trials[0]["verdict_id"], task.trials[0]["steps"]) == (latest["id"], 24)
    assert task.trials[0]["e_value"] > task.trials[0]["e_threshold"]
    assert (earlier[-1]["promote"], earlier[-1]["fate"]) == (True, "stale")
    problem(task.promote(earlier[-1]), 409, "verdict_stale")
    assert "beats 'old'" in api.get(f"/v1/verdicts/{latest['id']}/report").text
    assert task.trials[0]["summary"].endswith("and can be promoted.")
    assert answered(task.promote(latest), 201)["champion"] == "better"
    (ended,) = (each for each in task.trials if each["verdict_id"] == latest["id"])
    assert ended["summary"].endswith("and was promoted.")
    assert server.run("dethrone", "verify").returncode == 0
    replayed = server.run("dethrone", "replay", task.name, "--format", "json")
    assert json.loads(replayed.stdout)["changes"] == []


def test_a_promotion_that_turns_out_badly_is_noticed(api):
    task, week = LiveTask(api, auto_promote=True), 0
    while not task.run([week := week + 1], old=2, new=1)["promoted"]:
        assert week < 30
    assert (task.champion, task.ledger[-1]["kind"]) == ("new", "gate")
    assert [(t["challenger"], t["state"], t["current"]) for t in task.trials] == [
        ("old", "running", True),
        ("new", "won", False),
    ]
    crowned = week
    while not (answer := task.run([week := week + 1], old=2, new=4))["promoted"]:
        assert week < 60
    assert (task.champion, answer["trials"][0]["steps"]) == ("old", week - crowned)


def test_a_fit_that_was_rolled_back_does_not_come_back_by_itself(api):
    task = LiveTask(api, auto_promote=True)
    task.run(range(18), old=2, new=1)
    answered(task.roll_back("new"), 201)
    task.run(range(18, 36), old=2, new=1)
    assert (task.champion, task.verdicts[-1]["reasons"][0]["code"]) == ("old", "rolled_back")


def test_skipped_weeks_count_against_a_challenger_but_those_before_it_began_do_not(api):
    task = LiveTask(api)
    task.run(range(10), old=2, quitter=2)
    for week in range(10, 40):
        task.run([week], old=2, joiner=1, **({"picky": 1} if week % 3 else {}))
    assert states(task.trials) == {"joiner": "won", "picky": "stopped", "quitter": "stopped"}
    picky = [each for each in task.verdicts if each["challenger"] == "picky"][-1]
    assert (picky["status"], picky["reasons"][0]["code"]) == ("review", "too_many_dropped")


@pytest.mark.parametrize(("age", "dated"), [(2, False), ("2 weeks", True), (14, True)])
def test_steps_count_only_once_they_have_settled(api, age, dated):
    def on(body, week):
        rows = body.get("rows", body)
        rows["time"] = [str(np.datetime64("2025-01-04") + 7 * week) if dated else week] * 3
        return body

    task = LiveTask(api, settle_after=age)
    for week in range(5):
        for name, error in (("old", 2), ("new", 1)):
            task.predict(on(batch(name, error, week), week))
        (trial,) = task.observe(on(outcomes(week), week))["trials"]
        assert trial["steps"] == max(week - 1, 0)
    looks_so_far = len(task.verdicts)
    task.observe(on(outcomes(4, shift=1), 4))
    assert len(task.verdicts) == looks_so_far


def test_a_trial_that_cannot_be_judged_says_why_and_holds_up_no_other(api):
    task = LiveTask(api)
    task.predict(batch("bayes", 1, 0, provenance="posterior"))
    bayes, new = task.run([0], old=2, new=1)["trials"]
    assert (bayes["state"], new["state"], new["steps"]) == ("stopped", "running", 1)
    assert "allow_mixed_provenance" in bayes["summary"]


def test_trials_are_polled_with_an_etag(api):
    task = LiveTask(api)
    task.run([0], old=2, new=1)
    known = {"If-None-Match": task.get("/trials").headers["etag"]}
    assert [api.get(f"{task.path}/trials", headers=known).status_code for _ in "ab"] == [304, 304]
    task.predict(batch("new", 1, 1))
    assert api.get(f"{task.path}/trials", headers=known).json()["items"][0]["awaited"] == 3


def test_a_champion_that_degrades_is_announced_once(tmp_path):
    with (
        Receiver() as receiver,
        Server(tmp_path, webhook_allowed_networks="127.0.0.1") as server,
        server.client() as api,
    ):
        hook = {"url": receiver.url, "events": ["champion.degraded"]}
        hook = answered(api.post("/v1/webhooks", json=hook), 201)
        task = LiveTask(api, alerts={"score": {"max": 3}, "batches": 2})
        task.run(range(4), old=2)
        assert task.get("/trials").json()["health"]["alerts"] == []
        task.run(range(4, 8), old=9)
        health = task.get("/trials").json()["health"]
        assert (health["rows"], health["score"]) == (6, pytest.approx(9, rel=0.3))
        assert "over the most allowed, 3" in health["alerts"][0]
        deliveries = api.get(f"/v1/webhooks/{hook['id']}/deliveries").json()["items"]
    assert [(each["type"], each["subject"]) for each in deliveries] == [
        ("champion.degraded", "old")
    ]


@pytest.fixture
def database(tmp_path):
    with open_database(Settings(home=tmp_path, database_url=None)) as database:
        yield database


def live(database, name):
    tasks.create_task(database, OPERATOR, TaskIn(name=name))
    promotions.promote(database, OPERATOR, name, PromotionIn(fit={"name": "old"}, reason="Live."))

    def predict(body):
        return add_predictions(database, OPERATOR, name, PredictionsIn(**body), no_files)

    def observe(body):
        added = add_outcomes(database, OPERATOR, name, OutcomesIn(**body), no_files)
        return OutcomesOut(**dict(added), **dict(looks.look(database, OPERATOR, name, Origin())))

    return predict, observe


def test_sums_of_old_steps_give_the_test_that_all_rows_would(database, monkeypatch):
    def last_look(name):
        predict, observe = live(database, name)
        for week in range(30):
            for horizon in (1, 2):
                predict(batch("old", 2, week + horizon - 1, horizon))
                if week != 5:
                    predict(batch("new", 1.9, week + horizon - 1, horizon))
            observe(outcomes(week))
        (trial,) = observe(outcomes(3, shift=2)).trials
        verdict = history.get_verdict(database, OPERATOR, trial.verdict_id)
        return trial, len(scored_verdict(database, OPERATOR, verdict).traces[0])

    whole, all_rows = last_look("whole")
    monkeypatch.setattr(looks, "RECENT_ROWS", 10)
    summed, recent_rows = last_look("summed")
    assert (all_rows, recent_rows, summed.steps) == (177, 36, whole.steps)
    numbers = [(each.delta, *each.ci, each.e_value) for each in (whole, summed)]
    assert numbers[1] == pytest.approx(numbers[0])


@pytest.mark.parametrize("recent_rows", [250_000, 100])
def test_traffic_with_ids_and_no_time_is_decided(database, monkeypatch, recent_rows):
    monkeypatch.setattr(looks, "RECENT_ROWS", recent_rows)
    (predict, observe), random = live(database, "shadow"), np.random.default_rng(0)
    for day in range(30):
        x, rows = random.normal(size=(2, 100)), {"keys": {"id": [f"{day}-{n}" for n in range(100)]}}
        for name, odds in (("old", x[0]), ("new", x[0] + 2 * x[1])):
            values = (1 / (1 + np.exp(-odds))).tolist()
            predict(
                {"name": name, "predictions": {"kind": "point", "values": values}, "rows": rows}
            )
        y = random.random(100) < 1 / (1 + np.exp(-x[0] - 2 * x[1]))
        (trial,) = observe({"y": y.astype(int).tolist(), **rows}).trials
    assert (trial.state, trial.steps) == ("won", 3000 if recent_rows > 3000 else 30)


def test_outcomes_whose_look_was_cut_short_get_it_when_they_are_sent_again(database, monkeypatch):
    predict, observe = live(database, "cut")
    for name, error in (("old", 2), ("new", 1)):
        predict(batch(name, error, 0))
    with monkeypatch.context() as dying, pytest.raises(ZeroDivisionError):  # noqa: PT012
        dying.setattr(looks, "store_answer", lambda *_, **__: 1 / 0)
        observe(outcomes(0))
    answer = observe(outcomes(0))
    assert (answer.added, answer.trials[0].steps) == (0, 1)


@pytest.mark.parametrize("first", [{"y": ["cat"] * 4}, {"weight": [0, 0, 0, 0]}])
def test_an_old_batch_that_could_not_be_scored_alone_stops_nothing(database, monkeypatch, first):
    monkeypatch.setattr(looks, "RECENT_ROWS", 1)
    predict, observe = live(database, "pets")
    said = {"old": ["dog", "dog", "dog", "cat"], "new": ["cat", "cat", "cat", "dog"]}
    for day in range(14):
        rows = {"time": [day] * 4, "keys": {"id": [1, 2, 3, 4]}}
        for name, values in said.items():
            predict(
                {"name": name, "predictions": {"kind": "labels", "values": values}, "rows": rows}
            )
    table = {"y": ["cat", "dog"] * 28, "weight": [1] * 56}
    table |= {name: values + table[name][4:] for name, values in first.items()}
    rows = {"time": np.repeat(range(14), 4).tolist(), "keys": {"id": [1, 2, 3, 4] * 14}}
    (trial,) = observe(table | rows).trials
    # On an ordinary day the challenger has 3 right and the champion 1; of the cats, 3 and 1 too.
    assert (trial.steps, trial.delta) == (14 if "y" in first else 13, pytest.approx(0.5))


def test_of_a_table_that_is_sent_whole_only_the_new_ids_are_stored(database):
    _, observe = live(database, "whole")
    for size in (100, 102):
        observe({"y": list(range(size)), "keys": {"id": list(range(size))}})
    with database.read() as tx:
        record = feeds.latest(tx, outcome_batches, "whole")
        ids = Unpacker(tx, "whole").unpack(record.manifest).rows.keys["id"]
    assert ids.names.to_pylist() == ids.tolist() == ["100", "101"]
