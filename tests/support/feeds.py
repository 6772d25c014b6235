"""A task's live feeds, with weekly point forecasts whose quality is not in doubt."""

import zlib

import numpy as np

from tests.support.tasks import Task, answered

SITES = ["a", "b", "c"]


def truth(week, sites=SITES):
    return np.random.default_rng(week).normal(size=len(sites))


def outcomes(week, shift=0.0, sites=SITES):
    y = truth(week, sites) + shift
    return {"y": y.tolist(), "time": [week] * len(sites), "keys": {"site": sites}}


def batch(name, error, week, horizon=1, sites=SITES, **fields):
    """It misses by about `error`."""
    noise = np.random.default_rng([week, horizon, zlib.crc32(name.encode())])
    values = truth(week, sites) + error * noise.uniform(0.7, 1.3, len(sites))
    keys = {"site": sites, "horizon": [horizon] * len(sites)}
    return {
        "name": name,
        "predictions": {"kind": "point", "values": values.tolist()},
        "rows": {"time": [week] * len(sites), "keys": keys},
        **fields,
    }


class LiveTask(Task):
    """Its champion is `old`."""

    def __init__(self, api, **policy):
        super().__init__(api, **policy)
        answered(self.post("/promotions", {"fit": {"name": "old"}, "reason": "It is live."}), 201)

    def predict(self, body, status=201):
        return answered(self.post("/predictions", body), status)

    def observe(self, body):
        return answered(self.post("/outcomes", body), 200)

    def run(self, weeks, **errors):
        for week in weeks:
            for name, error in errors.items():
                self.predict(batch(name, error, week))
            answer = self.observe(outcomes(week))
        return answer

    @property
    def trials(self):
        return answered(self.get("/trials"), 200)["items"]
