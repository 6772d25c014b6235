"""Changes of champion, through a live server."""

from tests.support.tasks import (
    Task,
    answered,
    at_once,
    first_round,
    observations,
    point_fit,
    problem,
)


def test_bootstrap_promotion_and_rollback_are_on_record(task):
    (verdict,) = task.play({**first_round(), "commit": "abc123"})["verdicts"]
    assert task.champion == "v1"
    origin = {"approved_by": "release board", "ci_run_url": "https://ci.example/7"}
    answered(task.post("/promotions", {"verdict_id": verdict["id"], **origin}), 201)
    assert task.get("/champion").json()["artifact_uri"] == "s3://models/v2"
    answered(task.roll_back("v2"), 201)

    entries = task.ledger
    assert task.champion == "v1"
    assert [(e["kind"], e["champion"], e["actor"]) for e in entries] == [
        ("bootstrap", "v1", "admin"),
        ("gate", "v2", "admin"),
        ("rollback", "v1", "admin"),
    ]
    assert all(entry["reason"] and entry["created_at"] for entry in entries)
    assert entries[0]["commit"] == "abc123"
    assert origin.items() <= entries[1].items()
    problem(task.promote(verdict), 409, "verdict_stale")


def test_a_repeated_promotion_is_answered_and_not_recorded(task):
    (verdict,) = task.play()["verdicts"]
    first = answered(task.promote(verdict), 201)
    assert answered(task.promote(verdict), 200) == first
    assert len(task.ledger) == 2


def test_a_refused_verdict_cannot_be_promoted(task):
    (verdict,) = task.play(first_round(point_fit("worse", 3)))["verdicts"]
    problem(task.promote(verdict), 409, "verdict_refused")
    assert task.champion == "v1"


def test_a_policy_change_makes_verdicts_stale_and_a_repeat_of_the_policy_does_not(task):
    first, second = task.play(first_round(point_fit("a", 1), point_fit("b", 0.5)))["verdicts"]
    assert task.patch(alpha=0.05)["policy_version"] == 1
    assert task.patch(min_effect=0.1)["policy_version"] == 2
    assert "version 1 to 2" in problem(task.promote(first), 409, "verdict_stale")["detail"]
    task.patch(min_effect=0)
    problem(task.promote(second), 409, "verdict_stale")


def test_a_verdict_of_another_task_is_not_found(api, task):
    (verdict,) = task.play()["verdicts"]
    other = Task(api)
    other.play()
    problem(other.promote(verdict), 404, "verdict_not_found")


def test_of_twelve_promotions_at_once_one_wins(task):
    challengers = [point_fit(f"c{n}", 1 + n / 100) for n in range(12)]
    verdicts = task.play(first_round(*challengers))["verdicts"]
    assert all(verdict["promote"] for verdict in verdicts)

    answers = at_once(
        [lambda v=verdict: task.promote(v) for verdict in verdicts]
        + [lambda: task.get("/champion")] * 4
    )

    assert sorted(answer.status_code for answer in answers[:12]) == [201] + [409] * 11
    (winner,) = (answer.json()["champion"] for answer in answers if answer.status_code == 201)
    assert {answer.json()["name"] for answer in answers[12:]} <= {"v1", winner}
    assert [entry["champion"] for entry in task.ledger] == ["v1", winner]


def test_rollbacks_walk_back_one_change_at_a_time(task):
    answered(task.promote(task.play()["verdicts"][0]), 201)
    later = {"dataset": observations(), "challengers": [point_fit("v3", 0.5)]}
    answered(task.promote(task.play(later)["verdicts"][0]), 201)
    problem(task.roll_back("v2"), 409, "champion_mismatch")
    assert answered(task.roll_back("v3"), 201)["champion"] == "v2"

    override = {"fit": "v3", "reason": "False alarm.", "expected_champion": "v2"}
    assert answered(task.post("/promotions", override), 201)["kind"] == "override"
    assert answered(task.roll_back("v3"), 201)["champion"] == "v2"
    assert answered(task.roll_back("v2"), 201)["champion"] == "v1"
    problem(task.roll_back("v1"), 409, "nothing_to_roll_back")


def test_a_retried_rollback_gets_its_first_answer(task):
    answered(task.promote(task.play()["verdicts"][0]), 201)
    key = {"headers": {"Idempotency-Key": "one"}}
    first = answered(task.roll_back("v2", **key), 201)
    assert answered(task.roll_back("v2", **key), 200) == first
    problem(task.roll_back("v1", **key), 409, "key_reused")


def test_an_override_bootstraps_an_empty_task_and_later_names_the_champion(task):
    problem(task.get("/champion"), 404, "no_champion")
    problem(task.post("/promotions", {"fit": "v1", "reason": "Start."}), 404, "fit_not_found")
    start = {"fit": {"name": "v1", "artifact_uri": "s3://v1"}, "reason": "In production already."}
    assert answered(task.post("/promotions", start), 201)["kind"] == "bootstrap"

    swap = {"fit": {"name": "v9"}, "reason": "Ordered."}
    problem(task.post("/promotions", swap), 409, "champion_mismatch")
    problem(task.post("/promotions", {"fit": "v1"}), 422, "invalid_request")
    moved = {**swap, "expected_champion": "v1", "expected_position": 0}
    problem(task.post("/promotions", moved), 409, "champion_mismatch")
    assert [fit["name"] for fit in task.get("/fits").json()["items"]] == ["v1"]


def test_the_champion_at_an_earlier_time(task):
    answered(task.promote(task.play()["verdicts"][0]), 201)
    bootstrap, promotion = task.ledger
    assert task.get("/champion", at=bootstrap["created_at"]).json()["name"] == "v1"
    assert task.get("/champion", at=promotion["created_at"]).json()["name"] == "v2"
    problem(task.get("/champion", at="2001-01-01"), 404, "no_champion")
    problem(task.get("/champion", at="0001-01-01T00:00:00+05:00"), 422, "invalid_request")


def test_null_clears_a_guard(task):
    task.patch(guard_slices=["site"], guard_objectives={"crps": 0.1})
    policy = task.patch(guard_slices=None, guard_objectives=None)["policy"]
    assert (policy["guard_slices"], policy["guard_objectives"]) == ([], {})
