"""Deleting datasets and tasks, on real servers."""

import json
from functools import partial

import numpy as np
import pytest

from app.storage import tables
from tests.support.feeds import LiveTask
from tests.support.jobs import ENDLESS, ended, eventually, job_when, sir_fit, sir_round, under_way
from tests.support.pages import shown, sign_in
from tests.support.receiver import Receiver
from tests.support.remains import People, blobs_of, everything_stored, rows_of
from tests.support.server import Server
from tests.support.tasks import Task, answered, at_once, observations, problem

NUMBERS = ("id", "status", "promote", "delta", "p_value", "p_adjusted", "level", "ci", "fate")


def delete(task, dataset=None):
    return task.api.delete(task.path + (f"/datasets/{dataset}" if dataset else ""))


def recreate(task):
    answered(task.api.post("/v1/tasks", json={"name": task.name}), 201)


def assert_verifies(server):
    run = server.run("dethrone", "verify")
    assert run.returncode == 0, run.stderr


def test_a_dataset_goes_with_all_that_held_its_rows(server, api):
    task, gone, kept = Task(api, guard_slices=["village"]), People(), People()
    played = task.play(gone.round(v2=1, uneven=np.resize([3, 0.1, 0.1], 60)))
    assert [each["status"] for each in played["verdicts"]] == ["passes", "blocked"]
    assert gone.mark in played["verdicts"][1]["summary"]
    answered(task.promote(played["verdicts"][0]), 201)
    other = task.play(kept.round("v2", v3=1))
    before, blobs = task.verdicts, blobs_of(server, task)
    assert gone.found_in(everything_stored(server))

    deletion = answered(delete(task, played["dataset"]), 200)

    stored = everything_stored(server)
    assert not gone.found_in(stored)
    assert kept.found_in(stored)
    dropped = blobs.keys() - blobs_of(server, task).keys()
    assert len(dropped) >= 4
    assert not any(blobs[each].data[-32:] in stored for each in dropped if is_random(blobs[each]))
    assert (deletion["kind"], deletion["actor"]) == ("dataset", "admin")
    removed = deletion["removed"]
    assert (removed["datasets"], removed["rounds"], removed["batches"]) == (
        [played["dataset"]],
        1,
        3,
    )
    assert api.get("/v1/deletions", params={"task": task.name}).json()["items"] == [deletion]
    assert [[v[n] for n in NUMBERS] for v in task.verdicts] == [
        [v[n] for n in NUMBERS] for v in before
    ]
    assert task.verdicts[2] == before[2]
    assert api.get(f"/v1/verdicts/{other['verdicts'][0]['id']}/pointwise").is_success
    problem(task.get(f"/datasets/{played['dataset']}"), 404, "dataset_not_found")
    problem(delete(task, played["dataset"]), 404, "dataset_not_found")
    assert task.champion == "v2"
    assert_verifies(server)


def test_a_copy_goes_too_though_it_is_both_reordered_and_split(task):
    rows = observations()
    copy = {name: values[::-1] for name, values in rows.items()} | {"holdout_after": 20}
    ids = [
        answered(task.post("/datasets", each), 201)["id"]
        for each in (rows, copy, observations(start=1) | {"holdout_after": 20})
    ]
    assert answered(delete(task, ids[0]), 200)["removed"]["datasets"] == sorted(ids[:2])


def test_so_does_one_with_weights_or_more_columns_but_no_other_rows(task):
    keyed = {"y": [1, 2], "keys": {"from": ["a", "b"], "to": ["x", "y"]}}
    original = keyed | {"covariates": {"age": [0.5, 0.6]}}
    copies = original | {"weight": [1, 2]}, keyed, keyed | {"covariates": {"size": [0.1, 0.2]}}
    others = (
        original | {"y": [2, 1]},
        original | {"covariates": {"age": [0.7, 0.6]}},
        original | {"keys": {"from": ["x", "y"], "to": ["a", "b"]}},
    )
    bare = {"y": [1, 2]}, {"y": [1, 2], "covariates": {"age": [0.5, 0.6]}}
    sent = (original, *copies, *others, *bare)
    ids = [answered(task.post("/datasets", each), 201)["id"] for each in sent]
    assert answered(delete(task, ids[0]), 200)["removed"]["datasets"] == sorted(ids[:4])
    assert answered(delete(task, ids[-2]), 200)["removed"]["datasets"] == [ids[-2]]


def test_predictions_sent_ahead_for_its_rows_go_whoever_sent_them(server, task):
    gone, kept = People(), People()
    for name, people in (("early", gone), ("other", kept)):
        answered(task.post("/fits", people.fit(name, 1, rows=people.dataset)), 201)
    answered(delete(task, task.play(gone.round(v2=1))["dataset"]), 200)
    stored = everything_stored(server)
    assert (gone.found_in(stored), kept.found_in(stored)) == (False, True)


def is_random(blob):
    """Other tasks have the same offsets and codes."""
    return len(set(blob.data[-32:])) > 24


def test_whatever_needed_the_rows_says_that_they_are_gone(server, api):
    task, people = Task(api, guard_slices=["village"]), People()
    played = task.play(body := people.round(v2=1, uneven=np.resize([3, 0.1, 0.1], 60)))
    paths = [f"/verdicts/{verdict['id']}" for verdict in played["verdicts"]]
    poll = partial(api.get, "/v1/verdicts", params={"task": task.name})
    known = {"If-None-Match": poll().headers["etag"]}
    assert [poll(headers=known).status_code for _ in range(2)] == [304, 304]
    with server.client(None) as browser:
        sign_in(browser)
        # Whatever keeps views in memory has them now.
        assert all(people.mark in browser.get(path).text for path in paths)
        assert all(api.get(f"/v1{path}/pointwise").is_success for path in paths)

        answered(delete(task, played["dataset"]), 200)

        for path in (*paths, f"/rounds/{played['id']}", f"/tasks/{task.name}", "/"):
            assert people.mark not in shown(browser.get(path)).text
        assert "deleted by 'admin'" in shown(browser.get(paths[1])).text
    assert people.mark not in json.dumps(answered(poll(headers=known), 200))
    for path in paths:
        problem(api.get(f"/v1{path}/pointwise"), 404, "rows_forgotten")
        for shape in ("text", "markdown", "junit"):
            assert api.get(f"/v1{path}/report", params={"format": shape}).status_code == 200
    assert "0 of 2 decisions would change, and 2 could not" in (
        server.run("dethrone", "replay", task.name).stdout
    )
    by_id = people.round(None, v3=1) | {"dataset": {"id": played["dataset"]}}
    problem(task.post("/rounds", by_id), 404, "dataset_not_found")
    problem(task.post("/rounds", people.round(None, v3=1)), 422, "predictions_needed")
    retried = answered(task.post("/rounds", body), 200)
    assert (retried["id"], retried["winner"]) == (played["id"], "v2")
    assert not people.found_in(everything_stored(server))
    answered(task.promote(played["verdicts"][0]), 201)
    assert_verifies(server)


def test_a_deleted_panel_leaves_no_hashes_in_the_order_of_its_rows(server, task):
    def in_order():
        attempts = sorted(rows_of(server, tables.attempts, task=task.name))
        return ["hashed_rows" in each.manifest for each in attempts]

    played = []
    for start, people in ((0, People()), (100, People())):
        people.dataset["time"] = [start + row // 3 for row in range(60)]
        played.append(task.play(people.round(**{f"from{start}": 3})))
    assert in_order() == [True, True]
    answered(delete(task, played[0]["dataset"]), 200)
    assert in_order() == [False, True]
    answered(delete(task), 200)
    assert in_order() == [False, False]
    assert_verifies(server)


@pytest.mark.parametrize("whole_task", [False, True])
def test_no_deletion_gives_a_holdout_its_tries_back(api, whole_task):
    def level_of_third_try(between):
        task, people = Task(api), People()
        champion = people.fit("v1", 2)
        for name in ("a", "b"):
            played = task.play(people.round(**{name: 2}) | {"champion": champion})
        between(task, played["dataset"])
        third = task.play(people.round(c=2) | {"champion": champion})
        return third["try"], third["verdicts"][0]["level"]

    def forget(task, dataset):
        answered(delete(task, None if whole_task else dataset), 200)
        if whole_task:
            recreate(task)

    assert level_of_third_try(forget) == level_of_third_try(lambda *_: None) == (3, 0.05 / 9)


def test_forgotten_predictions_still_belong_to_their_names(task):
    people = People()
    played = task.play(body := people.round(v2=1))
    answered(task.promote(played["verdicts"][0]), 201)
    answered(task.roll_back("v2"), 201)
    answered(delete(task, played["dataset"]), 200)

    weaker = people.round(v3=2) | {"champion": people.fit("v1", 5)}
    problem(task.post("/rounds", weaker), 409, "fit_conflict")
    renamed = body | {"challengers": [body["challengers"][0] | {"name": "again"}]}
    (verdict,) = task.play(renamed)["verdicts"]
    assert [reason["code"] for reason in verdict["reasons"]] == ["rolled_back"]


def test_copies_in_another_order_or_split_go_too_unless_one_is_pinned(task):
    rows = observations()
    whole = answered(task.post("/datasets", rows), 201)["id"]
    backwards = answered(task.post("/datasets", {k: v[::-1] for k, v in rows.items()}), 201)["id"]
    split = answered(task.post(f"/datasets/{whole}/seals", {"holdout_after": 9}), 201)["dataset"]
    other = answered(task.post("/datasets", rows | {"y": rows["y"][::-1]}), 201)["id"]
    task.patch(dataset=split)
    problem(delete(task, backwards), 409, "dataset_pinned")
    task.patch(dataset=None)
    removed = answered(delete(task, backwards), 200)["removed"]
    assert removed["datasets"] == sorted([whole, backwards, split])
    assert [each["id"] for each in task.get("/datasets").json()["items"]] == [other]


def test_predictions_that_came_ahead_go_with_the_dataset_that_they_met(server, task):
    people = People()
    answered(task.post("/fits", people.fit("v2", 1)), 201)
    played = task.play(people.round() | {"challengers": [{"name": "v2"}]})
    answered(delete(task, played["dataset"]), 200)
    assert not people.found_in(everything_stored(server))


def test_a_champion_that_is_a_model_can_still_be_run(task):
    body = sir_round(particles=200) | {"champion": sir_fit("v1", 1.7, particles=200)}
    played = task.play(body)
    answered(delete(task, played["dataset"]), 200)
    again = {"dataset": body["dataset"], "challengers": [sir_fit("v3", 2.1, particles=200)]}
    assert task.play(again)["table"][0]["score"] == played["table"][0]["score"]


def test_a_task_goes_whole_and_another_with_the_same_rows_stays(server, api):
    people, shared, task, twin = People(), People(), LiveTask(api), Task(api)
    task.run(range(3), old=2, new=1)
    task.observe({"y": [1.0], "time": [9], "keys": {"site": people.names[:1]}})
    task.play(body := shared.round("old", v2=1))
    own = task.play(people.round("old", v3=1))
    played = twin.play(body)
    request = {"verdict_id": own["verdicts"][0]["id"]}
    answered(task.post("/promotions", request, headers={"Idempotency-Key": "once"}), 201)
    entries, guard = task.ledger, blobs_of(server, task, used_by="attempts")

    deletion = answered(delete(task), 200)

    assert not people.found_in(everything_stored(server))
    assert blobs_of(server, task).keys() == guard.keys() != set()
    assert (deletion["kind"], deletion["entries"]) == ("task", entries)
    for path in ("", "/champion", "/rounds", "/trials", "/promotions", "/datasets"):
        problem(task.get(path), 404, "task_not_found")
    problem(delete(task), 404, "task_not_found")
    problem(task.post("/rounds", body), 404, "task_not_found")
    problem(api.get(f"/v1/verdicts/{own['verdicts'][0]['id']}"), 404, "verdict_not_found")
    assert api.get("/v1/tasks", params={"search": task.name}).json()["items"] == []
    assert api.get(f"/v1/verdicts/{played['verdicts'][0]['id']}/pointwise").is_success
    assert_verifies(server)

    recreate(task)
    assert (task.ledger, task.verdicts, task.trials) == ([], [], [])
    request = {"verdict_id": task.play(body)["verdicts"][0]["id"]}
    answered(task.post("/promotions", request, headers={"Idempotency-Key": "once"}), 201)
    assert task.ledger[0]["previous_hash"] == deletion["hash"]
    assert_verifies(server)


def test_only_an_admin_of_the_task_deletes_and_is_named(server, task):
    dataset = task.play()["dataset"]
    for role, tasks, code in [("promoter", None, "role_too_low"), ("admin", ["x"], "other_task")]:
        with server.client(server.new_token(role, tasks)) as api:
            problem(api.delete(task.path), 403, code)
            problem(api.delete(f"{task.path}/datasets/{dataset}"), 403, code)
    with server.client(server.new_token("admin", [task.name])) as api:
        deletion = answered(api.delete(task.path), 200)
        assert deletion["actor"].startswith("admin-")
        assert api.get("/v1/deletions").json()["items"] == [deletion]


def test_rounds_that_race_a_deletion_do_not_bring_the_rows_back(server, api):
    for _ in range(4):
        task, people = Task(api), People(size=3000)
        dataset = task.play(first := people.round(v2=1))["dataset"]
        by_id = {"dataset": {"id": dataset}, "champion": first["champion"]}
        bodies = (people.round(**{f"fit-{n}": 1}) | by_id for n in range(4))
        calls = [partial(task.post, "/rounds", body) for body in bodies]
        *rounds, deleted = at_once([*calls, partial(delete, task, dataset)])
        assert deleted.status_code == 200
        assert {each.status_code for each in rounds} <= {201, 404}
        assert task.get("/datasets").json()["items"] == []
        assert people.mark.encode() not in everything_stored(server)
        # Arrays this large are compressed, which would hide them from that search.
        hashes = blobs_of(server, task, "attempts") | blobs_of(server, task, "forgotten_batches")
        assert blobs_of(server, task).keys() == hashes.keys()


def test_jobs_and_deliveries_that_wait_lose_the_rows_too(tmp_path, database_url):

    with (
        Receiver(500) as receiver,
        Server(tmp_path, database_url, webhook_allowed_networks="127.0.0.1") as server,
        server.client() as api,
    ):
        task, people, costly = Task(api, guard_slices=["village"]), People(), Task(api)
        answered(api.post("/v1/webhooks", json={"url": receiver.url, "task": task.name}), 201)
        played = task.play(people.round(uneven=np.resize([3, 0.1, 0.1], 60)))
        eventually(lambda: any(people.found_in(each.body) for each in receiver.received))
        answered(delete(task, played["dataset"]), 200)
        assert not people.found_in(everything_stored(server))

        body = sir_round(**ENDLESS) | {"commit": people.mark}
        dataset = answered(costly.post("/datasets", body["dataset"]), 201)["id"]
        job = job_when(costly, answered(costly.post("/rounds", body), 202), under_way)
        assert answered(delete(costly, dataset), 200)["removed"]["jobs"] == 1
        assert job_when(costly, job, ended)["problem"]["code"] == "dataset_deleted"
        assert not people.found_in(everything_stored(server))

        job_when(costly, answered(costly.post("/rounds", body), 202), under_way)
        answered(delete(costly), 200)
        answered(delete(task), 200)
        assert not people.found_in(everything_stored(server))
        assert api.get("/v1/webhooks").json()["items"] == []
        # The worker has let go of the job that vanished.
        later = Task(api)
        job_when(later, answered(later.post("/rounds", body), 202), under_way)
        assert "Traceback" not in server.log.read_text()
