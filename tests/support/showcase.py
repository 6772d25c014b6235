"""Made-up rounds of every shape that a verdict page has to explain."""

import json

import numpy as np

from app.schemas.submissions import CompareIn
from app.services.rounds.compare import prepare_comparison
from app.services.submissions import no_files

HOSTILE = "</title></svg><script>alert(1)</script><img src=x onerror=alert(2)>\"'&{{7*7}}"
LONG = "gradient-boosting-" + "x" * 176 + "-v2025"


def compared(body):
    return prepare_comparison(CompareIn.model_validate_json(json.dumps(body)), no_files).run()


def days(size, start="2025-01-04", step=1):
    return (np.datetime64(start) + step * np.arange(size)).astype(str).tolist()


def normal(name, mean, sd, **fields):
    params = {"mean": np.asarray(mean).tolist(), "sd": np.asarray(sd).tolist()}
    predictions = {"kind": "distribution", "family": "normal", "params": params}
    return {"name": name, "predictions": predictions, **fields}


def given(name, kind, **predictions):
    lists = {field: np.asarray(values).tolist() for field, values in predictions.items()}
    return {"name": name, "predictions": {"kind": kind, **lists}}


def duel(dataset, champion, *challengers, **policy):
    body = {"champion": champion, "challengers": list(challengers), "policy": policy}
    return body | ({"dataset": dataset} if dataset else {})


def series(size=120, **fields):
    rng = np.random.default_rng(1)
    truth = 50 + 12 * np.sin(np.arange(size) / 9)
    return duel(
        {"y": (truth + rng.normal(0, 2, size)).tolist(), "time": days(size)},
        normal("seasonal-v1", truth + rng.normal(0, 3, size), 3.6, **fields),
        normal("seasonal-v2", truth + rng.normal(0, 1, size), 2.2, **fields),
    )


def sites(names=("north", "south", "east", "west"), column="site"):
    """The sites differ tenfold in size, and the challenger is worse at the smallest."""
    rng = np.random.default_rng(2)
    size = np.tile(10.0 ** np.arange(len(names))[::-1], 30)
    truth = size * (8 + np.repeat(np.sin(np.arange(30) / 4), len(names)) * 3)
    bias = np.where(size == 1, 2.0, 0.1)
    time = np.repeat(days(30, step=7), len(names)).tolist()
    y = truth + size * rng.normal(0, 0.7, len(size))
    return duel(
        {"y": y.tolist(), "time": time, "keys": {column: list(names) * 30}},
        normal("pooled", truth + size, size * 1.2),
        normal("by-site", truth + size * bias, size * 0.9),
        objective="crps",
        guard_slices=[column],
    )


def hostile():
    body = sites((HOSTILE, LONG, "=1+1", "\u202eright to left"), column="<b>site</b>")
    body["champion"] |= {"name": LONG, "artifact_uri": "javascript:alert(3)"}
    body["challengers"][0] |= {"name": HOSTILE, "metadata": {HOSTILE: {"nested": [HOSTILE]}}}
    return body


def classifier(size=1500):
    rng = np.random.default_rng(3)
    logit = rng.normal(0, 1.5, size)

    def fit(name, guess):
        p = 1 / (1 + np.exp(-guess))
        return given(name, "probabilities", classes=["yes", "no"], values=np.c_[p, 1 - p])

    y = np.where(rng.random(size) < 1 / (1 + np.exp(-logit)), "yes", "no")
    rough, fine = 1.5 * (logit + rng.normal(size=size)), logit + rng.normal(0, 0.3, size)
    return duel({"y": y.tolist()}, fit("logistic", rough), fit("boosted", fine))


def untimed(size=300):
    rng = np.random.default_rng(4)
    truth = rng.gamma(4, 50, size)
    return duel(
        {"y": (truth + rng.normal(0, 20, size)).tolist()},
        normal("linear", truth + rng.normal(0, 20, size), 28),
        normal("forest", truth + rng.normal(0, 19, size), 28),
    )


def impossible():
    scores = np.random.default_rng(5).normal(-1, 0.1, 30).tolist()
    challenger = given("sharp", "scores")
    challenger["predictions"]["log_score"] = [*scores[:20], "-inf", *scores[21:]]
    return duel(None, given("wide", "scores", log_score=np.full(30, -1.4)), challenger)


def constant(gain=0.5):
    old, new = np.full(10, 10.0), np.full(10, 10 - gain)
    return duel(None, given("old", "scores", loss=old), given("new", "scores", loss=new))


def scalar():
    old, new = given("old", "scalar", value=0.81), given("new", "scalar", value=0.84)
    return duel(None, old, new, objective="accuracy")


def crowd(challengers=100, size=60):
    rng = np.random.default_rng(6)
    y = rng.normal(size=size)
    fits = [
        given(f"trial-{n}", "point", values=y + rng.normal(0, rng.uniform(0.4, 1.6), size))
        for n in range(challengers + 1)
    ]
    return duel({"y": y.tolist(), "time": list(range(size))}, *fits, min_effect=0.1)


def noise(size, mean, sd):
    values = np.random.default_rng(0).normal(0, sd, size)
    return values - values.mean() + mean


def losses(gains, **policy):
    old = np.full(len(gains), 10.0)
    fits = given("old", "scores", loss=old), given("new", "scores", loss=old - gains)
    return duel(None, *fits, **policy)


def harmed_segment():
    """A winner whose accuracy falls from 63% to 49% in one value of the fourth key."""
    n = np.arange(4000)
    keys = {name: (n // 3**place % 3).tolist() for place, name in enumerate("abc")}
    keys |= {"id": n.tolist(), "segment": np.where(n < 400, "new users", "others").tolist()}
    old = np.where(n < 400, n % 100 < 63, n % 10 < 6)
    new = np.where(n < 400, n % 100 < 49, n % 10 < 8)
    y, wrong = np.where(n % 2, "cat", "dog"), np.where(n % 2, "dog", "cat")
    fits = [
        given(name, "labels", values=np.where(right, y, wrong))
        for name, right in {"old": old, "new": new}.items()
    ]
    return duel({"y": y.tolist(), "keys": keys}, *fits, objective="accuracy", independent=True)


def gappy():
    """One of two challengers lacks four rows."""
    old, whole = (given(k, "point", values=noise(40, 3, sd)) for k, sd in (("a", 1), ("b", 2)))
    short = given("short", "point", values=[1] * 36) | {"rows": {"time": list(range(36))}}
    return duel({"y": [0] * 40, "time": list(range(40))}, old, whole, short, common_rows=True)


def lost_weeks():
    """A winner that loses three weeks, in a series that lacks two."""
    weeks = [each for n, each in enumerate(days(30, step=7)) if n not in (10, 11)]
    errors = np.ones(28)
    errors[[2, 5, 20]] = 2.5, 3.5, 3
    fits = given("old", "point", values=[2] * 28), given("new", "point", values=errors)
    return duel({"y": [0] * 28, "time": weeks}, *fits)


ROUNDS = {
    "series": series,
    "sites": sites,
    "hostile": hostile,
    "classifier": classifier,
    "untimed": untimed,
    "in-sample": lambda: series(in_sample=True),
    "one-row": lambda: series(1),
    "impossible": impossible,
    "constant": constant,
    "identical": lambda: constant(0),
    "scalar": scalar,
    "crowd": crowd,
}
