"""What a round stores, remembers and refuses."""

import json

import numpy as np
import pytest

from scoring.hashing import digest
from tests.support.tasks import (
    Task,
    answered,
    at_once,
    first_round,
    observations,
    point_fit,
    problem,
)


def against_stored(*challengers, dataset=None):
    return {"dataset": dataset or observations(), "challengers": list(challengers)}


def test_a_round_can_be_read_back_whole(task):
    played = task.play(first_round(point_fit("v2", 1, metadata={"lr": 0.1}, n_params=3)))
    (verdict,) = played["verdicts"]
    assert (played["winner"], played["try"], verdict["promote"]) == ("v2", 1, True)
    assert task.get(f"/rounds/{played['id']}").json() == played
    assert task.get("/rounds").json()["items"] == [played]
    assert task.api.get(f"/v1/verdicts/{verdict['id']}").json() == verdict
    assert task.get("/fits/v2").json() == played["fits"][1]
    assert played["fits"][1]["metadata"] == {"lr": 0.1}
    assert task.get(f"/datasets/{played['dataset']}").json()["rows"] == 40
    assert task.get().json()["policy"]["objective"] == "absolute_error"


def test_a_retry_gets_the_same_round_even_after_its_winner_was_promoted(task):
    played = task.play()
    without_champion = against_stored(*first_round()["challengers"])
    for _ in range(2):
        assert answered(task.post("/rounds", first_round()), 200) == played
        assert answered(task.post("/rounds", without_champion), 200) == played
        assert task.promote(played["verdicts"][0]).is_success
    assert len(task.verdicts) == 1


def test_the_same_round_sent_at_once_is_stored_once(task):
    answers = at_once([lambda: task.post("/rounds", first_round())] * 6)
    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [201]
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert len(task.ledger) == 1


def test_after_a_rollback_the_round_is_judged_anew(task):
    played = task.play()
    answered(task.promote(played["verdicts"][0]), 201)
    answered(task.roll_back("v2"), 201)
    again = task.play()
    assert again["id"] != played["id"]
    assert again["verdicts"][0]["level"] == 0.05
    problem(task.promote(again["verdicts"][0]), 409, "verdict_refused")


def test_a_shuffled_retry_is_the_same_round(task):
    body = first_round()
    played = task.play(body)
    order = np.random.default_rng(0).permutation(40)
    for holder, field in [
        (body["dataset"], "y"),
        (body["dataset"], "time"),
        (body["champion"]["predictions"], "values"),
        (body["challengers"][0]["predictions"], "values"),
    ]:
        holder[field] = np.array(holder[field])[order].tolist()
    assert answered(task.post("/rounds", body), 200)["id"] == played["id"]


def test_a_stored_champion_keeps_its_own_scores(task):
    dataset = {"y": [0] * 10}
    champion, first, second = (
        {"name": name, "predictions": {"kind": "point", "values": [value] * 10}}
        for name, value in (("old", 2), ("new", 1), ("newer", 1))
    )
    sent = task.play({"dataset": dataset, "champion": champion, "challengers": [first]})
    stored = task.play(against_stored(second, dataset=dataset))
    for played in (sent, stored):
        assert [row["score"] for row in played["table"]] == [2, 1]
        assert played["verdicts"][0]["delta"] == 1


def test_a_stored_champion_is_scored_anew_under_another_policy(task):
    body = first_round()
    task.play(body)
    task.patch(objective="squared_error", seed=5)
    played = task.play(against_stored(point_fit("v3", 1)))
    errors = np.subtract(body["champion"]["predictions"]["values"], body["dataset"]["y"])
    assert played["table"][0]["score"] == pytest.approx(np.mean(errors**2))


def test_the_champion_must_be_sent_for_new_rows(task):
    problem(task.post("/rounds", against_stored(point_fit("v2", 1))), 409, "no_champion")
    task.play()
    later = observations(start=40)
    body = against_stored(point_fit("v2", 1, later), dataset=later)
    assert "'v1'" in problem(task.post("/rounds", body), 422, "predictions_needed")["detail"]
    assert task.play({**body, "champion": point_fit("v1", 2, later)})["try"] == 1


def test_scores_without_rows_never_meet_a_stored_trace(task):
    def scores(name, mean):
        return {"name": name, "predictions": {"kind": "scores", "loss": [mean] * 10}}

    task.play({"champion": scores("v1", 2), "challengers": [scores("v2", 3)]})
    problem(task.post("/rounds", {"challengers": [scores("v3", 1)]}), 422, "predictions_needed")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"champion": point_fit("other", 2)}, "champion_mismatch"),
        ({"champion": point_fit("v1", 5)}, "fit_conflict"),
        ({"challengers": [point_fit("v2", 0.5)]}, "fit_conflict"),
        ({"challengers": [point_fit("v2", 1, artifact_uri="s3://elsewhere")]}, "fit_conflict"),
        ({"challengers": [point_fit("v1", 1)]}, "already_champion"),
    ],
)
def test_the_record_cannot_be_contradicted(task, change, code):
    task.play()
    body = {**first_round(), **change}
    body["challengers"] = [point_fit("fresh", 1.5), *body["challengers"]]
    problem(task.post("/rounds", body), 409, code)
    assert [fit["name"] for fit in task.get("/fits").json()["items"]] == ["v1", "v2"]
    assert len(task.verdicts) == 1


def test_a_refused_first_round_stores_nothing(task):
    body = first_round(point_fit("good", 1), point_fit("bad", 1))
    body["challengers"][1]["predictions"]["values"][7] = None
    assert task.post("/rounds", body).json()["rows"] == ["time=7"]
    assert task.ledger == task.verdicts == []
    assert task.get("/fits").json()["items"] == task.get("/datasets").json()["items"] == []


def test_datasets_and_fits_are_stored_once_and_used_by_id(task):
    body = first_round()
    dataset = answered(task.post("/datasets", body["dataset"]), 201)
    assert answered(task.post("/datasets", body["dataset"]), 200) == dataset
    champion = answered(task.post("/fits", body["champion"]), 201)
    challenger = answered(task.post("/fits", body["challengers"][0]), 201)
    assert answered(task.post("/fits", body["champion"]), 200) == champion
    problem(task.post("/fits", point_fit("v1", 9)), 409, "fit_conflict")

    by_id = {"champion": champion["id"], "challengers": [{"id": challenger["id"]}]}
    played = task.play({"dataset": dataset["id"], **by_id})
    assert answered(task.post("/rounds", body), 200) == played
    other_rows = {"dataset": observations(start=100), **by_id}
    problem(task.post("/rounds", other_rows), 422, "predictions_needed")


def test_a_dataset_is_known_by_its_values(task):
    whole = answered(task.post("/datasets", {"y": [3, 8], "keys": {"k": ["a", "b"]}}), 201)
    assert task.post("/datasets", {"y": [3.0, 8.0], "keys": {"k": ["a", "b"]}}).json() == whole
    turned = task.post("/datasets", {"y": [8, 3], "keys": {"k": ["b", "a"]}}).json()
    assert turned["digest"] == whole["digest"]
    assert turned["id"] != whole["id"], "predictions by position depend on the order"


def test_a_revised_observation_makes_new_traces_and_leaves_the_old_verdict(task):
    dataset = observations(12)
    fits = {"champion": point_fit("v1", 2, dataset), "challengers": [point_fit("v2", 1, dataset)]}
    dataset["y"][10:] = [None, None]
    first = task.play({"dataset": dataset, **fits})
    assert first["table"][0]["t_score"] == 10
    assert first["verdicts"][0]["evidence"]["rows"]["champion_unobserved"] == 2

    dataset["y"][9] += 1
    revised = task.play({"dataset": dataset, **fits})
    assert revised["dataset_digest"] != first["dataset_digest"]
    assert revised["table"][0]["score"] != first["table"][0]["score"]
    assert task.verdicts[0] == first["verdicts"][0]


def test_a_pinned_dataset_is_the_only_one(task):
    body = first_round()
    task.patch(dataset=task.post("/datasets", body.pop("dataset")).json()["id"])
    assert task.play(body)["winner"] == "v2"
    problem(task.post("/rounds", {**body, "dataset": observations(start=9)}), 422, "dataset_pinned")


def test_a_submitter_cannot_bring_a_policy(task):
    body = {**first_round(), "policy": {"alpha": 0.9}}
    assert "`policy`: unknown field" in task.post("/rounds", body).json()["detail"]


def test_files_give_the_same_round_as_json(task):
    body = first_round()
    played = task.play(body)

    def table(header, values):
        lines = [f"{time},{value!r}" for time, value in enumerate(values)]
        return "\n".join([f"time,{header}", *reversed(lines)])

    files = [
        ("files", ("obs.csv", table("y", body["dataset"]["y"]))),
        ("files", ("a/v1.csv", table("prediction", body["champion"]["predictions"]["values"]))),
        ("files", ("v2.json", json.dumps(body["challengers"][0]["predictions"]))),
    ]
    request = {"dataset": {"file": "obs.csv"}, "champion": {"file": "a/v1.csv"}}

    def upload(challenger):
        data = {"round": json.dumps({**request, "challengers": [challenger]})}
        return task.api.post(f"{task.path}/rounds", data=data, files=files)

    problem(upload({"file": "absent.csv"}), 422, "file_missing")
    problem(upload({"file": "../v2.json"}), 422, "bad_file_name")
    values = body["challengers"][0]["predictions"]["values"]
    files[2] = ("files", ("v2.csv", table("prediction", values)))
    assert answered(upload({"file": "v2.csv"}), 200)["id"] == played["id"]


def test_a_comparison_stores_nothing(api):
    task = Task(api)
    answer = answered(api.post("/v1/compare", json=first_round()), 200)
    assert (answer["winner"], answer["id"], answer["verdicts"][0]["id"]) == ("v2", None, None)
    assert task.verdicts == []


def test_a_fit_id_cannot_be_known_in_advance_and_taken_as_a_name(task):
    """Ids are looked up before names, so such a fit would be promoted as the other."""
    fit_id = task.post("/fits", {"name": "v2"}).json()["id"]
    assert task.post("/fits", {"name": fit_id}).json()["name"] == "v2"
    assert digest(task.name, "v2")[:24] not in fit_id
