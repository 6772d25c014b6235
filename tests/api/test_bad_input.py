"""Bad input gets a problem document that names the cause and echoes nothing."""

import json
import socket

import pytest

from app import limits
from scoring.metrics import METRICS
from tests.support.tasks import answered, first_round, point_fit, problem

SECRET = "a-value-that-must-not-come-back"


def with_challenger(**fields):
    return first_round({**point_fit("v2", 1), **fields})


def with_dataset(**fields):
    body = first_round()
    return {**body, "dataset": {**body["dataset"], **fields}}


def nested(depth):
    return {"down": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "`challengers`: Field required"),
        ([], "`body`"),
        (with_challenger(colour=SECRET), "`challengers[0].colour`: unknown field"),
        (with_challenger(n_params=SECRET), "`challengers[0].n_params`"),
        (with_challenger(name="line\nbreak"), "control characters"),
        (with_challenger(name="nul\x00"), "control characters"),
        (with_challenger(name=None), "needs a `name`"),
        (with_challenger(predictions={"kind": SECRET}), "expected one of 'distribution'"),
        (with_challenger(predictions={"kind": "point", "values": [SECRET]}), "list of numbers"),
        (with_challenger(predictions={"kind": "point", "values": [[1, 2]] * 40}), "is a matrix"),
        (with_challenger(predictions={"kind": "point", "values": [1] * 39}), "has 39 rows"),
        (with_challenger(predictions=None), "no stored predictions"),
        (with_challenger(train_end=5), "saw 6 of the 40"),
        (with_challenger(train_end=SECRET), "ISO 8601"),
        (with_challenger(in_sample=True), "in_sample"),
        (with_challenger(metadata=nested(20)), "levels deep"),
        (with_challenger(metadata={"log": "x" * 70_000}), "bytes"),
        (with_dataset(time=[SECRET] * 40), "row 1"),
        (with_dataset(time=[1, 2]), "2 values of `time`"),
        (with_dataset(time=None, keys={"site": ["a"] * 40}), "site=a"),
        (with_dataset(y=[None] * 40), "no observed row"),
        (with_dataset(y=[]), "0 rows"),
        (with_dataset(y=["inf"] * 40), "infinite"),
        (with_dataset(y=[10**400] * 40), "numbers"),
        (with_dataset(holdout_after=99), "no observed row after"),
        (first_round(point_fit("twin", 1), point_fit("twin", 1.5)), "twin"),
        (first_round(*["v2"] * (limits.MAX_CHALLENGERS + 1)), "at most 100"),
    ],
)
def test_a_bad_round(task, body, cause):
    response = task.post("/rounds", body)
    assert cause in answered(response, 422)["detail"]
    assert SECRET not in response.text
    assert task.ledger == []


@pytest.mark.parametrize(
    "content", [b"{", b"\xff\xfe", b"[" * 100_000, b'{"challengers": ["\\ud800"]}']
)
def test_a_body_that_is_not_json(task, content):
    problem(task.api.post(f"{task.path}/rounds", content=content), 422, "invalid_json")


@pytest.mark.parametrize(
    "policy", [{"alpha": 1}, {"alpha": "nan"}, {"min_effect": -1}, {"test": "z"}, {"alhpa": 0.1}]
)
def test_a_bad_policy(task, policy):
    response = task.api.patch(task.path, json={"policy": policy})
    assert f"`policy.{next(iter(policy))}`" in problem(response, 422, "invalid_request")["detail"]


def test_an_unknown_objective_is_answered_with_all_the_known_ones(task):
    response = task.api.patch(task.path, json={"policy": {"objective": "roc_auc"}})
    detail = problem(response, 422, "invalid_request")["detail"]
    assert [name for name in METRICS if f"'{name}'" not in detail] == []


def test_bad_multipart_bodies(task):
    url, json_part = f"{task.path}/rounds", {"round": json.dumps(first_round())}
    problem(task.api.post(url, files={"files": ("a.csv", b"")}), 422, "invalid_request")
    twice = [("files", ("a.csv", b"1")), ("files", ("a.csv", b"2"))]
    problem(task.api.post(url, data=json_part, files=twice), 422, "bad_file_name")
    for content_type in ("multipart/form-data", "multipart/form-data; boundary=x"):
        response = task.api.post(url, content=b"junk", headers={"Content-Type": content_type})
        assert response.status_code in (400, 422)
        assert response.headers["content-type"] == "application/problem+json"


def test_odd_addresses(api):
    problem(api.get("/v1/tasks/a%00b"), 422, "invalid_request")
    problem(api.get("/v1/verdicts", params={"task": "a\x00"}), 422, "invalid_request")
    problem(api.get("/v1/nothing"), 404, "not_found")
    problem(api.put("/v1/tasks"), 405, "method_not_allowed")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server, task):
    head = (
        f"POST {task.path}/rounds HTTP/1.1\r\nHost: x\r\n"
        f"Authorization: {task.api.headers['authorization']}\r\n"
        f"Content-Length: {limits.MAX_BODY_BYTES + 1}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_undeclared_length_is_refused_at_the_limit(api):
    chunks = (b" " * 65_536 for _ in range(limits.MAX_SMALL_BODY_BYTES // 65_536 + 1))
    problem(api.post("/v1/tasks", content=chunks), 413, "too_large")


def test_too_many_values_are_refused_unparsed(task):
    body = b'{"dataset": {"y": [' + b"0," * limits.MAX_JSON_VALUES
    problem(task.api.post(f"{task.path}/rounds", content=body), 413, "too_large")
