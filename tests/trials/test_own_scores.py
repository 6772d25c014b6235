"""Live trials on scores that users compute themselves, such as a ranker's NDCG."""

import json

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from dethrone_client import Client
from tests.support.feeds import LiveTask
from tests.support.server import ADMIN_TOKEN
from tests.support.tasks import answered, problem

QUERIES = 60


def day_of(name, noise, day, field="score"):
    relevance = np.random.default_rng(day).integers(0, 4, (QUERIES, 8))
    ranked = relevance + np.random.default_rng([day, *name.encode()]).normal(0, noise, (QUERIES, 8))
    ndcg = [ndcg_score([truth], [guess]) for truth, guess in zip(relevance, ranked, strict=True)]
    rows = {"keys": {"query": list(range(day * QUERIES, (day + 1) * QUERIES))}}
    return {"name": name, "predictions": {"kind": "scores", field: ndcg}, "rows": rows}


def play(task, noise, field="score", days=4):
    for day in range(days):
        task.predict(day_of("old", 1.5, day, field))
        task.predict(day_of("new", noise, day, field))
        answer = task.observe({})
        assert answer["added"] == QUERIES
    return answer["trials"][0]


@pytest.mark.parametrize(
    ("noise", "field", "state"),
    [(0.7, "score", "won"), (1.5, "score", "running"), (4, "score", "lost"), (0.7, "loss", "lost")],
)
def test_three_ways(api, noise, field, state):
    trial = play(LiveTask(api), noise, field)
    assert (trial["state"], trial["steps"], trial["awaited"]) == (state, 4 * QUERIES, 0)


def test_the_look_claims_no_foresight_and_only_the_latest_can_be_promoted(api):
    task = LiveTask(api)
    earlier = play(task, 0.7)["verdict_id"]
    assert answered(api.get(f"/v1/verdicts/{earlier}"), 200)["conditioning"] == "hold_out_declared"
    assert task.observe({})["added"] == 0
    for name in ("old", "new"):
        task.predict(day_of(name, 1, 9))
    latest = task.observe({})["trials"][0]["verdict_id"]
    problem(task.post("/promotions", {"verdict_id": earlier}), 409, "verdict_stale")
    answered(task.post("/promotions", {"verdict_id": latest}), 201)


@pytest.mark.parametrize(("field", "sign"), [("score", 1), ("loss", -1)])
def test_leaving_out_its_worst_rows_wins_a_challenger_nothing(api, field, sign):
    task, values = LiveTask(api), np.random.default_rng(0).normal(size=(2, 2000))
    sent = {"old": np.arange(2000), "new": np.argsort(sign * values[1])[360:]}
    for (name, ids), scores in zip(sent.items(), values, strict=True):
        predictions = {"kind": "scores", field: scores[ids].tolist()}
        task.predict(
            {"name": name, "predictions": predictions, "rows": {"keys": {"id": ids.tolist()}}}
        )
    (trial,) = task.observe({})["trials"]
    assert (trial["state"], trial["steps"]) == ("lost", 2000)
    assert f"no {field} for 360 rows" in trial["summary"]


def test_outcomes_cannot_be_left_out_until_the_champion_has_scored(api):
    refusal = problem(LiveTask(api).post("/outcomes", {}), 422, "invalid_request")
    assert "'old' has sent none" in refusal["detail"]


def test_a_batch_that_came_late_is_skipped_and_no_failure(api):
    task = LiveTask(api)
    won = play(task, 0.7, days=5)
    task.predict(day_of("old", 1.5, 5))
    answer = task.observe({})
    assert (answer["trials"][0]["state"], answer["trials"][0]["delta"]) == ("won", won["delta"])
    assert answer["notes"][0].startswith("'new' predicted none of these")


def samples(path, skill, seed):
    """As lm-evaluation-harness logs a task with two filters and a second metric."""
    lines = [
        {"doc_id": doc, "doc_hash": f"d{doc}", "prompt_hash": f"p{seed}-{doc}", "filter": name}
        | {"target": f"t{doc % 50}", "acc": right, "acc_norm": right}
        for doc, right in enumerate((np.random.default_rng(seed).random(300) < skill).tolist())
        for name in ("strict", "flexible")
    ]
    path.write_text("\n".join(map(json.dumps, lines)).replace("true", "1").replace("false", "0"))
    return path


def test_logs_join_on_their_documents_and_a_second_metric_is_no_harm(sqlite_server, tmp_path):
    fits = [samples(tmp_path / f"v{n}.jsonl", skill, n) for n, skill in ((1, 0.5), (2, 0.8))]
    read = {"score_column": "acc"}
    with Client(sqlite_server.url, ADMIN_TOKEN) as client:
        client.create_task("logged-answers")
        client.override("logged-answers", {"name": "v1"}, reason="Live.", expected_champion=None)
        for fit in fits:
            client.predict("logged-answers", fit, read=read)
        look = client.verdict(client.observe("logged-answers")["trials"][0]["verdict_id"])
        (offline,) = client.compare(champion=fits[0], challengers=fits[1], read=read)["verdicts"]
    for verdict in (look, offline):
        sliced = [column["column"] for column in verdict["evidence"]["slices"]["columns"]]
        assert (verdict["status"], "filter" in sliced, "acc_norm" in sliced) == (
            "passes",
            True,
            False,
        )
        assert any(each["code"] == "columns_disputed" for each in verdict["caveats"])


def test_own_scores_do_not_pass_for_sealed(api):
    trial = play(LiveTask(api, require_sealed=True, auto_promote=True), 0.7)
    assert trial["state"] == "stopped"
    assert "seal" in trial["summary"]


def test_scores_of_rows_that_count_already_are_late(api):
    task = LiveTask(api)
    play(task, 1.5, days=1)
    assert task.predict(day_of("third", 0.1, 0))["late"] == QUERIES


def test_a_fit_cannot_change_from_a_score_to_a_loss(api):
    task = LiveTask(api)
    task.predict(day_of("old", 1, 0))
    problem(task.post("/predictions", day_of("old", 1, 1, "loss")), 422, "form_mismatch")


def test_stored_outcomes_are_not_overwritten_when_the_rest_come_to_count(api):
    task = LiveTask(api)
    task.predict(day_of("old", 1, 0))
    some = {"y": [3, 4], "keys": {"query": [0, 1]}}
    task.observe(some)
    rest = task.observe({})
    assert (rest["added"], rest["revised"], task.observe(some)["revised"]) == (QUERIES - 2, 0, 0)
