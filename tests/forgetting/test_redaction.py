"""Whatever a verdict quotes of its rows, redaction takes, and all that shows verdicts bears it."""

import json

import numpy as np
import pytest

from app.reports import render
from app.schemas.results import RoundOut
from app.services.forgetting.redaction import redacted_round, redacted_verdict
from tests.support.tasks import answered

MARK, SIZE = "zqx", 120
RANDOM = np.random.default_rng(0)
KEYS = {
    "person": [f"{MARK}-{number}" for number in range(SIZE)],
    "village": [f"{MARK}-village-{number % 3}" for number in range(SIZE)],
}
Y, CLASSES = RANDOM.normal(size=SIZE), [f"{MARK}-ill", f"{MARK}-well"]
ILL = RANDOM.random(SIZE) < 0.3


def points(error):
    return {"kind": "point", "values": (Y + error * RANDOM.uniform(0.9, 1.1, SIZE)).tolist()}


def chances(of_illness):
    values = np.c_[of_illness, 1 - of_illness].tolist()
    return {"kind": "probabilities", "classes": CLASSES, "values": values}


def comparison(old, new, y=Y, size=SIZE, **policy):
    rows = {"keys": {name: values[:size] for name, values in KEYS.items()}}
    challenger = {
        "name": "new",
        "predictions": new | {"values": new["values"][:size]},
        "rows": rows,
    }
    return {
        "dataset": {"y": y.tolist(), "keys": KEYS},
        "champion": {"name": "old", "predictions": old},
        "challengers": [challenger],
        "policy": policy,
    }


LABELS, UNEVEN, GUARD = np.where(ILL, *CLASSES), np.resize([3, 0.1, 0.1], SIZE), ["village"]
# The first village has nine.
RARE = np.arange(SIZE) < np.resize([27, 45, 45], SIZE)
COMPARISONS = {
    "a win": comparison(points(2), points(1)),
    "one row decides": comparison(points(np.r_[500, np.ones(SIZE - 1)]), points(1)),
    "a harmed slice": comparison(points(2), points(UNEVEN), guard_slices=GUARD),
    "a winner that does harm": comparison(points(2), points(UNEVEN)),
    "a plain loss": comparison(points(1), points(2), guard_slices=GUARD),
    "a tie that does harm": comparison(points(1.7), points(UNEVEN), guard_slices=GUARD),
    "an unproven slice": comparison(
        points(2),
        points(np.resize([2, 0.1, 0.1], SIZE)),
        guard_slices=GUARD,
        prove_guards=True,
        slice_margin=1e-6,
    ),
    "a small slice that collapses": comparison(
        chances(np.where(RARE, 0.6, 0.3) + RANDOM.normal(0, 0.01, SIZE)),
        chances(np.where((np.arange(SIZE) % 3 > 0) == RARE, 0.7, 0.2)),
        np.where(RARE, *CLASSES),
        objective="auc",
        guard_slices=GUARD,
    ),
    "a slice that cannot be tested": comparison(
        chances(np.full(SIZE, 0.3)),
        chances(np.where(RARE, 0.7, 0.2)),
        np.where(RARE, *CLASSES),
        objective="auc",
        guard_slices=GUARD,
    ),
    "dropped rows": comparison(points(2), points(1), size=80, common_rows=True),
    "a sequential win": comparison(points(2), points(1), test="sequential", cluster="person"),
    "an impossible outcome": comparison(
        chances(np.full(SIZE, 0.3)), chances(np.zeros(SIZE)), LABELS, objective="log_score"
    ),
    "a miscalibrated class": comparison(
        chances(np.full(SIZE, 0.3)), chances(np.full(SIZE, 0.9)), LABELS
    ),
}


@pytest.mark.parametrize("case", COMPARISONS)
def test_nothing_of_a_row_is_left(sqlite_server, case):
    with sqlite_server.client() as api:
        answer = answered(api.post("/v1/compare", json=COMPARISONS[case]), 200)
    (verdict,) = answer["verdicts"]
    assert MARK in json.dumps(verdict)
    assert ("small_slice_worse" in json.dumps(verdict)) == ("collapses" in case)
    assert "cannot be tested" not in case or "slices_untested" in json.dumps(verdict)

    redacted = redacted_round(answer) | {"verdicts": [redacted_verdict(verdict, "They went.")]}

    assert MARK not in json.dumps(redacted)
    (now,) = redacted["verdicts"]
    assert (now["summary"] != verdict["summary"]) == (MARK in verdict["summary"])
    wording = {"summary", "reasons", "checks", "caveats", "evidence"}
    assert {name for name in verdict if verdict[name] != now[name]} <= wording
    assert [each["code"] for each in now["reasons"]] == [e["code"] for e in verdict["reasons"]]
    report = render(RoundOut.model_validate(redacted), "markdown")
    assert "They went." in report
    assert ("is worse in village=?" in report) == (case == "a winner that does harm")
