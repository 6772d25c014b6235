"""`dethrone prune`, beside real servers."""

from datetime import UTC, datetime
from functools import partial

import pytest

from app.services.auth.access import OPERATOR
from app.services.forgetting.redaction import WITHHELD
from app.services.replay import replay_rounds
from app.storage import tables, trials
from gate import Policy
from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.jobs import ended, eventually, job_when, sir_fit, sir_round
from tests.support.pages import shown, sign_in
from tests.support.receiver import Receiver
from tests.support.remains import People, blobs_of, everything_stored, opened, pruned, rows_of
from tests.support.server import Server
from tests.support.tasks import Task, answered, observations, point_fit, problem


def has_rows(task, verdict):
    response = task.api.get(f"/v1/verdicts/{verdict['id']}/pointwise")
    if response.status_code != 200:
        problem(response, 404, "rows_forgotten")
    return response.status_code == 200


def test_the_command_says_what_would_go_and_then_takes_just_that(server, task):
    old, latest = People(), People()
    task.play(old.round(a=3))
    task.play(latest.round(b=3))
    command = "dethrone", "prune", "--task", task.name, "--older-than"
    assert "Nothing from before" in server.run(*command, "90d").stdout
    before = task.verdicts, blobs_of(server, task)
    said = server.run(*command, "0s", "--dry-run").stdout
    assert said == f"{task.name}: would drop 2 rounds' rows, 1 dataset, 3 batches of predictions.\n"
    assert (task.verdicts, blobs_of(server, task)) == before

    assert server.run(*command, "0s").stdout == said.replace("would drop", "dropped")

    stored = everything_stored(server)
    assert (old.found_in(stored), latest.found_in(stored)) == (False, True)
    for now, then in zip(task.verdicts, before[0], strict=True):
        changed = {name for name in now if now[name] != then[name]}
        assert changed == {"caveats", "checks", "evidence"}
    (record,) = task.api.get("/v1/deletions", params={"task": task.name}).json()["items"]
    assert (record["kind"], record["actor"], record["removed"]["rounds"]) == ("prune", "admin", 2)
    assert pruned(server, task) is None
    assert task.play(latest.round(None, c=1))["try"] == 2
    assert server.run("dethrone", "verify").returncode == 0


@pytest.mark.parametrize(
    "arguments", [["3m"], ["-1d"], ["90"], ["1d", "--task", ""], ["1d", "--task", "none"]]
)
def test_a_doubtful_command_prunes_nothing(sqlite_server, arguments):
    run = sqlite_server.run("dethrone", "prune", "--older-than", *arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert "Unexpected" not in run.stderr


def test_what_champions_and_a_waiting_win_need_stays(server, task):
    people = [People() for _ in range(6)]
    verdicts = []
    for step, group in enumerate(people[:3], start=1):
        verdicts += task.play(group.round(f"v{step}", **{f"v{step + 1}": 1}))["verdicts"]
        answered(task.promote(verdicts[-1]), 201)
    verdicts += task.play(people[3].round("v4", lost=3))["verdicts"]
    verdicts += task.play(people[4].round("v4", waits=1))["verdicts"]
    recent = datetime.now(UTC)
    verdicts += task.play(people[5].round("v4", recent=3))["verdicts"]

    pruned(server, task, recent)

    kept = [False, True, True, False, True, True]
    stored = everything_stored(server)
    assert [has_rows(task, verdict) for verdict in verdicts] == kept
    assert [group.found_in(stored) for group in people] == kept
    answered(task.roll_back("v4"), 201)
    assert task.play(people[2].round(None, v5=0.5))["winner"] == "v5"
    assert server.run("dethrone", "verify").returncode == 0


def test_pinned_and_sealed_holdouts_stay_with_the_champions_predictions(server, task):
    def challenge(rows, name, champion=None):
        fits = {"champion": champion, "challengers": [point_fit(name, 3, rows)]}
        return task.post("/rounds", {"dataset": rows} | fits)

    pinned, sealed, plain, latest = (observations(start=start) for start in (0, 40, 80, 120))
    ids = [
        answered(challenge(rows, "a", point_fit("v1", 2, rows)), 201)["dataset"]
        for rows in (pinned, sealed, plain, latest)
    ]
    answered(task.post(f"/datasets/{ids[1]}/seals", {"holdout_after": 50}), 201)
    task.patch(dataset=ids[0])

    assert pruned(server, task).datasets == [ids[2]]

    task.patch(dataset=None)
    statuses = [challenge(rows, "b").status_code for rows in (pinned, sealed, plain, latest)]
    assert statuses == [201, 201, 422, 201]


def test_a_dataset_that_was_just_sent_again_is_not_old(server, task):
    again, old = (answered(task.post("/datasets", observations(start=n)), 201) for n in (0, 40))
    recent = datetime.now(UTC)
    assert answered(task.post("/datasets", observations()), 200) == again
    assert pruned(server, task, recent).datasets == [old["id"]]


@pytest.mark.parametrize("deleting", [False, True])
def test_predictions_sent_ahead_stay_until_their_last_time_is_judged(server, task, deleting):
    def challenge(start):
        rows = {name: values[start : start + 40] for name, values in whole.items()}
        fits = {"champion": {"name": "v1"}, "challengers": [{"name": "a"}]}
        return task.post("/rounds", {"dataset": rows} | fits)

    whole = observations(80)
    for name, error in (("v1", 2), ("a", 3)):
        fit = point_fit(name, error, whole, rows={"time": whole["time"]})
        answered(task.post("/fits", fit), 201)
    first = answered(challenge(0), 201)
    assert pruned(server, task).batches == 1
    if deleting:
        answered(task.api.delete(f"{task.path}/datasets/{first['dataset']}"), 200)
    else:
        answered(challenge(40), 201)
        pruned(server, task)
    assert rows_of(server, tables.batches, task=task.name, fit="a") == []


def test_replay_counts_the_tries_of_rounds_that_it_cannot_judge(server, task):
    people = People()
    champion = people.fit("v1", 2)
    for name in "abc":
        task.play(people.round(**{name: 3}) | {"champion": champion})
    recent = datetime.now(UTC)
    task.play(people.round(None, d=3))
    pruned(server, task, recent)
    with opened(server) as database:
        *old, last = replay_rounds(database, OPERATOR, task.name, Policy())
    assert [each.now.code for each in old] == ["rows_forgotten"] * 3
    assert last.now.try_number == last.then.try_number == 4


def test_a_running_trial_goes_on_as_if_nothing_was_pruned(server, api):
    def trial(between):
        task = LiveTask(api)
        task.run(range(30), old=2, new=1)
        answered(task.post("/promotions", {"verdict_id": task.trials[0]["verdict_id"]}), 201)
        task.run(range(30, 34), new=1, next=1)
        task.predict(batch("next", 1, 50))
        between(task)
        task.run(range(34, 37), new=1, next=1)
        return task, [{**each, "verdict_id": None} for each in task.trials]

    task, after_pruning = trial(lambda task: pruned(server, task))
    assert after_pruning == trial(lambda _: None)[1]
    assert [has_rows(task, look) for look in task.verdicts] == [False] * 30 + [True] * 7
    assert len(rows_of(server, tables.live_batches, task=task.name, pruned=True)) == 60
    assert len(rows_of(server, tables.outcome_batches, task=task.name, pruned=True)) == 30
    with server.client(None) as browser:
        sign_in(browser)
        shown(browser.get(f"/tasks/{task.name}"))
        assert (
            "pruned by 'admin'" in shown(browser.get(f"/verdicts/{task.verdicts[29]['id']}")).text
        )
    assert server.run("dethrone", "replay", task.name).stdout.startswith("0 of 37")
    assert server.run("dethrone", "verify").returncode == 0


@pytest.mark.parametrize("timed", [True, False])
def test_a_prediction_of_a_pruned_outcome_is_still_late(server, api, timed):
    task, people = LiveTask(api), People(size=36)

    def of_week(week, name=None):
        sites = people.names[3 * week : 3 * week + 3]
        body = batch(name, 1, week, sites=sites) if name else outcomes(week, sites=sites)
        if not timed:
            del body.get("rows", body)["time"]
        return body

    for week in range(12):
        task.predict(of_week(week, "old"))
        task.observe(of_week(week))
    health = task.get("/trials").json()["health"]

    removed = pruned(server, task)
    assert (removed.batches, removed.outcomes) == (12 - 8, 12 - 8)

    stored = everything_stored(server)
    assert [people.names[n].encode() + b"p" in stored for n in (9, 12)] == [False, True]
    assert [task.predict(of_week(0, name))["late"] for name in ("old", "cheat")] == [3, 3]
    answer = task.observe(of_week(0))
    assert (answer["added"], answer["trials"]) == (0, [])
    assert task.get("/trials").json()["health"] == health


@pytest.mark.parametrize("timed", [True, False])
def test_predictions_with_fewer_keys_than_the_outcomes_are_still_late(server, api, timed):
    def predict(name, week):
        body = batch(name, 1, week, sites=[f"{week}{site}" for site in "abc"])
        if not timed:
            del body["rows"]["time"]
        return task.predict(body)["late"]

    task = LiveTask(api)
    for week in range(12):
        predict("old", week)
        observed = outcomes(week, sites=[f"{week}{site}" for site in "abc"])
        observed["keys"]["region"] = ["north"] * 3
        task.observe(observed)
    assert pruned(server, task).outcomes == 4
    assert [predict("new", week) for week in (0, 12)] == [3, 0]


def test_columns_that_no_hash_of_pruned_outcomes_covers_are_late_or_refused(server, api):
    task = LiveTask(api)
    for week in range(12):
        observed = outcomes(week, sites=list("abc"))
        observed["keys"]["region"] = ["north"] * 3
        task.observe(observed)
    assert pruned(server, task).outcomes == 4
    untimed = batch("old", 1, 0, sites=list("abc"))
    del untimed["rows"]["time"]
    assert (
        "were pruned" in problem(task.post("/predictions", untimed), 422, "key_mismatch")["detail"]
    )
    late = [task.predict(batch("old", 1, week, sites=list("abc")))["late"] for week in (0, 12)]
    assert late == [3, 0]


def test_a_trials_problem_goes_with_the_rows_that_it_may_quote(server, api):
    task = LiveTask(api)
    task.run(range(12), old=2)
    with opened(server) as database, database.write() as tx:
        reign = task.ledger[-1]["position"]
        trials.put(tx, task.name, trials.StoredTrial(reign, "new", "old", problem="site=Ann"))
    pruned(server, task)
    (trial,) = rows_of(server, tables.trials, task=task.name)
    assert trial.problem == WITHHELD


def test_ended_jobs_and_deliveries_go_and_cursors_hold(tmp_path, database_url):
    settings = {"webhook_allowed_networks": "127.0.0.1", "job_threshold_seconds": 0}
    with (
        Receiver() as receiver,
        Server(tmp_path, database_url, **settings) as server,
        server.client() as api,
    ):
        task = Task(api)
        hook = answered(api.post("/v1/webhooks", json={"url": receiver.url}), 201)
        deliveries = partial(api.get, f"/v1/webhooks/{hook['id']}/deliveries")

        def run_job(name):
            body = sir_round() | {"challengers": [sir_fit(name, 1.0, particles=100)]}
            body["champion"] = sir_fit("v1", particles=100)
            return job_when(task, answered(task.post("/rounds", body), 202), ended)

        jobs = [run_job(name) for name in "ab"]
        eventually(lambda: len(deliveries(params={"status": "delivered"}).json()["items"]) == 3)
        cursor = task.get("/jobs").json()["next"]

        removed = pruned(server, task)

        assert (removed.jobs, removed.deliveries) == (1, 3)
        assert (task.get("/jobs").json()["items"], deliveries().json()["items"]) == (jobs[1:], [])
        assert [run_job("c")] == task.get("/jobs", after=cursor).json()["items"]
