"""A task on a live server, and small rounds whose outcome is not in doubt."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def observations(size=40, start=0):
    times = np.arange(start, start + size)
    return {"y": np.random.default_rng(start).normal(size=size).tolist(), "time": times.tolist()}


def point_fit(name, error, dataset=None, **fields):
    """A fit that misses each observation by about `error`; the smaller one wins."""
    y = np.array((dataset or observations())["y"])
    jitter = np.random.default_rng(int(error * 1e6)).uniform(0.9, 1.1, y.size)
    predictions = {"kind": "point", "values": (y + error * jitter).tolist()}
    return {"name": name, "predictions": predictions, **fields}


def first_round(*challengers):
    """v1 against these challengers, or against a v2 that beats it."""
    return {
        "dataset": observations(),
        "champion": point_fit("v1", 2, artifact_uri="s3://models/v1"),
        "challengers": list(challengers) or [point_fit("v2", 1, artifact_uri="s3://models/v2")],
    }


def answered(response, status):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status, code):
    document = answered(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (document["status"], document["code"]) == (status, code), document
    return document


def at_once(calls):
    barrier = threading.Barrier(len(calls))

    def released(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(released, calls))


class Task:
    def __init__(self, api, **policy):
        self.api, self.name = api, f"task-{secrets.token_hex(4)}"
        self.path = f"/v1/tasks/{self.name}"
        answered(api.post("/v1/tasks", json={"name": self.name, "policy": policy}), 201)

    def get(self, path="", **params):
        return self.api.get(self.path + path, params=params)

    def post(self, path, body, **options):
        return self.api.post(self.path + path, json=body, **options)

    def patch(self, **policy):
        return answered(self.api.patch(self.path, json={"policy": policy}), 200)

    def play(self, body=None):
        return answered(self.post("/rounds", body or first_round()), 201)

    def promote(self, verdict):
        return self.post("/promotions", {"verdict_id": verdict["id"]})

    def roll_back(self, expected, reason=None, **options):
        body = {"reason": reason or f"{expected} misbehaves.", "expected_champion": expected}
        return self.post("/rollbacks", body, **options)

    @property
    def champion(self):
        return answered(self.get("/champion"), 200)["name"]

    @property
    def ledger(self):
        return answered(self.get("/promotions", limit=1000), 200)["items"]

    @property
    def verdicts(self):
        params = {"task": self.name, "limit": 1000}
        return answered(self.api.get("/v1/verdicts", params=params), 200)["items"]
